package harness

import (
	"strings"
	"testing"

	"belay/internal/llm/script"
)

func TestModelScript(t *testing.T) {
	s := new(script.Server)
	err := load(s, `
		# a comment
		judge rm -rf => block destructive Too wide.
		say "Two\nlines"
		and bash "a" b
		and call Todo
		expect one
		reject two
		match ^o.e$`)
	steps := s.Drop()
	if err != nil || len(steps) != 2 || steps[0].Text != "Two\nlines" || steps[1].Text != "Done." {
		t.Fatalf("got %+v, %v", steps, err)
	}
	if calls := steps[0].Calls; len(calls) != 2 || calls[0].Args.(map[string]string)["command"] != `"a" b` || calls[1].Args != "{}" {
		t.Errorf("got %+v", calls)
	}
	for input, ok := range map[string]bool{"one": true, "one two": false, "ore": false, "one!": false} {
		if err := steps[1].Check(script.Request{Input: input}); (err == nil) != ok {
			t.Errorf("%q: got %v", input, err)
		}
	}
	for input, want := range map[string]string{"rm -rf /": `"block"`, "ls": `"allow"`} {
		if got := s.Judge(script.Request{Input: input}).Text; !strings.Contains(got, want) {
			t.Errorf("%q: got %s", input, got)
		}
	}
}

func TestModelScriptErrors(t *testing.T) {
	for _, text := range []string{"sya hello", "and say hello", "expect", "match (", "status ok", "judge ls", "delay soon"} {
		if load(new(script.Server), text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestAnExpectationMustBeReached(t *testing.T) {
	for text, ok := range map[string]bool{"bash ls": true, "bash ls\nreject secret": false} {
		s := new(script.Server)
		if err := load(s, text); err != nil || (finish(s) == nil) != ok {
			t.Errorf("%q: passing unplayed is not %t (%v)", text, ok, err)
		}
	}
}
