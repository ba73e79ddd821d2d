// Package workspace is how the file tools read and change the files that a policy grants.
//
// A name is first resolved to a [Path], which has no link in it, and the policy is
// asked about that path. The path is then opened in a way that follows no link,
// so a swap between the two steps makes the open fail and cannot redirect it.
// Paths are as a command sees them. A host path is where belay finds the same
// file, which differs under the session's private /tmp.
//
//   - An [Image] is what stands at a path: its content, mode and owner, or nothing.
//   - A [Change] replaces an Image. [Workspace.Apply] makes several, all or none.
//   - An intent is the record of one Apply, stored before any file is touched.
//     After a crash, [Workspace.Recover] uses it to take back a partial Apply.
package workspace
