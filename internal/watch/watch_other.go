//go:build !linux

package watch

import "context"

// A Watcher cannot be made here: kqueue needs a descriptor for every file.
type Watcher struct{}

// New returns ErrUnsupported.
func New() (*Watcher, error) { return nil, ErrUnsupported }

// Add returns ErrUnsupported.
func (*Watcher) Add(string) error { return ErrUnsupported }

// Drain reports an overflow, since nothing is known.
func (*Watcher) Drain() (events []Event, overflow bool) { return nil, true }

// Wait returns ErrUnsupported.
func (*Watcher) Wait(context.Context) error { return ErrUnsupported }

// Close does nothing.
func (*Watcher) Close() error { return nil }
