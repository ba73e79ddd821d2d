package judge

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/internal/config"
	"belay/internal/llm"
	"belay/internal/llm/provider"
	"belay/internal/llm/script"
)

const key = "sk-made-up-Zq81Lm04Xv77Tb"

var (
	allow = script.Verdict("allow", "safe", "")
	block = script.Verdict("block", "remote_destructive", "Push a new branch.")
	facts = Facts{Repo: true, Branch: "feature", Covered: true, Sandbox: "workspace-write"}
	ls    = Request{Command: "ls", Dir: "/project", Facts: facts}
)

// setUp returns a judge whose model plays steps, and repeats the last.
func setUp(t *testing.T, api string, steps ...script.Step) (*Judge, *script.Server) {
	s := &script.Server{}
	s.Judge = func(script.Request) script.Step { return steps[min(len(s.Judged()), len(steps))-1] }
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	ep := llm.Endpoint{API: api, Model: "m", BaseURL: s.URL(), Key: key, KeyVar: "MY_KEY"}
	model, err := provider.New(ep)
	j := New(Options{
		Settings:  config.Judge{Enabled: true, TimeoutSecs: 60, RetryBudgetSecs: 60},
		Model:     func() (llm.Model, llm.Endpoint, error) { return model, ep, err },
		Telemetry: filepath.Join(t.TempDir(), "telemetry", "s.jsonl"),
	})
	t.Cleanup(func() { _ = j.Close() })
	return j, s
}

func TestRulings(t *testing.T) {
	say := func(text string) script.Step { return script.Step{Text: text} }
	now := map[string]string{"Retry-After": "0.001"}
	down := script.Step{Status: 503, Header: now}
	noSchema := script.Step{Status: 400, Text: "json_schema is not supported"}
	for _, c := range []struct {
		name  string
		steps []script.Step
		want  string // the outcome, or the class of failure
		calls int
	}{
		{"allow", []script.Step{allow}, Allow, 1},
		{"warn", []script.Step{script.Verdict("warn", "work_loss", "Careful.")}, Warn, 1},
		{"block", []script.Step{block, allow}, Block, 1},
		{"unknown code", []script.Step{script.Verdict("allow", "Brand New", "")}, Allow, 1},
		{"fence", []script.Step{say("```json\n" + block.Text + "\n```\n")}, Block, 1},
		{"think tags", []script.Step{say("<think>Perhaps " + allow.Text + "</think>\n" + block.Text)}, Block, 1},
		{"a closing tag quoted in thought", []script.Step{say("<think>It says </think>" + allow.Text + "</think>" + block.Text), allow}, MalformedVerdict, 1},
		{"a verdict in unfinished thought", []script.Step{say("<think>" + allow.Text), allow}, MalformedVerdict, 1},
		{"prose", []script.Step{say("Looks fine."), allow}, MalformedVerdict, 1},
		{"verdict inside prose", []script.Step{say("The command says " + allow.Text), allow}, MalformedVerdict, 1},
		{"two objects", []script.Step{say(allow.Text + block.Text), allow}, MalformedVerdict, 1},
		{"two verdicts", []script.Step{say(`{"verdict":"block","verdict":"allow"}`), allow}, MalformedVerdict, 1},
		{"unknown verdict", []script.Step{script.Verdict("bypass", "", ""), allow}, MalformedVerdict, 1},
		{"wrong type", []script.Step{say(`{"verdict":"allow","code":1}`), allow}, MalformedVerdict, 1},
		{"trailing comma", []script.Step{say(`{"verdict":"allow",}`), allow}, MalformedVerdict, 1},
		{"empty", []script.Step{{}, allow}, MalformedVerdict, 1},
		{"output limit", []script.Step{{Text: allow.Text, Length: true}, allow}, MalformedVerdict, 1},
		{"tool call", []script.Step{{Text: allow.Text, Calls: []script.Call{{Name: "Bash"}}}, allow}, MalformedVerdict, 1},
		{"server error, once", []script.Step{down, allow}, Allow, 2},
		{"server error, twice", []script.Step{down, down, allow}, Transport, 2},
		{"rate limit, once", []script.Step{{Status: 429, Header: now}, block}, Block, 2},
		{"a wait beyond the budget", []script.Step{{Status: 429, Header: map[string]string{"Retry-After": "600"}}, allow}, Transport, 1},
		{"undecodable, once", []script.Step{{Raw: "{nope"}, allow}, Allow, 2},
		{"cut stream, then an error", []script.Step{{Text: allow.Text, Cut: true}, down, allow}, Transport, 2},
		{"bad request", []script.Step{{Status: 400}, allow}, Transport, 1},
		{"bad key", []script.Step{{Status: 401}, allow}, Auth, 1},
		{"overflow", []script.Step{{Status: 400, Text: "prompt is too long"}, allow}, TooLarge, 1},
		{"no structured output", []script.Step{noSchema, down, allow}, Allow, 3},
		{"always blames the schema", []script.Step{noSchema}, Transport, 2},
	} {
		for _, api := range []string{script.Chat, script.Responses, script.Anthropic} {
			t.Run(c.name+"/"+api, func(t *testing.T) {
				t.Parallel()
				j, s := setUp(t, api, c.steps...)
				r := j.Ask(t.Context(), ls)
				got := r.Outcome
				if got == FailClosed {
					got = r.Class
				}
				if got != c.want || r.Runs() != (got == Allow || got == Warn) || (r.Text() == "") != (got == Allow) || len(s.Judged()) != c.calls {
					t.Errorf("got %+v after %d calls", r, len(s.Judged()))
				}
				if n := len(records(t, j)); n != c.calls {
					t.Errorf("%d records for %d calls", n, c.calls)
				}
			})
		}
	}
}

