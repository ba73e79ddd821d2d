package slash

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"belay/internal/llm"
	"belay/internal/session"
	"belay/internal/ui/report"
)

func cost(_ context.Context, s *session.Session, _ string) (Reply, error) {
	info := s.Info()
	dollars := "not known; give each model, the judge's too, a price in the settings"
	if info.CostUSD != nil {
		dollars = llm.Dollars(*info.CostUSD) + " in this session, with the judge and subagents"
	}
	u := info.Usage
	return Reply{Table: []Row{
		{"Cost", dollars},
		{"Model", info.Model},
		{"Input", fmt.Sprintf("%d tokens, %d of them from the cache", u.InputTokens, u.CachedTokens)},
		{"Output", fmt.Sprintf("%d tokens", u.OutputTokens)},
	}}, nil
}

func window(_ context.Context, s *session.Session, _ string) (reply Reply, err error) {
	w := s.Window()
	row := func(name string, tokens int) {
		reply.Table = append(reply.Table, Row{name, fmt.Sprintf("%6s  %3d%%", report.Tokens(tokens), 100*tokens/max(w.Size, 1))})
	}
	row("System prompt", w.System)
	row("Instructions", w.Instructions)
	row("Skills", w.Skills)
	row("Tools", w.Tools)
	row("Messages", w.Messages)
	row("Tool results", w.Results)
	row("Free", max(w.Size-w.Used, 0))
	reply.Text = fmt.Sprintf("The context holds about %s of %s tokens. /compact frees some.", report.Tokens(w.Used), report.Tokens(w.Size))
	reply.Format = Note
	return reply, nil
}

func effort(_ context.Context, s *session.Session, level string) (Reply, error) {
	levels := append(slices.Clone(s.Efforts()), "default")
	if level == "" {
		var choices []Choice
		for _, name := range levels {
			c := Choice{Label: name, Args: name}
			if name == s.Info().Effort {
				c.About = "(in use)"
			}
			choices = append(choices, c)
		}
		return Reply{Question: "How hard should the model reason?", Choices: choices}, nil
	}
	if !slices.Contains(levels, level) {
		return Reply{}, fmt.Errorf("this model's efforts are %s, not %q", strings.Join(levels, ", "), level)
	}
	if err := s.SetEffort(strings.TrimPrefix(level, "default")); err != nil {
		return Reply{}, err
	}
	return Reply{Text: "The effort is now " + level + ".", Format: Note}, nil
}
