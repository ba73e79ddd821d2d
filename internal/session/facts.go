package session

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/gate"
	"belay/internal/gate/judge"
	"belay/internal/policy"
	"belay/internal/sandbox"
	gittool "belay/internal/tools/git"
)

// A factCache keeps the facts that the judge is given. It asks git again only when
// the watcher has seen a change that could alter them.
type factCache struct {
	sandbox *sandbox.Sandbox

	mu        sync.Mutex
	known     bool
	tree, git uint64 // the watcher's counters when repo was read
	repo      judge.Facts
}

// Facts returns what the judge would be told about a command run under cfg now.
func Facts(ctx context.Context, cfg *config.Config) (judge.Facts, error) {
	c, err := checkout.Open(cfg, checkout.Options{})
	if err != nil {
		return judge.Facts{}, err
	}
	defer c.Close()
	_, facts, err := (&factCache{sandbox: c.Sandbox}).describe(ctx, false)
	return facts, err
}

func (d *factCache) describe(ctx context.Context, readOnly bool) (dir string, facts judge.Facts, err error) {
	p := d.sandbox.Policy()
	mode := p.Mode()
	if readOnly {
		mode = policy.ReadOnly
	}
	facts, err = d.repository(ctx)
	facts.Sandbox, facts.Network, facts.Covered = string(mode), string(p.Network().Mode), true
	if mode == policy.FullAccess {
		facts.Network = "open"
	}
	return p.Dir(), facts, err
}

func (d *factCache) repository(ctx context.Context) (judge.Facts, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.sandbox.Guard().Sync(ctx); err != nil {
		return judge.Facts{}, err
	}
	// Once the tree is dirty it is assumed to stay so until git's own state changes.
	// That is the careful assumption, and saves a git status for each edit.
	tree, git := d.sandbox.Guard().Changes()
	if d.known && git == d.git && (tree == d.tree || d.repo.Dirty || !d.repo.Repo) {
		return d.repo, nil
	}
	// Count changes to ignored files again until git has said which are ignored now.
	d.sandbox.Guard().Disregard(nil)
	state, err := gittool.ReadState(ctx, d.sandbox)
	if err != nil {
		return judge.Facts{}, fmt.Errorf("reading the repository's state: %w", err)
	}
	d.sandbox.Guard().Disregard(state.Ignored)
	d.known, d.tree, d.git = true, tree, git
	d.repo = judge.Facts{Repo: state.Repo, Branch: state.Branch, Upstream: state.Upstream, Dirty: state.Dirty}
	return d.repo, nil
}

// A sessionJudge is the judge together with the facts that it needs. It implements gate.Judge.
type sessionJudge struct {
	judge *judge.Judge
	cache *factCache
	// points are the running turn's.
	points *atomic.Pointer[checkpoints]
}

// A place is where a command would run, or else why that is not known.
type place struct {
	dir, problem string
	facts        judge.Facts
}

func (j sessionJudge) Facts(ctx context.Context, readOnly bool) any {
	dir, facts, err := j.cache.describe(ctx, readOnly)
	if err != nil {
		return place{problem: err.Error()}
	}
	if points := j.points.Load(); points != nil && !readOnly {
		facts.Covered = points.covered(ctx)
	}
	return place{dir: dir, facts: facts}
}

func (j sessionJudge) Exempts() bool { return j.judge.Exempts() }

func (j sessionJudge) RecordExempt() { j.judge.RecordExempt() }

func (j sessionJudge) Ask(ctx context.Context, req gate.JudgeRequest) gate.Verdict {
	at := req.Facts.(place)
	if points := j.points.Load(); points != nil && at.facts.Sandbox != string(policy.ReadOnly) {
		points.prepare()
	}
	r := judge.Ruling{Outcome: judge.FailClosed, Class: judge.MissingContext, Message: at.problem}
	if at.problem == "" {
		r = j.judge.Decide(ctx, judge.Request{Command: req.Command, Reason: req.Reason, Dir: at.dir, Facts: at.facts})
	}
	v := gate.Verdict{Runs: r.Runs(), Text: r.Text(), Usage: r.Usage, Record: func() { j.judge.Record(r) }}
	switch {
	case !r.Runs() && !r.Unreachable():
		v.Warning = r.Objection()
	case r.Unreachable():
		v.Outage = r.Message
	case r.Outcome == judge.Bypass:
		v.Warning = r.Message
	case r.Overridden:
		v.Warning = "the judge blocked this command, and the allowlist overrode it"
	case r.Outcome == judge.Warn:
		v.Warning = v.Text
	}
	return v
}
