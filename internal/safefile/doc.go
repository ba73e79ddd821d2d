// Package safefile is how belay touches files that a command can change under
// it, and how it keeps its own files whole.
//
// belay has more authority than the commands that it runs, and a running command
// can turn any part of a path into a symbolic link between two system calls.
//
//   - A [Dir] is an open directory. Its methods take one name and follow no link.
//     [Open], [OpenDir] and a [Cursor] reach a whole path that way.
//   - To replace a file is to stage its new content under a temporary name beside
//     it, and then to rename that. A crash leaves the old content or the new.
//   - A [Lock] is a file lock, which the kernel drops with its process. A [Lease]
//     is a Lock that names its holder.
//   - A [Journal] is an append-only log of JSON records.
//   - A [Watcher] reports which names changed in a set of directories.
package safefile
