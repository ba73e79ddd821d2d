package providers_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/llm/script"
)

// priced has an agent whose input costs a dollar a token, and a judge whose output does.
func priced(t *testing.T, judgePrice string) *harness.Env {
	t.Parallel()
	e := harness.New(t)
	e.Settings(`tools.bash.judge.model = "judge"
[[models]]
name = "main"
base_url = "{{MODEL_URL}}"
price = {input = 1e6, output = 0}
[[models]]
name = "judge"
base_url = "{{MODEL_URL}}"
` + judgePrice)
	return e
}

const judgePrice = "price = {input = 0, output = 1e6}"

func report(t *testing.T, e *harness.Env, code int, flags ...string) (r event.Report) {
	t.Helper()
	out := e.Run(append([]string{"run", "--output-format", "json", "go"}, flags...)...).Want(code).Stdout
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatal(err, out)
	}
	return r
}

func TestCostCoversJudgeAndSubagentsAndSurvivesAResume(t *testing.T) {
	e := priced(t, judgePrice)
	e.Play("bash touch a", `call Task {"agent": "explore", "prompt": "look"}`, "say Seen.", "say Done.", "say Again.")
	first, second := report(t, e, 0), report(t, e, 0, "--continue")
	want := float64(first.Usage.InputTokens + first.JudgeUsage.OutputTokens)
	if first.Turns != 4 || first.JudgeUsage.OutputTokens == 0 || math.Abs(*first.CostUSD-want) > 1e-6 {
		t.Errorf("cost %v, want %v: %+v", *first.CostUSD, want, first)
	}
	if *second.CostUSD != float64(second.Usage.InputTokens) || *second.SessionCostUSD != want+*second.CostUSD {
		t.Errorf("after a resume: turn %v, session %v", *second.CostUSD, *second.SessionCostUSD)
	}
}

func TestUnknownPrice(t *testing.T) {
	e := priced(t, "")
	if r := report(t, e, 3, "--max-cost", "5"); !strings.Contains(*r.Error, "price of judge") || !strings.Contains(*r.Error, "price = {") {
		t.Error(*r.Error)
	}
	e.Play("bash touch a", "say Done.", "say Again.")
	if r := report(t, e, 0); r.CostUSD != nil {
		t.Errorf("a part of the cost is given as the whole: %v", *r.CostUSD)
	}
	if r := report(t, e, 0, "--continue"); r.CostUSD == nil || r.SessionCostUSD != nil {
		t.Errorf("after a resume: %+v", r)
	}
}

func TestMaxCost(t *testing.T) {
	e := priced(t, judgePrice)
	read := script.Step{Calls: []script.Call{{Name: "Glob", Args: `{"pattern": "*"}`}}, Usage: llm.Usage{InputTokens: 3, OutputTokens: 1}}
	e.Model.Play(read, read, script.Step{Text: "Done.", Usage: read.Usage})
	if r := report(t, e, 1, "--max-cost", "5"); r.Outcome != event.LimitExceeded || *r.CostUSD != 6 || r.ToolCalls != 2 {
		t.Errorf("%+v", r)
	}
	e.Run("run", "--continue", "--max-cost", "$5", "go").Want(0, "Done.", "cost $3.00", "$9.00")
	for _, flag := range []string{"--max-cost=0", "--max-cost=", "--max-cost=NaN", "--max-time=30", "--max-time=-1s", "--effort=most"} {
		e.Run("run", flag, "go").Want(3, strings.Split(flag, "=")[0])
	}
}

func TestMaxTime(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Model.Next = func(script.Request) script.Step {
		return script.Step{Calls: []script.Call{{Name: "Bash", Args: `{"command": "sleep 100"}`}}}
	}
	if r := report(t, e, 1, "--max-time", "2s"); r.Outcome != event.LimitExceeded || !strings.Contains(*r.Error, "--max-time") {
		t.Errorf("%+v", r)
	}
	e.Play("say Done.")
	e.Run("run", "--continue", "--max-time", "1h", "go").Want(0, "Done.")
}

func TestKeyCommand(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Settings(`[[models]]
model = "m"
base_url = "{{MODEL_URL}}"
temperature = 0
api_key_command = "echo >> runs; echo made-up-token-number-$(grep -c '' runs)"`)
	e.Play("status 401 expired", "bash echo made-up-token-number-$((1+1)) shown", "expect shown", "reject number-2", "say Done.")
	e.Run("run", "go").Want(0)
	var keys string
	for _, r := range e.Model.Requests() {
		keys += strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer made-up-token-number-")
	}
	if _, err := os.Stat(filepath.Join(e.Config, "runs")); err != nil || keys != "122" || strings.Contains(e.Stored(), "token-number-2") {
		t.Errorf("keys %q, %v", keys, err)
	}
	if body := e.Model.Requests()[0].Body; !strings.Contains(body, `"temperature":0`) {
		t.Errorf("no temperature in %.200s", body)
	}

	for command, want := range map[string]string{"echo log in first >&2; exit 1": "log in first", "echo two words": "nothing else"} {
		e.Settings("[[models]]\nmodel = 'm'\nbase_url = '{{MODEL_URL}}'\napi_key_command = '" + command + "'")
		e.Run("run", "go").Want(2, "api_key_command", want)
	}
}

func TestMissingModelNamesLiveOnes(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/models" {
			fmt.Fprint(w, `{"data": [{"id": "new-1"}, {"id": "new-2"}]}`)
			return
		}
		http.Error(w, `{"error": {"message": "model 'old-1' not found", "type": "not_found_error"}}`, http.StatusNotFound)
	}))
	defer server.Close()
	e := harness.New(t)
	e.Settings("[[models]]\nmodel = 'old-1'\nbase_url = '" + server.URL + "/v1'")
	if res := e.Run("run", "go"); res.Code == 0 || !strings.Contains(res.Stderr, "include new-1, new-2") {
		t.Errorf("%+v", res)
	}
	e.Run("models").Want(0, "* old-1", "new-2")
}

func TestCompactionBetweenTurnsIsCharged(t *testing.T) {
	e := priced(t, judgePrice)
	e.Setenv("TERM", "xterm-256color")
	e.Model.Next = func(script.Request) script.Step {
		return script.Step{Text: strings.Repeat("a long answer ", 300), Usage: llm.Usage{InputTokens: 1, OutputTokens: 1}}
	}
	report(t, e, 0)
	report(t, e, 0, "--continue")
	tm := harness.OnTerminal(t, e.Command("--continue"), 120, 24)
	tm.Await("$2.00")
	tm.Send("/compact")
	tm.Await("Compacted", "$3.00")
	tm.Send("/status")
	tm.Await("Cost")
	tm.Quit()
	if r := report(t, e, 0, "--continue"); *r.CostUSD != 1 || *r.SessionCostUSD != 4 {
		t.Errorf("turn %v, session %v", *r.CostUSD, *r.SessionCostUSD)
	}
}
