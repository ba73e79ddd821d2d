package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"belay/internal/git"
	"belay/internal/network"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/limit"
	"belay/internal/sandbox/protect"
	"belay/internal/sandbox/supervisor"
)

// A launch takes one command from its plan to its last audit.
type launch struct {
	*Sandbox
	id       CommandID
	command  Command
	runner   *runner
	profile  *profile
	guarded  bool // it runs under the guard's plan
	audited  bool // and it can write
	job      *terminalJob
	notes    []string // of the audit before a loan
	resume   func()   // ends the pause of the other commands during a loan
	refused  refused
	rewrites broker.Rewrites
	watched  *limit.Watched
	atLimit  atomic.Bool      // it is being ended at one
	traffic  *network.Command // nil without the proxy
	reading  *reading         // with a Reader

	credential bool // it holds one, so what it writes may be secret
}

func (l *launch) start(ctx context.Context) (*Process, error) {
	if err := l.begin(); err != nil {
		return nil, err
	}
	if len(l.command.Lend) > 0 && l.audited {
		// A live command could plant a hook or a git setting between two audits,
		// for this one to run with its credentials.
		l.resume = l.runner.Pause()
		l.notes = l.guard.Audit()
	}
	if check := l.command.Check; check != nil {
		if err := check(); err != nil {
			l.end()
			return nil, err
		}
	}
	if l.command.Terminal {
		l.job = newTerminalJob(l.stdio())
	}
	if l.profile.policy.CacheMirror() != "" {
		l.caches.Refresh()
	}
	room := l.limits.Reserve()
	var started *supervisor.Process
	err := replanning(func(again bool) (err error) {
		started, err = l.try(ctx, again)
		return err
	})
	if err != nil {
		room.Release()
		l.job.close()
		l.end()
		return nil, err
	}
	p := &Process{id: l.id, process: started, traffic: l.traffic, done: make(chan struct{})}
	l.watched = l.limits.Add(limit.Command{Processes: started.Members, End: func(why string) { l.endAtLimit(p, why) }}, room)
	l.job.follow(started)
	go l.finish(p)
	if l.reading != nil {
		go l.reading.endIfOverstepped(p)
	}
	return p, nil
}

func (l *launch) stdio() [3]*os.File {
	return [3]*os.File{l.command.Stdin, l.command.Stdout, l.command.Stderr}
}

func (l *launch) try(ctx context.Context, again bool) (_ *supervisor.Process, err error) {
	c, p := l.command, l.profile
	var plan protect.Plan
	if l.guarded {
		if plan, err = l.guard.Plan(ctx); err != nil {
			return nil, fmt.Errorf("the command was not run: %w", err)
		}
		if err := l.adopt(l.runner, plan, again); err != nil {
			return nil, err
		}
		l.standIns.CompareAndSwap(false, plan.StandIns)
		l.tracked.CompareAndSwap(false, len(plan.Refresh) > 0)
		if l.looksAtStandIns(c) && !p.standIns {
			if p, err = l.profileFor(c); err != nil {
				return nil, err
			}
			l.profile = p
		}
		if l.audited && len(plan.Refresh) > 0 && l.refreshed.Swap(plan.Version) != plan.Version {
			l.refreshIndexes(ctx, plan.Refresh)
		}
	}
	if len(c.Lend) > 0 {
		for _, m := range plan.Masks {
			if p.policy.Lent(m.Path) {
				p.spec.Lent = append(p.spec.Lent, m.Path)
			}
		}
	}
	if l.reading != nil {
		l.reading.plan.Store(&plan)
	}
	command := supervisor.Command{Number: l.id, Argv: p.backend.wrap(p.policy, plan, c.Argv), Dir: c.Dir, Terminal: c.Terminal, Foreground: l.job.startsInFront()}
	if !filepath.IsAbs(c.Dir) {
		command.Dir = filepath.Join(p.policy.Dir(), c.Dir)
	}
	command.Env = mergeEnv(p.env, plan.Env, []string{"PWD=" + command.Dir}, c.Env)
	l.announce()
	return l.runner.Start(&p.spec, command, l.stdio(), func(listener int) error { return l.serve(listener, p) })
}

// refreshIndexes lets git see the stand-ins of tracked secrets. Until it has,
// "git reset --hard" tries to replace them, and fails.
func (l *launch) refreshIndexes(ctx context.Context, runs [][]string) {
	for _, args := range runs {
		// A failure here costs the command nothing but that comfort.
		_, _ = l.gitAs(Command{silent: true}, 0).Run(ctx, git.Command{Args: args, Writes: true})
	}
}

func (l *launch) finish(p *Process) {
	p.exit.Code, p.err = p.process.Wait()
	l.job.close()
	l.watched.Ended(p.exit.Code != 0)
	l.checkRewrites(&p.exit)
	l.gits.Sweep()
	if l.atLimit.Load() {
		<-p.process.Empty() // what it held is free only then
	}
	select {
	case <-p.process.Empty():
		// First, so that what the caller does next is not laid at the command's door.
		l.end()
	default:
		defer func() {
			<-p.process.Empty()
			l.end()
		}()
	}
	if l.audited && !l.command.silent {
		p.exit.Notes = append(l.notes, l.guard.Audit()...)
		l.guard.AllowRemotes(l.id, nil)
	}
	if l.guarded && !l.command.silent {
		p.exit.Notes = append(p.exit.Notes, networkNotes(l.traffic)...)
	}
	l.refused.report(&p.exit)
	p.exit.policy, p.exit.line = l.profile.policy, strings.Join(l.command.Argv, " ")
	if l.reading != nil {
		p.exit.Overstepped, p.exit.leftOut = l.reading.over.Load(), l.reading.leftOut.Load()
	}
	close(p.done)
}

// endAtLimit says why in the command's result, or to the user if only its daemons were left.
func (l *launch) endAtLimit(p *Process, why string) {
	select {
	case <-p.done:
		l.notify(why)
	default:
		l.refused.note("sandbox: " + why)
	}
	l.atLimit.Store(true)
	p.Kill()
}

// begin counts the command as live until end.
func (l *launch) begin() error {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return ErrClosed
	}
	l.ending.Add(1)
	l.lastID++
	l.id, l.launches[l.lastID] = l.lastID, l
	l.mu.Unlock()
	if l.guarded {
		l.live.Add(1)
	}
	if l.audited {
		l.guard.Begin()
		l.guard.AllowRemotes(l.id, l.command.Remotes)
	}
	return nil
}

func (l *launch) end() {
	if l.watched != nil {
		l.watched.Remove()
	}
	if l.traffic != nil {
		l.traffic.End()
	}
	if l.resume != nil {
		l.resume()
	}
	if l.audited {
		l.guard.End()
		l.guard.AllowRemotes(l.id, nil)
		l.guard.Settle(l.id)
	}
	if l.guarded {
		l.live.Add(-1)
	}
	l.mu.Lock()
	delete(l.launches, l.id)
	l.mu.Unlock()
	l.ending.Done()
}
