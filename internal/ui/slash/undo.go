package slash

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/session"
	"belay/internal/text"
	"belay/internal/ui/report"
)

// inSession redacts what run says, and turns its advice to run `belay undo` into /undo.
func inSession(run func(*session.Session, string) (Reply, error)) func(context.Context, *session.Session, string) (Reply, error) {
	return func(_ context.Context, s *session.Session, args string) (Reply, error) {
		var pairs []string
		for _, name := range []string{"undo", "redo", "diff", "status", "log", "restore", "waive"} {
			pairs = append(pairs, "belay "+name, "/"+name)
		}
		names := strings.NewReplacer(pairs...)
		reply, err := run(s, args)
		reply.Text = names.Replace(s.Redact(reply.Text))
		if err != nil {
			err = errors.New(names.Replace(s.Redact(err.Error())))
		}
		return reply, err
	}
}

// parse splits args into words as a shell would, sets the flags that define declares, and returns the other words.
func parse(args string, define func(*pflag.FlagSet)) ([]string, error) {
	words, err := shell.Fields(args, func(string) string { return "" })
	if err != nil {
		return nil, fmt.Errorf("the arguments cannot be read (%w): put a path that has spaces or signs in single quotes", err)
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	define(set)
	for i, word := range words {
		if flag := set.Lookup(word); flag != nil && flag.Value.Type() == "bool" { // the dashes are optional; ./all is a file
			words[i] = "--" + word
		}
	}
	err = set.Parse(words)
	return set.Args(), err
}

func undo(s *session.Session, args string) (_ Reply, err error) {
	var r event.UndoRequest
	r.Paths, err = parse(args, func(set *pflag.FlagSet) {
		set.BoolVar(&r.Force, "force", false, "")
		set.BoolVar(&r.All, "all", false, "")
		set.BoolVar(&r.Yes, "yes", false, "")
		set.BoolVar(&r.Session, "session", false, "")
		set.IntVar(&r.Turn, "turn", 0, "")
	})
	if err != nil {
		return Reply{}, fmt.Errorf("%w; /undo takes paths, --force, --all, --yes, --session and --turn N", err)
	}
	done, err := s.Undo(r)
	if err != nil {
		return Reply{}, err
	}
	return Reply{Text: report.Restore(done)}, nil
}

// forced parses the arguments of a command whose only flag is --force.
func forced(args string) (words []string, force bool, err error) {
	words, err = parse(args, func(set *pflag.FlagSet) { set.BoolVar(&force, "force", false, "") })
	return words, force, err
}

func redo(s *session.Session, args string) (Reply, error) {
	words, force, err := forced(args)
	if err != nil || len(words) > 0 {
		return Reply{}, fmt.Errorf("the only argument is --force, not %q", args)
	}
	done, err := s.Redo(force)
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
	words, force, _ := forced(args)
	number, err := strconv.Atoi(strings.Join(words, " "))
	if err != nil {
		return reply, fmt.Errorf("%q is not a turn's number; /rewind alone lists the turns", args)
	}
	turns := s.Turns()
	files, err := s.Rewind(number, force)
	if files != nil {
		reply.Text = report.Restore(*files)
	}
	if err == nil {
		reply.Draft = turns[slices.IndexFunc(turns, func(t session.TurnInfo) bool { return t.Number == number })].Prompt
		reply.Text += fmt.Sprintf("The conversation is back to before turn %d.", number)
	} else if advice := "`belay undo --force`"; strings.Contains(err.Error(), advice) {
		err = errors.New(strings.Replace(err.Error(), advice, fmt.Sprintf("`/rewind %d --force`", number), 1))
	}
	return reply, err
}

func diff(_ context.Context, s *session.Session, args string) (Reply, error) {
	words, err := parse(args, func(*pflag.FlagSet) {})
	if err != nil {
		return Reply{}, err
	}
	r := event.DiffRequest{Paths: words}
	if len(words) > 0 {
		if turn, err := strconv.Atoi(words[0]); err == nil || words[0] == "all" {
			r = event.DiffRequest{Turn: turn, Session: err != nil, Paths: words[1:]}
		}
	}
	d, err := s.Diff(r)
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Text: s.Redact(report.Diff(d)), Format: Diff}
	switch {
	case len(d.Files) == 0:
	case r.Session:
		reply.Hint = "/undo --session FILE takes one file back."
	case r.Turn != 0:
		reply.Hint = fmt.Sprintf("/undo --turn %d FILE takes one file back.", r.Turn)
	default:
		reply.Hint = "/undo FILE takes one file back."
	}
	return reply, nil
}

func history(s *session.Session, args string) (Reply, error) {
	words, err := parse(args, func(*pflag.FlagSet) {})
	if err != nil {
		return Reply{}, err
	}
	if len(words) == 0 {
		turns, err := s.Log()
		return Reply{Text: report.Log(turns)}, err
	}
	path := strings.Join(words, " ")
	versions, err := s.Versions(path)
	if err != nil {
		return Reply{}, err
	}
	return Reply{Text: report.Versions(path, versions)}, nil
}

func restore(s *session.Session, args string) (Reply, error) {
	if args == "" {
		return Reply{}, errors.New("give a version's id; /log PATH lists those of a file")
	}
	version, err := s.RestoreVersion(args)
	if err != nil {
		return Reply{}, err
	}
	return Reply{Text: report.Restored(version)}, nil
}

func waive(s *session.Session, args string) (Reply, error) {
	var revoke bool
	words, err := parse(args, func(set *pflag.FlagSet) { set.BoolVar(&revoke, "revoke", false, "") })
	if err != nil {
		return Reply{}, err
	}
	paths, err := s.Waive(strings.Join(words, " "), revoke)
	if err != nil {
		return Reply{}, err
	}
	return Reply{Text: report.Waived(paths)}, nil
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
