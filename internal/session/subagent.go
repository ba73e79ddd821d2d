package session

import (
	"context"
	"slices"

	"belay/internal/agent"
	"belay/internal/gate"
	"belay/internal/session/prompts"
	"belay/internal/session/transcript"
	"belay/internal/tool"
	"belay/internal/tools"
)

func (s *Session) taskTool() tool.Tool {
	var custom []tools.CustomAgent
	for _, a := range s.library.Agents {
		custom = append(custom, tools.CustomAgent{Name: a.Name, Description: s.redactor.String(a.Description), ReadOnly: a.ReadOnly})
	}
	return tools.Task(s.subagent, custom)
}

// subagent runs the same loop behind the same gate, on a fresh conversation. It
// spends the turn's budget, and its changes belong to the turn.
func (s *Session) subagent(ctx context.Context, callID, name, prompt string) (string, error) {
	role := prompts.Agent{ReadOnly: name == "explore"}
	if i := slices.IndexFunc(s.library.Agents, func(a prompts.Agent) bool { return a.Name == name }); i >= 0 {
		role = s.library.Agents[i]
	}
	history := &transcript.Transcript{Redactor: s.redactor}
	if err := history.Request(prompt, ""); err != nil {
		return "", err
	}
	mode := s.mode
	if role.ReadOnly {
		mode = func() gate.Mode { return gate.Explore }
	}
	var used usedPaths
	a := s.agent(s.turns.current())
	a.History, a.Context = history, &agent.Context{Window: a.Context.Window}
	a.Step = func(context.Context, *string) (bool, error) { return false, s.tellNested(history, &used) }
	a.System = func() string {
		if role.Prompt == "" {
			return s.system(mode(), true)
		}
		return s.system(mode(), true) + "\nYour role:\n" + s.redactor.String(role.Prompt)
	}
	a.Scope.Parent, a.Scope.Mode, a.Scope.Ran = callID, mode, used.noter(s.cfg.Dir)
	own, reset := s.cells()
	defer reset()
	shared := s.toolkit.forSubagent()
	a.Scope.Tools = func() []tool.Tool {
		return slices.DeleteFunc(s.toolsWith(shared, own), func(t tool.Tool) bool { return !role.Has(t.Name) })
	}
	return a.Run(ctx)
}
