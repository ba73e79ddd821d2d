package slash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/session"
	"belay/internal/text"
)

// choose offers a list, or fails with none if it is empty.
func choose(question string, choices []Choice, none string) (Reply, error) {
	if len(choices) == 0 {
		return Reply{}, errors.New(none)
	}
	return Reply{Question: question, Choices: choices}, nil
}

func compact(ctx context.Context, s *session.Session, focus string) (Reply, error) {
	return Reply{}, s.Compact(ctx, focus)
}

func model(_ context.Context, s *session.Session, name string) (Reply, error) {
	if name != "" {
		if err := s.SetModel(name); err != nil {
			return Reply{}, err
		}
		return Reply{Text: "The model is now " + s.Info().Model + ".", Format: Note}, nil
	}
	var choices []Choice
	for _, m := range s.Models() {
		c := Choice{Label: m.Name, About: m.Model, Args: m.Name}
		if current := s.Info().Model; current == m.Name || current == m.Model {
			c.About += " (in use)"
		}
		choices = append(choices, c)
	}
	return choose("Which model?", choices, "no other model is configured; give a provider's id, as in /model NAME, or add [[models]] to settings.toml")
}

func mode(_ context.Context, s *session.Session, name string) (Reply, error) {
	if name != "" && name != "plan" && name != "build" {
		return Reply{}, fmt.Errorf("the modes are plan and build, not %q", name)
	}
	s.SetPlan(name == "plan" || name == "" && !s.Info().Plan)
	if s.Info().Plan {
		return Reply{Text: "Plan mode: the model can look, and change nothing.", Format: Note}, nil
	}
	return Reply{Text: "Build mode.", Format: Note}, nil
}

// SessionChoices offers stored sessions. Each choice's Args is an id.
func SessionChoices(stored []session.Stored) (choices []Choice) {
	for _, o := range stored {
		label := o.Updated.Local().Format("Jan _2 15:04") + "  " + text.Count(o.Turns, "turn")
		choices = append(choices, Choice{Label: label, About: text.Shorten(text.FirstLine(o.Prompt), 300), Args: o.ID})
	}
	return choices
}

func resume(_ context.Context, s *session.Session, prefix string) (Reply, error) {
	others, err := s.Others()
	if err != nil {
		return Reply{}, err
	}
	choices := SessionChoices(slices.DeleteFunc(others, func(o session.Stored) bool { return !strings.HasPrefix(o.ID, prefix) }))
	switch {
	case prefix != "" && len(choices) == 0:
		return Reply{}, fmt.Errorf("this directory has no other session %q; /resume alone lists them", prefix)
	case prefix != "" && len(choices) == 1:
		return Reply{Open: &choices[0].Args}, nil
	}
	return choose("Go on with which session?", choices, "this directory has no other session")
}

func restart(context.Context, *session.Session, string) (Reply, error) {
	return Reply{Open: new("")}, nil
}