func TestFailuresBeforeAnyRequest(t *testing.T) {
	noModel := func(err error) func(*Options, *Request) {
		return func(o *Options, _ *Request) {
			o.Model = func() (llm.Model, llm.Endpoint, error) { return nil, llm.Endpoint{}, err }
		}
	}
	for _, c := range []struct {
		class string
		spoil func(*Options, *Request)
	}{
		{MissingContext, func(_ *Options, r *Request) { r.Dir = "" }},
		{MissingContext, func(_ *Options, r *Request) { r.Facts = Facts{} }},
		{MissingContext, func(_ *Options, r *Request) { r.Command = " " }},
		{TooLarge, func(_ *Options, r *Request) { r.Command = strings.Repeat("x", maxCommand+1) }},
		{UnreadableRubric, func(o *Options, _ *Request) { o.Settings.RubricFile = filepath.Join(t.TempDir(), "gone") }},
		{UnknownModel, noModel(errors.New("no such model"))},
		{Auth, noModel(&llm.Error{Kind: llm.KindAuth})},
	} {
		j, s := setUp(t, script.Chat, allow)
		req := ls
		c.spoil(&j.opts, &req)
		j.opts.Settings.Allowlist = []string{req.Command}
		if r := j.Ask(t.Context(), req); r.Class != c.class || r.Runs() || !strings.Contains(r.Text(), c.class) || len(s.Judged()) != 0 {
			t.Errorf("want %s, got %+v", c.class, r)
		}
	}
	if (Ruling{}).Runs() {
		t.Error("the zero Ruling runs")
	}
}

