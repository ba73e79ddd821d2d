package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"belay/internal/sandbox/protect"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/supervisor"
)

// A runner is a supervisor, and what belay keeps beside it.
type runner struct {
	*supervisor.Supervisor
	sockets []io.Closer // the proxy's, in the supervisor's network

	mu      sync.Mutex
	planned bool
	version uint64 // of the plan that the supervisor has
}

// runner returns a live supervisor. One that died took its commands with it, so
// another can simply take its place.
func (s *Sandbox) runner(b backend) (*runner, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	kind := b.namespaces(s.Policy())
	if r := s.runners[kind]; r != nil {
		select {
		case <-r.Gone():
			r.close()
		default:
			return r, nil
		}
	}
	o := supervisor.Options{Kind: kind, Online: s.Policy().Network().Mode.Proxied(), Remove: s.temp}
	s.listenFor(b, &o)
	launched, err := supervisor.Launch(o)
	if err != nil {
		return nil, err
	}
	r := &runner{Supervisor: launched}
	if err := s.serveNetwork(r, o); err != nil {
		r.close()
		return nil, fmt.Errorf("start the proxy: %w", err)
	}
	s.runners[kind] = r
	return r, nil
}

func (r *runner) close() {
	r.Close()
	for _, socket := range r.sockets {
		socket.Close()
	}
}

// adopt passes plan on to what enforces it, unless that has a later one.
func (s *Sandbox) adopt(r *runner, plan protect.Plan, again bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.planned && (plan.Version < r.version || plan.Version == r.version && !again) {
		return nil
	}
	list := protections(plan)
	if err := s.backend.setProtections(r.Supervisor, s.broker, list); err != nil {
		return err
	}
	s.setProtected(list)
	r.planned, r.version = true, plan.Version
	return nil
}

// protections lists what a plan asks for, the strongest for each path.
func protections(plan protect.Plan) (list []rootfs.Protection) {
	taken := map[string]bool{}
	add := func(kind rootfs.Kind, m protect.Mask) {
		if !taken[m.Path] {
			taken[m.Path] = true
			list = append(list, rootfs.Protection{Kind: kind, Path: m.Path, Source: m.Source, Inode: m.Inode})
		}
	}
	for _, m := range plan.GitConfigs {
		add(rootfs.Redirect, m)
	}
	for _, m := range plan.Masks {
		add(rootfs.Mask, m)
	}
	for _, path := range plan.ReadOnly {
		add(rootfs.ReadOnly, protect.Mask{Path: path})
	}
	for _, path := range plan.Fixed {
		add(rootfs.Fixed, protect.Mask{Path: path})
	}
	return list
}

// keepProtected mounts again when the host replaces a protected file. That is how
// editors and git save, and it knocks the mount off under running commands.
func (s *Sandbox) keepProtected(ctx context.Context) {
	defer close(s.watched)
	for {
		select {
		case <-ctx.Done():
			return
		case _, open := <-s.guard.Changed():
			if !open {
				return
			}
		}
		s.mu.Lock()
		r := s.runners[s.backend.namespaces(s.Policy())]
		s.mu.Unlock()
		if r != nil && s.live.Load() > 0 && s.backend.abilities().standIns {
			s.restore(ctx, r)
		}
	}
}

func (s *Sandbox) restore(ctx context.Context, r *runner) {
	defer r.Pause()()
	err := replanning(func(bool) error {
		plan, err := s.guard.Plan(ctx)
		if err != nil {
			return err
		}
		if err := s.adopt(r, plan, true); err != nil {
			return err
		}
		return r.Restore()
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, supervisor.ErrGone) {
		r.Close()
		s.notify(fmt.Sprintf("running commands were ended, because a protected file changed and could not be protected again: %v", err))
	}
}

// replanning repeats mount while files move between its plan and its mounts.
func replanning(mount func(again bool) error) (err error) {
	const attempts = 20
	for i := range attempts {
		if err = mount(i > 0); !errors.Is(err, rootfs.ErrMoved) {
			break
		}
	}
	return err
}
