package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"belay/internal/policy"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/rootfs"
)

// A CommandID numbers the commands of one Sandbox, from 1.
type CommandID = uint32

// A Change is what a command is about to do to a file. Its paths are the host's.
type Change = broker.Change

// A Denial is a path, as the command saw it, that it could not read or write.
type Denial = broker.Denial

// HasBroker reports whether belay is told which command changes a file or wants an
// address. It never is under danger-full-access.
func (s *Sandbox) HasBroker() bool {
	return s.backend.abilities().broker && s.Policy().Mode() != policy.FullAccess
}

// Observe has f called before each change that a command makes inside the writable
// grants, while the command waits. An error refuses the change, with the error's errno
// if it has one, and its text joins the command's notes. Calls may overlap. f must not
// wait for a command. A nil f ends the reports.
//
// In the full tier a hostile command can have another path reported than the one it
// changes. A file that is already open for writing changes with no further report.
func (s *Sandbox) Observe(f func(Change) error) { s.observer.Store(&f) }

func (s *Sandbox) untouched(path string, inode uint64) bool {
	return s.HasBroker() && s.broker.Untouched(path, inode)
}

// OwnServer reports whether a server that a command started answers at this address of the host.
func (s *Sandbox) OwnServer(at netip.AddrPort) bool { return s.broker.OwnServer(at) }

// prepareBroker gives a profile what its traps need.
func (s *Sandbox) prepareBroker(p *profile) (err error) {
	if !p.traps.Any() {
		return nil
	}
	if p.spec.Traps, err = p.traps.Filter(); err != nil || !p.traps.TCP {
		return err
	}
	// Names are looked up over TCP, where the broker knows who asks. Without this file, loopback is asked too.
	p.env = append(p.env, "RES_OPTIONS=use-vc")
	resolver, err := filepath.EvalSymlinks("/etc/resolv.conf")
	if err != nil {
		return nil
	}
	host, _ := os.ReadFile(resolver)
	settings := "nameserver 127.0.0.1\noptions use-vc\n"
	for line := range strings.Lines(string(host)) {
		if !strings.HasPrefix(line, "nameserver") {
			settings += line
		}
	}
	return s.standIn(p, resolver, settings)
}

// standIn shows content, read-only, to the profile's commands in place of the file at
// path. That file must exist, be granted, and have a path that is free of links.
func (s *Sandbox) standIn(p *profile, path, content string) error {
	file, err := os.CreateTemp(s.temp, "stand-in-")
	if err == nil {
		_, err = file.WriteString(content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("write the stand-in for %s: %w", path, err)
	}
	p.spec.StandIns = append(p.spec.StandIns, rootfs.Protection{Kind: rootfs.Mask, Path: path, Source: file.Name()})
	p.spec.Lent = append(p.spec.Lent, path) // the plan's own mask would cover it
	return nil
}

// serve hands a new listener of p's to the broker.
func (l *launch) serve(listener int, p *profile) error {
	s, rights := l.Sandbox, p.brokerRights
	rights.Caches = s.brokerCaches(p)
	rights.Lent, rights.StandIns = p.spec.Lent, map[string]string{}
	for _, standIn := range p.spec.StandIns {
		rights.StandIns[standIn.Path] = standIn.Source
	}
	if l.command.Terminal && l.command.Stdin != nil {
		if info, err := l.command.Stdin.Stat(); err == nil && !info.IsDir() {
			rights.Input = append(rights.Input, info)
		}
	}
	return s.broker.Serve(listener, broker.Options{
		Traps: p.traps, Rights: rights, Family: l.runner.Family(), Supervisor: l.runner.PID(),
		Changing: func(c Change) error {
			if err := cmp.Or(s.keepStandInsOut(p, c), s.keepWorktrees(p, c)); err != nil {
				return err
			}
			if err := s.journal(p, c); err != nil {
				return err
			}
			return s.changing(p, c)
		},
		Refuses:  func(path string, removal bool) bool { return s.refuses(p, path, removal) },
		Rewrites: func(c Change) *broker.Rewrites { return s.rewrites(p, c) },
		Hides:    s.hides, MayRead: s.mayRead, Overstepped: s.overstepped,
		Denied:  func(id CommandID, thread int, d Denial) { s.denied(p, id, thread, d) },
		Network: p.network, Socket: l.runner.Socket,
	})
}

// changing tells the observer of a change, unless the kernel is about to refuse it.
func (s *Sandbox) changing(p *profile, c Change) error {
	if !p.readOnly && p.policy.InCache(c.Path) && (c.To == "" || p.policy.InCache(c.To)) {
		return nil
	}
	inGrants := false
	for _, path := range []*string{&c.Path, &c.To} {
		if *path == "" {
			continue
		}
		host := p.policy.HostPath(*path)
		writable := !p.readOnly && p.policy.Writable(host)
		if !p.traps.Perform && host == *path && !writable && !strings.HasPrefix(host, "/dev/") {
			return nil
		}
		*path, inGrants = host, inGrants || writable && !strings.HasPrefix(host, s.temp+"/")
	}
	if !inGrants {
		return nil
	}
	s.tellGuard(p, c)
	observe := s.observer.Load()
	if observe == nil || *observe == nil {
		return nil
	}
	err := (*observe)(c)
	if err != nil {
		s.refusedTo(c.Command).note("sandbox: " + err.Error())
	}
	return err
}

// refused collects what one command was refused.
type refused struct {
	mu      sync.Mutex
	denials []Denial
	notes   []string
}

// refusedTo returns nil for a command that has ended.
func (s *Sandbox) refusedTo(id CommandID) *refused {
	if l := s.launched(id); l != nil {
		return &l.refused
	}
	return nil
}

func (r *refused) add(d Denial) {
	const most = 64
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.denials) < most && !slices.Contains(r.denials, d) {
		r.denials = append(r.denials, d)
	}
}

func (r *refused) note(text string) {
	const most = 5
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.notes) < most && !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

func (r *refused) report(exit *Exit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	exit.Denied, exit.Notes = slices.Clone(r.denials), append(exit.Notes, r.notes...)
}
