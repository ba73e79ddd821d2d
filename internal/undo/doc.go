// Package undo makes turns reversible. It keeps the content of a workspace
// in a store of its own, records what changes while a tool runs, and can put
// that back: tracked or ignored, .git included.
//
// It runs nothing that a repository configures, follows no link in the
// workspace, stores no secret, and removes nothing of a person's that it could not store.
//
// # What is stored
//
//   - The store is one directory for all checkouts, with one cap on its size. An
//     archive is one checkout's part of it.
//   - A state is what a path holds at one moment. Its content is a blob, named by
//     its SHA-256. A gap is the reason why a state has no blob, such as a secret.
//     A deferred file is copied only when it is threatened. The log then says what
//     was kept, for every state with the same inode, size and time.
//   - The tree holds the last known state of every path in the scopes, which are
//     the directories that undo covers.
//   - A turn's log lists each change: a path, its states before and after, and
//     its author. A history is a log that has been read.
//   - A marker is a file that a turn keeps locked. One that is there but not
//     locked belongs to a turn that was killed, which the next belay recovers.
//
// # Recording a turn
//
// [Turn.Before] and [Turn.After] surround each tool. A tracker keeps the tree and
// the blobs in step with the disk: at a file tool's paths only, until the first
// command takes a snapshot. A scan compares the disk with the tree where the
// watcher gave a hint, and a recorder logs the changes. [Turn.End] surveys every path.
//
// [Store.Changing] gets the broker's report of each change before it happens. It
// logs what others have done to the path, keeps deferred content, and makes a
// claim. A change with a claim is the turn's. With no broker, the clock guesses.
//
// # Undoing a turn
//
// [Store.Undo] turns the log into a task, which has a goal for each path and ref:
// the state that it should be in now and the one to give it. A planner compares the
// goals with the disk, which gives steps, or conflicts where someone else has been.
// The steps are logged, and then an applier takes them, so an undo that is killed
// can be finished. A redo is the same with the steps reversed.
package undo
