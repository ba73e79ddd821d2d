package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"belay/internal/safefile"
)

// holdRetry is the pause between two attempts at a lease that is taken.
const holdRetry = 50 * time.Millisecond

// A hold says whether a session that takes turns may have the lease now.
type hold struct {
	mu sync.Mutex
	on bool
}

// Hold waits until no other session is changing the checkout, and keeps the others
// out until release is called. Under [Options.TakeTurns] it must surround each turn
// and each use of undo. In plan mode it does not wait.
func (s *Session) Hold(ctx context.Context) (release func(), err error) {
	s.hold.mu.Lock()
	s.hold.on = true
	s.hold.mu.Unlock()
	release = func() {
		s.hold.mu.Lock()
		defer s.hold.mu.Unlock()
		s.hold.on = false
		if err := s.checkout.Release(); err != nil {
			s.warn(err.Error())
		}
	}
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
