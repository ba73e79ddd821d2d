// Package worktree gives a run a git worktree and a branch of its own, so that several
// runs can work on one repository at once.
//
// A worktree's fingerprint is a digest of its files, HEAD and index, taken when it is made.
// If it still matches at the end, the run left no work, and the worktree is removed. Git
// is not asked, because it runs here outside any sandbox and the model has had the files.
package worktree
