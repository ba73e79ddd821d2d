package tui

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/session"
	"belay/internal/testenv"
	"belay/internal/ui/slash"
)

func TestAProgramInsideTheInterface(t *testing.T) {
	m := testModel(t)
	// No model is asked anything here.
	if err := config.WriteModel(m.cfg.ConfigDir, config.Model{Name: "main", BaseURL: "http://model.invalid/v1"}); err != nil {
		t.Fatal(err)
	}
	var err error
	m.cfg, err = config.Load(config.Options{Dir: testenv.Repo(t, nil), Env: []string{
		"HOME=" + t.TempDir(), "BELAY_CONFIG_DIR=" + m.cfg.ConfigDir, "BELAY_DATA_DIR=" + m.cfg.DataDir,
	}})
	if err != nil {
		t.Fatal(err)
	}
	var seen []string
	m.opts.Observe = func(e event.Event) {
		if e.Type == event.Command && *e.Success {
			seen = append(seen, e.Name)
		}
	}
	m.opts.Banner = func() string { return "Quest: say hello" }
	m.opts.Commands = []slash.Command{{Name: "quest", Args: "ID", Busy: "Working", Run: func(_ context.Context, _ *session.Session, args string) (slash.Reply, error) {
		return slash.Reply{Text: "**Hint** " + args, Format: slash.Markdown}, nil
	}}}
	m.opts.Locked = func(feature string) error {
		if feature == "mode" || feature == FeatureShell {
			return errors.New(feature + " is locked")
		}
		return nil
	}
	m.start()
	t.Cleanup(func() { m.workers.Wait(); _ = m.closeSession() })
	m.press("/quest two\r/mode plan\r!ls\r/undo --all\r/redo --all\r/jobs\r")
	for m.work != nil {
		m.read(m.mail.next().([]message))
		m.advance()
	}
	m.switchMode()

	got := m.drawn()
	for _, want := range []string{"Hint two", "mode is locked", "shell is locked", "nothing to undo", `not "--all"`, "no background jobs", "Quest: say hello", "· build ·"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing (%v):\n%s", want, m.err, got)
		}
	}
	if !slices.Equal(seen, []string{"quest", "jobs"}) {
		t.Errorf("the commands that succeeded are %q", seen)
	}
}

func TestMatchFiles(t *testing.T) {
	names := []string{"p/a/r/s.txt", "docs/sparse.md", "src/deep/parser.go", "src/Parser.go", "parsing/x", "other"}
	want := []string{"parsing/x", "src/Parser.go", "src/deep/parser.go", "docs/sparse.md", "p/a/r/s.txt"}
	if got := matchFiles(names, "pars"); !slices.Equal(got, want) {
		t.Errorf("matches = %q, want %q", got, want)
	}
}
