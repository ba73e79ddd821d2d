// Package policy says, as plain data, what the model may read and write. One Policy feeds both the file tools
// and the kernel sandbox, so the two cannot differ.
//
//   - A grant opens a file, or a directory with all below it, for reading or for writing. Grants add up: a path is
//     writable if any grant around it is.
//   - A control file is one that the host later runs or obeys outside the sandbox, such as a git hook. It is never
//     writable.
//   - A hidden path is one of belay's own directories, or a well-known place of credentials such as ~/.ssh, inside
//     a grant. It is never readable, and neither is a secret file (package secret says which those are).
//   - A cache is a place outside the checkout that tools write to. Commands get their own, and the host's never changes.
//   - An integration lends one tool's credentials to commands. The file tools still refuse them.
//   - An Access is a path, a host or an integration that a person allows beyond the settings.
//   - A Denial is a refusal that names what would lift it.
//
// A Policy never changes. Allowing, Lend and ReadOnly return a new one.
package policy
