package gate

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/tool"
)

// Checkpoints make a turn's changes reversible.
type Checkpoints interface {
	// Before and After bracket a change to paths; nil paths means any file.
	Before(ctx context.Context, paths []string) error
	After(paths []string)
	// Untracked notes a call that may have effects which no checkpoint sees.
	Untracked(tool string, e tool.Effect)
}

// ErrLimit is wrapped by the error of a turn that hit one of the [limits].
var ErrLimit = errors.New("limit reached")

// A Turn is what all the callers in one turn share: its checkpoints, its budget
// of calls, and the tally of what happened.
type Turn struct {
	Checkpoints Checkpoints
	// MaxCalls bounds the calls, nested ones included. Zero is no bound.
	MaxCalls int

	mu         sync.Mutex
	calls      int
	denials    []event.Denial
	judgeUsage llm.Usage
	outage     string // of the judge, at the latest command
	err        error
}

// Err is not nil once a limit or a hook has ended the turn.
func (t *Turn) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// Tally fills in the report's calls, denials and judge usage.
func (t *Turn) Tally(r *event.Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r.ToolCalls, r.JudgeUsage = t.calls, t.judgeUsage
	r.Denials = append([]event.Denial{}, t.denials...)
}

// JudgeErr is not nil if the latest command was refused because the judge could
// not be reached.
func (t *Turn) JudgeErr() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outage == "" {
		return nil
	}
	return &llm.Error{Kind: llm.KindNetwork, Message: "the last command did not run, because the judge could not be reached: " + t.outage}
}

func (t *Turn) ruled(v Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outage = v.Outage
}

func (t *Turn) spend() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil && t.MaxCalls > 0 && t.calls >= t.MaxCalls {
		t.err = fmt.Errorf("%w: %d tool calls; raise max_tool_calls under [limits]", ErrLimit, t.MaxCalls)
	}
	if t.err != nil {
		return fmt.Errorf("not run: %w", t.err)
	}
	t.calls++
	return nil
}

func (t *Turn) stop(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		t.err = err
	}
}

func (t *Turn) deny(d event.Denial) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.denials = append(t.denials, d)
}

func (t *Turn) judged(u llm.Usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.judgeUsage.Add(u)
}
