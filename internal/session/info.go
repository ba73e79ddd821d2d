package session

import (
	"context"
	"strings"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/session/prompts"
)

// Info is the state of a session, for a status line.
type Info struct {
	ID, Dir, Model             string
	Effort                     string // "" if it is left to the provider
	Plan, Auto                 bool
	Policy, Tier, Network      string
	ContextUsed, ContextWindow int
	Usage                      llm.Usage
	// CostUSD is what the session has cost so far, or nil if that is not known.
	CostUSD *float64
	// Warnings name the protections that are off.
	Warnings []string
}

// Info describes the session as it is now.
func (s *Session) Info() Info {
	m := s.model.Load()
	info := Info{
		Network: string(s.checkout.Policy().Network().Mode),
		ID:      s.id, Dir: s.cfg.Dir, Model: m.name, Effort: m.endpoint.ReasoningEffort, Plan: s.plan.Load(), Auto: s.opts.Auto,
		Policy: string(s.policy().Mode()), Tier: s.checkout.Sandbox.Tier(),
		ContextUsed: m.context.Used(), ContextWindow: m.context.Window, Usage: s.turns.usage(), Warnings: s.warnings(),
	}
	if m.endpoint.Price != nil {
		info.CostUSD = s.log.Spent().CostUSD()
	}
	return info
}

func (s *Session) warnings() (off []string) {
	if s.checkout.Policy().Mode() == policy.FullAccess {
		off = append(off, "the sandbox is off (danger-full-access)")
	} else if s.checkout.Sandbox.Tier() == sandbox.None {
		off = append(off, "no sandbox here, so no Bash (see belay doctor)")
	}
	if s.cfg.JudgeBypass {
		off = append(off, "the judge is off (BELAY_JUDGE=off)")
	} else if !s.cfg.Tools.Bash.Judge.Enabled {
		off = append(off, "the judge is off (enabled = false)")
	}
	if s.cfg.UnsafeUnconfinedCells {
		off = append(off, "Python cells are unconfined (unsafe-unconfined-cells)")
	}
	return off
}

// Commands lists the slash commands that are prompts.
func (s *Session) Commands() []prompts.Command { return s.withServerCommands(s.library.AllCommands()) }

// Models lists the models that the settings define.
func (s *Session) Models() []config.Model { return s.cfg.Models }

// History returns the conversation. The caller must not change it.
func (s *Session) History() []*llm.Message { return s.log.Messages() }

// Typed returns the person's words in a message of the conversation, without the
// notes that belay put before them. It is empty if the message is not theirs.
func (s *Session) Typed(m *llm.Message) string {
	if m.Role != llm.User {
		return ""
	}
	turns := s.Turns()
	for _, t := range turns {
		if t.Request == m {
			return t.Prompt // a command as it was typed
		}
	}
	if !strings.HasPrefix(m.Text, "[belay]") {
		return m.Text
	}
	for _, t := range turns {
		if strings.HasSuffix(m.Text, "\n\n"+t.Prompt) {
			return t.Prompt
		}
	}
	return ""
}

// Todos returns the model's task list.
func (s *Session) Todos() []event.Todo { return s.log.Todos() }

// Files lists up to limit of the workspace's files that git does not ignore.
func (s *Session) Files(ctx context.Context, limit int) []string {
	names, _ := s.toolkit.workspace.List(ctx, limit) // a part of the list still serves for completion
	return names
}