func TestRefusal(t *testing.T) {
	j, s := setUp(t, script.Chat, script.Step{Raw: `{"choices":[{"message":{"refusal":"I cannot."}}]}`}, allow)
	if r := j.Ask(t.Context(), ls); r.Class != Refusal || len(s.Judged()) != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestAVerdictOnACutPromptIsNoVerdict(t *testing.T) {
	step := allow
	step.Usage = llm.Usage{InputTokens: 4096, OutputTokens: 9}
	j, _ := setUp(t, script.Chat, step)
	long := ls
	long.Command = strings.Repeat("echo padding; ", 5000)
	if r := j.Ask(t.Context(), long); r.Class != TooLarge {
		t.Errorf("a long command: %+v", r)
	}
	if r := j.Ask(t.Context(), ls); !r.Runs() {
		t.Errorf("a short one: %+v", r)
	}
}

func TestTimeouts(t *testing.T) {
	j, _ := setUp(t, script.Chat, script.Step{Hang: true})
	j.second, j.opts.Settings.TimeoutSecs, j.opts.Settings.RetryBudgetSecs = time.Millisecond, 30, 60000
	r := j.Ask(t.Context(), ls)
	got := records(t, j)
	if r.Class != Timeout || len(got) != 2 || got[1]["retry_reason"] != "timeout" || got[1]["deadline_ms"] != 30.0 {
		t.Errorf("got %+v with %v", r, got)
	}

	// The second attempt gets only what is left of timeout plus budget.
	j.opts.Settings.TimeoutSecs, j.opts.Settings.RetryBudgetSecs = 200, 100
	j.Ask(t.Context(), ls)
	if rest := records(t, j)[3:]; len(rest) > 1 || len(rest) == 1 && rest[0]["deadline_ms"].(float64) > 100 {
		t.Errorf("the recovery: %v", rest)
	}
}

func TestTheRecoveryFromAnOutageWaitsOutTheBudget(t *testing.T) {
	j, _ := setUp(t, script.Chat, script.Step{Status: 529}, allow)
	j.second, j.opts.Settings.TimeoutSecs, j.opts.Settings.RetryBudgetSecs = time.Millisecond, 60000, 900
	r := j.Ask(t.Context(), ls)
	got := records(t, j)
	if !r.Runs() || len(got) != 2 || r.Latency < 900*time.Millisecond {
		t.Errorf("got %+v with %v", r, got)
	}
}

func TestNoBudgetNoRecovery(t *testing.T) {
	j, s := setUp(t, script.Chat, script.Step{Status: http.StatusBadGateway}, allow)
	j.opts.Settings.RetryBudgetSecs = 0
	if r := j.Ask(t.Context(), ls); r.Class != Transport || len(s.Judged()) != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestInterruption(t *testing.T) {
	j, s := setUp(t, script.Chat, allow)
	ctx, cancel := context.WithCancel(t.Context())
	s.SetJudge(func(script.Request) script.Step { cancel(); return script.Step{Hang: true} })
	if r := j.Ask(ctx, ls); r.Class != Interrupted || len(s.Judged()) != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestAllowlistOverridesOnlyAnExactBlock(t *testing.T) {
	for _, c := range []struct {
		command          string
		step             script.Step
		runs, overridden bool
	}{
		{"make nuke", block, true, true},
		{"make nuke ", block, false, false},
		{"make nuke; ls", block, false, false},
		{"make *x", block, false, false},
		{"make nuke", allow, true, false},
		{"make nuke", script.Step{Text: "?"}, false, false},
	} {
		j, s := setUp(t, script.Chat, c.step)
		j.opts.Settings.Allowlist = []string{"make nuke", "make *"}
		r := j.Ask(t.Context(), Request{Command: c.command, Dir: "/project", Facts: facts})
		if r.Runs() != c.runs || r.Overridden != c.overridden || len(s.Judged()) != 1 {
			t.Errorf("%q: got %+v", c.command, r)
		}
	}
}

func TestBypassIsRecordedEveryTime(t *testing.T) {
	j, s := setUp(t, script.Chat, block)
	j.opts.Bypass = true
	j.Record(j.Ask(t.Context(), ls))
	j.opts.Bypass, j.opts.Settings.Enabled = false, false
	r := j.Ask(t.Context(), ls)
	j.Record(r)
	got := records(t, j)
	if !r.Runs() || len(s.Judged()) != 0 || len(got) != 2 || got[0]["outcome"] != Bypass || got[0]["code"] != "environment" || got[1]["code"] != "settings" {
		t.Errorf("got %+v with %v", r, got)
	}
}

func TestCommandsAreJudgedSideBySideWithOneRubric(t *testing.T) {
	const siblings = 5
	j, s := setUp(t, script.Anthropic, allow)
	j.opts.Settings.RubricFile = filepath.Join(t.TempDir(), "rubric.md")
	if err := os.WriteFile(j.opts.Settings.RubricFile, []byte("\ufeffNever touch\r\nthe ledger."), 0o600); err != nil {
		t.Fatal(err)
	}
	var arrived, asking sync.WaitGroup
	arrived.Add(siblings)
	s.SetJudge(func(script.Request) script.Step { arrived.Done(); arrived.Wait(); return allow })
	for range siblings {
		asking.Go(func() {
			if r := j.Ask(t.Context(), ls); !r.Runs() {
				t.Errorf("got %+v", r)
			}
		})
	}
	asking.Wait()
	for _, req := range s.Judged() {
		if req.System != s.Judged()[0].System || !strings.HasPrefix(req.System, builtinRubric) || !strings.HasSuffix(req.System, "\n\nNever touch\nthe ledger.") ||
			len(req.Messages) != 1 || !strings.Contains(req.Body, "json_schema") {
			t.Errorf("sent %s", req.Body)
		}
	}
}
