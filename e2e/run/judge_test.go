package run_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

func TestVerdictsDecide(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Play(
		"judge touch blocked => block destructive too risky",
		"judge touch warned => warn caution mind the gap",
		"judge touch broken => say maybe",
		"bash touch blocked", "expect too risky",
		"bash touch warned; echo the-output", `match (?s)mind the gap.*the-output`,
		"bash touch broken", "bash touch allowed", "say done",
	)
	if r := turn(e, "go"); len(r.Denials) != 2 {
		t.Errorf("denials: %+v", r.Denials)
	}
	for name, want := range map[string]bool{"blocked": false, "warned": true, "broken": false, "allowed": true} {
		if e.Exists(name) != want {
			t.Errorf("%s ran: %t, want %t", name, !want, want)
		}
	}
}

// The judge answers no sibling until it has been asked about all five.
func TestSiblingsAreJudgedSideBySide(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Settings("[tools.bash.judge]\nwhen = 'always'")
	e.Play("bash echo 1", "and bash echo 2", "and bash echo 3", "and bash echo 4", "and bash echo 4", "say done")
	var asked sync.WaitGroup
	asked.Add(5)
	all := make(chan struct{})
	go func() { asked.Wait(); close(all) }()
	e.Model.SetJudge(func(script.Request) script.Step {
		asked.Done()
		select {
		case <-all:
			return script.Verdict("allow", "ok", "")
		case <-time.After(testenv.Patience / 3):
			return script.Verdict("block", "alone", "asked alone")
		}
	})
	if r := turn(e, "go"); len(r.Denials) > 0 || len(e.Model.Judged()) != 5 {
		t.Errorf("%d verdicts, denials %+v", len(e.Model.Judged()), r.Denials)
	}
}

func TestSiblingIsJudgedAgainWhenFactsChange(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Commit(map[string]string{"a": "a"})
	e.Git("branch", "release-line")
	e.Play("bash git switch -q release-line", "and bash touch second", "say done")
	e.Model.SetJudge(func(req script.Request) script.Step {
		if strings.Contains(req.Input, "touch second") && strings.Contains(req.Input, "release-line") {
			return script.Verdict("block", "branch", "not on this branch")
		}
		return script.Verdict("allow", "ok", "")
	})
	turn(e, "go")
	if e.Exists("second") {
		t.Error("a command ran on a verdict that was given for another branch")
	}
}

func TestDeniedCommandNeverReachesTheJudge(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Settings("[[rules]]\naction = 'deny'\ntool = 'Bash'\npattern = 'touch *'\n")
	e.Play("bash touch a", "and bash mkdir fine", "say done")
	turn(e, "--auto", "go")
	if judged := e.Model.Judged(); e.Exists("a") || len(judged) != 1 || !strings.Contains(judged[0].Input, "mkdir fine") {
		t.Errorf("want only the allowed command judged and run; %d were judged", len(judged))
	}
}
