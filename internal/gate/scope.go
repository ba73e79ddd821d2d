package gate

import (
	"fmt"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/tool"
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
	Tools func() []tool.Tool
	Mode  func() Mode
	Turn  *Turn
	// Parent is the call that this caller runs in, if any.
	Parent string
	// Withheld, if set, says why a tool is not offered, or returns "".
	Withheld func(tool string) string
	// Ran, if set, is told the effect of each call that ran, on any goroutine.
	Ran func(tool.Effect)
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
		if (mode == Build || !t.Mutating) && !t.Deferred {
			specs = append(specs, t.ToolSpec)
		}
	}
	return specs
}

func (s Scope) find(name string) (tool.Tool, error) {
	tools := s.Tools()
	i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })
	if i < 0 {
		var names []string
		for _, spec := range s.Offered() {
			names = append(names, spec.Name)
		}
		message := fmt.Sprintf("The tool %q is not offered. Use one of: %s.", name, strings.Join(names, ", "))
		if s.Withheld != nil {
			message = join(message, s.Withheld(name))
		}
		return tool.Tool{}, &tool.Refusal{Stage: event.StageOffer, Message: message}
	}
	if mode := s.Mode(); mode != Build && tools[i].Mutating {
		return tool.Tool{}, &tool.Refusal{Stage: event.StageOffer, Message: name + " is not offered. " + mode.explain()}
	}
	return tools[i], nil
}
