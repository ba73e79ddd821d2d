package gate_test

import (
	"context"
	"strings"
	"testing"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/gate/hooks"
	"belay/internal/gate/rules"
	"belay/internal/llm"
	"belay/internal/policy"
	"belay/internal/tool"
)

// A yesPerson approves everything, with a note.
type yesPerson struct {
	gate.Person
	gate.Approvals
	asked []gate.Approval
}

func (p *yesPerson) Approve(_ context.Context, req gate.Approval) (gate.Answer, error) {
	p.asked = append(p.asked, req)
	return gate.Answer{Allow: true, Note: "only the first page"}, nil
}

func (*yesPerson) Approved(_, _ string) bool { return false }

// fetch calls a tool that is redirected from host to moved.test.
func fetch(t *testing.T, host, hooksFile string, rs ...rules.Rule) (tool.Result, []gate.Approval) {
	dir := t.TempDir()
	p, err := policy.New(policy.Options{Mode: policy.WorkspaceWrite, Dir: dir, Home: t.TempDir(), DataDir: t.TempDir(), ConfigDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	person := &yesPerson{}
	g := &gate.Gate{Person: person, Approvals: person, Emit: func(event.Event) {}, Redact: func(_ context.Context, s string) string { return s }}
	if g.Rules, err = rules.New(rs, p); err != nil {
		t.Fatal(err)
	}
	if g.Hooks, err = hooks.New(&config.Config{
		Paths:     config.Paths{Dir: dir, Root: dir},
		HookFiles: []config.File{{Text: hooksFile}},
	}, "", "", nil); err != nil {
		t.Fatal(err)
	}
	web := tool.Tool{ToolSpec: llm.ToolSpec{Name: "WebFetch", Schema: []byte(`{}`)}, Plan: func(tool.Call) (tool.Action, error) {
		return tool.Action{Effect: tool.Effect{Host: host}, Run: func(ctx context.Context, permit tool.Permit) (tool.Result, error) {
			return tool.Result{Text: "the page"}, permit.CheckHost(ctx, "moved.test")
		}}, nil
	}}
	b := g.Batch(gate.Scope{Tools: func() []tool.Tool { return []tool.Tool{web} }, Mode: func() gate.Mode { return gate.Build }, Turn: &gate.Turn{}})
	defer b.Close()
	res := b.Run(t.Context(), llm.ToolCall{ID: "c1", Name: "WebFetch", Args: `{"url":"https://` + host + `"}`})
	return res, person.asked
}

func TestTheNoteOnAnApprovedRedirectReachesTheModel(t *testing.T) {
	res, asked := fetch(t, "a.test", "{}", rules.Rule{Action: rules.Ask, Tool: "WebFetch", Pattern: "moved.test"})
	if res.Text != "The user says: only the first page\nthe page" || len(asked) != 1 || asked[0].CallID != "c1" {
		t.Errorf("got %q after %+v", res.Text, asked)
	}
}

func TestAGuardSeesOnlyTheCallsThatMeetItsIf(t *testing.T) {
	const file = `{"hooks": {"PreToolUse": [{"hooks": [{"command": "exit 2", "if": "WebFetch(domain:a.test)"}]}]}}`
	for host, want := range map[string]string{"a.test": "hook refused", "b.test": "the page"} {
		if res, _ := fetch(t, host, file); !strings.Contains(res.Text, want) {
			t.Errorf("%s: got %q", host, res.Text)
		}
	}
}
