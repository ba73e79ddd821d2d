// Package protect protects the control files and secrets inside a policy's grants from commands. Package policy says
// which files are control files, and package secret which are secret.
//
//   - The search is one walk of the grants in the background. After it a watcher reports what changes, so the cost
//     of a command follows the size of its changes and not of the tree.
//   - The search leaves build output and large ignored files unread. To trace a token that a result shows is to look
//     for it there, and to redact it if it is found.
//   - A Plan lists the mounts for a command. A Mask is one that puts a stand-in in a file's place.
//   - A command is live from Begin until End, when none of its processes is left. What changes while no command is
//     live is a person's work.
//   - The audit puts back the control files that live commands changed where no mount could protect them. What it
//     takes out goes to the quarantine, a directory in belay's data.
//   - A thorough audit, at either end of a command, also looks at what the watcher cannot see, and does the repairs
//     that would disturb a command in the middle of its work.
//   - A private copy is what commands read and write in place of a repository's configuration. The harmless
//     settings in it are carried back to the real file.
//
// A Guard runs the search, and passes what it finds to a secret.Tracker, an auditor, a planner and a counter.
package protect
