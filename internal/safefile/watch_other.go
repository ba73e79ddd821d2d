//go:build !linux

package safefile

import (
	"context"
	"io/fs"
)

// A Watcher is always stopped here: kqueue needs a descriptor for every file.
type Watcher struct{}

// NewWatcher returns a stopped watcher.
func NewWatcher(func(error)) *Watcher { return &Watcher{} }

// Active reports false.
func (*Watcher) Active() bool { return false }

// Add does nothing.
func (*Watcher) Add(string) error { return nil }

// Drain reports an overflow, since nothing is known.
func (*Watcher) Drain() (events []Event, overflow bool) { return nil, true }

// Wait fails at once.
func (*Watcher) Wait(context.Context) error { return fs.ErrClosed }

// Close does nothing.
func (*Watcher) Close() {}

// Follow does nothing.
func (*Watcher) Follow(Follower) {}

// Poll does nothing.
func (*Watcher) Poll() {}
