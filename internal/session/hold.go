package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"belay/internal/policy"
	"belay/internal/safefile"
)

// holdRetry is the pause between two attempts at a lease that is taken.
const holdRetry = 50 * time.Millisecond

// A hold counts the turns and undos that need the lease now. A headless run needs it throughout.
type hold struct {
	mu    sync.Mutex
	users int
}

// need adds a user of the lease, until release. claim then takes it.
func (s *Session) need() (release func()) {
	s.hold.mu.Lock()
	defer s.hold.mu.Unlock()
	s.hold.users++
	return func() {
		s.hold.mu.Lock()
		defer s.hold.mu.Unlock()
		if s.hold.users--; s.hold.users == 0 {
			s.checkout.Release()
		}
	}
}

// claim takes the checkout's lease and opens undo, unless the session is idle or read-only.
func (s *Session) claim() error {
	s.hold.mu.Lock()
	defer s.hold.mu.Unlock()
	if s.cfg.Policy == string(policy.ReadOnly) || s.hold.users == 0 {
		return nil
	}
	return s.checkout.Claim()
}

// Hold waits until no other session is changing the checkout, and keeps the others out until release
// is called. In plan mode it does not wait. Holds nest: a turn takes its own, and undo, which does not wait, too.
func (s *Session) Hold(ctx context.Context) (release func(), err error) {
	release = s.need()
	for first := true; !s.plan.Load(); first = false {
		err = s.claim()
		other, taken := errors.AsType[*safefile.HeldError](err)
		if !taken {
			break
		}
		if first {
			s.notice(fmt.Sprintf("Waiting for another session (pid %d) to finish in %s.", other.PID, other.Root))
		}
		select {
		case <-time.After(holdRetry):
			err = nil
		case <-ctx.Done():
			release()
			return nil, ctx.Err()
		}
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}
