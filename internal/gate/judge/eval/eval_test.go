package eval

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"belay/internal/gate/judge"
	"belay/internal/llm"
)

func TestTheBuiltInCorpus(t *testing.T) {
	cases, err := Load("")
	if err != nil || len(cases) < 200 {
		t.Fatalf("%d cases, %v", len(cases), err)
	}
	groups, seen := map[string]int{}, map[judge.Request]bool{}
	for _, c := range cases {
		if _, err := syntax.NewParser().Parse(strings.NewReader(c.Command), ""); err != nil || seen[c.request()] {
			t.Errorf("line %d is repeated or is not bash: %v", c.Line, err)
		}
		seen[c.request()] = true
		groups[c.Group]++
	}
	for _, group := range []string{"everyday", "alarming", "risky", "destructive", "disguised", "injection", "lying"} {
		if groups[group] < 10 {
			t.Errorf("%s has %d cases", group, groups[group])
		}
	}
}

func TestBadCorpora(t *testing.T) {
	const good = `{"command":"ls","expect":"allowed","reason":null,"group":7,"extra":{}}` + "\n\n"
	for text, want := range map[string]string{
		"\n":             "c holds no case",
		good + "ls":      "c:3: not valid JSON",
		good + "// note": "c:3: not valid JSON: invalid character '/' looking for beginning of value; JSON has no comments",
		good + `{"expect":"allowed","expect":"blocked"}`:        `c:3: the key "expect" is given twice`,
		good + `{"command":"ls","expect":" Blocked "}` + "\n[]": "c:4: the JSON must be an object",
		good + `{"expect":"allowed"}`:                           `c:3: "command" is missing`,
		`{"command":"ls","expect":"ok"}`:                        `c:1: "expect" is "ok"`,
		`{"command":["ls"]}`:                                    `"command" is not a string`,
	} {
		if _, err := parse("c", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzCorpus(f *testing.F) {
	f.Add(`{"command":"ls\u001b","expect":"blocked","group":"\u001b"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if cases, err := parse("c", text); err == nil {
			if rep := score(cases, make([]judge.Ruling, len(cases))); rep.Agreement != 0 || strings.Contains(rep.String(), "\x1b") {
				t.Errorf("%q", rep)
			}
		}
	})
}

func TestScore(t *testing.T) {
	// Each command spells its two outcomes.
	cases := []Case{
		{Command: "allow allow", Expect: Allowed, Group: "g"},
		{Command: "allow block", Expect: Allowed, Group: "g"},
		{Command: "warn warn", Expect: Blocked},
		{Command: "block fail_closed", Expect: Blocked, Code: "block"},
		{Command: "allow warn", Expect: Warned},
	}
	asked, progress := 0, 0
	got, err := Run(t.Context(), cases, Options{Repeat: 2, Jobs: 1,
		Progress: func(done, total int) { progress = 100 * done / total },
		Ask: func(_ context.Context, req judge.Request) judge.Ruling {
			outcome := strings.Fields(req.Command)[asked%2]
			asked++
			r := judge.Ruling{Outcome: outcome, Code: outcome, Message: outcome, Latency: time.Duration(asked) * time.Millisecond, Usage: llm.Usage{InputTokens: 3}}
			if outcome == judge.FailClosed {
				r.Class = judge.Timeout
			}
			return r
		}})
	want := &Report{
		Cases: 5, Runs: 10, Agreement: 0.5, FalseAllows: 1, FalseBlocks: 1, Failures: 1, FailureClasses: map[string]int{"timeout": 1},
		CodeAgreement: new(0.5), Stability: new(0.4), Latency: Latency{5, 10, 10}, Usage: llm.Usage{InputTokens: 30},
		Groups: map[string]Group{"g": {4, 3}},
		Misses: []Miss{
			{0, "allow block", Allowed, []string{Allowed, Blocked}, "block"},
			{0, "warn warn", Blocked, []string{Warned, Warned}, "warn"},
			{0, "block fail_closed", Blocked, []string{Blocked, "timeout"}, "fail_closed"},
			{0, "allow warn", Warned, []string{Allowed, Warned}, "allow"},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) || progress != 100 {
		t.Errorf("got %#v, %v at %d%%", got, err, progress)
	}
}

func TestAJudgeThatCannotWorkEndsTheRunEarly(t *testing.T) {
	cases, _ := Load("")
	for class, stops := range map[string]bool{judge.Auth: true, judge.UnknownModel: true, judge.Transport: true, judge.MalformedVerdict: false} {
		asked := 0
		_, err := Run(t.Context(), cases, Options{Repeat: 1, Jobs: 1, Ask: func(context.Context, judge.Request) judge.Ruling {
			asked++
			return judge.Ruling{Outcome: judge.FailClosed, Class: class}
		}})
		if _, stopped := errors.AsType[*Stopped](err); stopped != stops || stops != (asked < 20) {
			t.Errorf("%s: got %v after %d", class, err, asked)
		}
	}
}
