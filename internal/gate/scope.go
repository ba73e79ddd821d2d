package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"belay/internal/effect"
	"belay/internal/event"
	"belay/internal/llm"
)

// A Mode says whether calls may change anything, and if not, why not.
type Mode int

// The modes. All but Build run under the read-only policy.
const (
	Build Mode = iota
	Plan
	ReadOnly
	Explore
)

func (m Mode) explain() string {
	switch m {
	case Plan:
		return "Plan mode is read-only: finish the plan and present it with ExitPlan."
	case Explore:
		return "An explore subagent is read-only: report what you found."
	}
	return "The sandbox policy is read-only: the user can start belay with --sandbox workspace-write."
}

// A Scope is the authority of one caller: the model, a subagent or a cell.
type Scope struct {
	// Tools and Mode are asked at each call, since both can change in a turn.
	Tools func() []Tool
	Mode  func() Mode
	Turn  *Turn
	// Parent is the call that this caller runs in, if any.
	Parent string
	// Withheld, if set, says why a tool is not offered, or returns "".
	Withheld func(tool string) string
}

// Within returns the same authority for a caller that runs inside a call.
func (s Scope) Within(callID string) Scope {
	s.Parent = callID
	return s
}

// Offered lists the tools that the caller may use now.
func (s Scope) Offered() []llm.ToolSpec {
	var specs []llm.ToolSpec
	mode := s.Mode()
	for _, t := range s.Tools() {
		if mode == Build || !t.Mutating {
			specs = append(specs, t.ToolSpec)
		}
	}
	return specs
}

func (s Scope) find(name string) (Tool, error) {
	tools := s.Tools()
	i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		var names []string
		for _, spec := range s.Offered() {
			names = append(names, spec.Name)
		}
		message := fmt.Sprintf("The tool %q is not offered. Use one of: %s.", name, strings.Join(names, ", "))
		if s.Withheld != nil {
			message = join(message, s.Withheld(name))
		}
		return Tool{}, &Refusal{event.StageOffer, message}
	}
	if mode := s.Mode(); mode != Build && tools[i].Mutating {
		return Tool{}, &Refusal{event.StageOffer, name + " is not offered. " + mode.explain()}
	}
	return tools[i], nil
}

// Checkpoints make a turn's changes reversible.
type Checkpoints interface {
	// Before and After bracket a change to paths; nil paths means any file.
	Before(ctx context.Context, paths []string) error
	After(paths []string)
	// Untracked notes a call that may have effects which no checkpoint sees.
	Untracked(tool string, e effect.Effect)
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
