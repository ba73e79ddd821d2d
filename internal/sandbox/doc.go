// Package sandbox runs commands with no more authority than a policy gives. The
// kernel holds them to it; docs/security.md says what that promises in each tier.
// With no sandbox to be had, no command runs.
//
//   - A back end is one way to confine a command: namespaces, the broker, Landlock alone, or Seatbelt.
//     Its tier (full, basic or none) is what users are told of it.
//   - A profile is a policy as one back end enforces it. Commands with the same rights share one.
//   - A protection takes rights away from one path inside a grant: a secret or a control
//     file. They come from a plan, which is brought up to date before each command.
//   - The supervisor is the process that starts a session's commands, and ends them all.
//   - The broker answers the system calls that tell which command changes a file or wants an address.
//   - A loan lets one command use an integration's credentials.
//
// A command goes through [Sandbox.Start], launch.go and package supervisor.
package sandbox
