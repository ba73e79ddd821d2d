package slash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"belay/internal/llm"
	"belay/internal/session"
	"belay/internal/text"
	"belay/internal/ui/report"
)

// inSession redacts what run says, and turns its advice to run `belay undo` into
// /undo: the session holds the lease, so the shell's command would be refused.
func inSession(run func(*session.Session, string) (Reply, error)) func(context.Context, *session.Session, string) (Reply, error) {
	return func(_ context.Context, s *session.Session, args string) (Reply, error) {
		names := strings.NewReplacer("belay undo", "/undo", "belay redo", "/redo", "belay diff", "/diff", "belay status", "/status")
		reply, err := run(s, args)
		reply.Text = names.Replace(s.Redact(reply.Text))
		if err != nil {
			err = errors.New(names.Replace(s.Redact(err.Error())))
		}
		return reply, err
	}
}

// flags returns which of the known flags args holds. The dashes are optional.
func flags(args string, known ...string) (map[string]bool, error) {
	set := map[string]bool{}
	for arg := range strings.FieldsSeq(args) {
		name := strings.TrimLeft(arg, "-")
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the only argument is --%s, not %q", strings.Join(known, " or --"), arg)
		}
		set[name] = true
	}
	return set, nil
}

func undo(s *session.Session, args string) (Reply, error) {
	set, err := flags(args, "force", "all")
	if err != nil {
		return Reply{}, err
	}
	done, err := s.Undo(set["force"], set["all"])
	if err != nil {
		return Reply{}, err
	}
	return Reply{Text: report.Restore(done)}, nil
}

func redo(s *session.Session, args string) (Reply, error) {
	set, err := flags(args, "force")
	if err != nil {
		return Reply{}, err
	}
	done, err := s.Redo(set["force"])
	if err != nil {
		return Reply{}, err
	}
	return Reply{Text: report.Restore(done)}, nil
}

func rewind(s *session.Session, args string) (reply Reply, err error) {
	if args == "" {
		var choices []Choice
		for _, t := range slices.Backward(s.Turns()) {
			choices = append(choices, Choice{Label: fmt.Sprintf("%d  %s", t.Number, text.FirstLine(t.Prompt)), Args: strconv.Itoa(t.Number)})
		}
		return choose("Take files and conversation back to before which turn?", choices, "there is no turn to rewind")
	}
	number, err := strconv.Atoi(args)
	if err != nil {
		return reply, fmt.Errorf("%q is not a turn's number; /rewind alone lists the turns", args)
	}
	turns := s.Turns()
	files, err := s.Rewind(number)
	if files != nil {
		reply.Text = report.Restore(*files)
	}
	if err == nil {
		reply.Draft = turns[slices.IndexFunc(turns, func(t session.TurnInfo) bool { return t.Number == number })].Prompt
		reply.Text += fmt.Sprintf("The conversation is back to before turn %d.", number)
	}
	return reply, err
}

func diff(_ context.Context, s *session.Session, _ string) (Reply, error) {
	d, err := s.Diff()
	if err != nil {
		return Reply{}, err
	}
	return Reply{Text: s.Redact(report.Diff(d)), Format: Diff}, nil
}

func status(s *session.Session, _ string) (Reply, error) {
	info := s.Info()
	cost := "not known; give the model a price in the settings"
	if info.CostUSD != nil {
		cost = llm.Dollars(*info.CostUSD)
	}
	reply := Reply{Table: []Row{
		{"Session", info.ID},
		{"Directory", info.Dir},
		{"Model", info.Model},
		{"Sandbox", info.Policy + ", tier " + info.Tier},
		{"Context", fmt.Sprintf("%s of %s tokens", report.Tokens(info.ContextUsed), report.Tokens(info.ContextWindow))},
		{"Tokens", fmt.Sprintf("%d in (%d cached), %d out", info.Usage.InputTokens, info.Usage.CachedTokens, info.Usage.OutputTokens)},
		{"Cost", cost},
	}}
	state, err := s.Status()
	if err == nil {
		reply.Text = report.Status(state)
	}
	return reply, err
}
