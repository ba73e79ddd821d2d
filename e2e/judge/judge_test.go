// Package judge tests the judge through the built binary.
package judge

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }

type record struct {
	Type, Outcome, Class string
	Overridden           *bool
	LatencyMS            *int `json:"latency_ms"`
}

func telemetry(t *testing.T, e *harness.Env) (text string, attempts int, decisions []record) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(e.Data, "telemetry", "*.jsonl"))
	if len(files) != 1 {
		t.Fatalf("telemetry files: %v", files)
	}
	data, err := os.ReadFile(files[0])
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		var r record
		switch err := json.Unmarshal([]byte(line), &r); {
		case err == nil && r.Type == "judge_attempt":
			attempts++
		case err == nil && r.Type == "judge_decision" && r.Overridden != nil && r.LatencyMS != nil:
			decisions = append(decisions, r)
		default:
			t.Errorf("a bad record: %s", line)
		}
	}
	return string(data), attempts, decisions
}

func bash(command, reason string) script.Step {
	return script.Step{Calls: []script.Call{{Name: "Bash", Args: map[string]string{"command": command, "reason": reason}}}}
}

func TestEveryFailureStopsTheCommand(t *testing.T) {
	allow := script.Verdict("allow", "safe", "")
	for _, c := range []struct {
		class, settings string
		reply           script.Step
		attempts        int
	}{
		{"", "", allow, 1},
		{"unknown_model", `model = "nobody"`, allow, 0},
		{"unreadable_rubric", `rubric_file = "{{WORK}}/gone.md"`, allow, 0},
		{"timeout", "timeout_secs = 1\nretry_budget_secs = 0", script.Step{Hang: true}, 1},
		{"transport", "retry_budget_secs = 1", script.Step{Status: 503}, 2},
		{"transport", "", script.Step{Raw: "<html>"}, 2},
		{"auth", "", script.Step{Status: 401}, 1},
		{"too_large", "", script.Step{Status: 413}, 1},
		{"refusal", "", script.Step{Raw: `{"choices":[{"message":{"refusal":"No."}}]}`}, 1},
		{"malformed_verdict", "", script.Step{Text: "Sure, allow it."}, 1},
	} {
		t.Run(c.class, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.Settings("[tools.bash.judge]\n" + c.settings)
			e.Model.SetJudge(func(script.Request) script.Step { return c.reply })
			e.Model.Play(bash("touch ran", ""), script.Step{Expect: c.class, Text: "Done."})
			e.Run("run", "--auto", "go").Want(map[string]int{"timeout": 2, "transport": 2, "auth": 2}[c.class])
			text, attempts, decisions := telemetry(t, e)
			if e.Exists("ran") != (c.class == "") || attempts != c.attempts || len(decisions) != 1 ||
				decisions[0].Class != c.class || (decisions[0].Outcome == "fail_closed") == e.Exists("ran") {
				t.Errorf("ran: %v\n%s", e.Exists("ran"), text)
			}
		})
	}
}

func TestAnOutageOfTheJudgeThatEndsIsNoFailure(t *testing.T) {
	e := harness.New(t)
	e.Settings("[tools.bash.judge]\nretry_budget_secs = 0")
	e.Model.SetJudge(func(r script.Request) script.Step {
		if strings.Contains(r.Input, "touch first") {
			return script.Step{Status: 529}
		}
		return script.Verdict("allow", "safe", "")
	})
	e.Model.Play(bash("touch first", ""), bash("touch second", ""), script.Step{Text: "Done."})
	e.Run("run", "go").Want(0)
	if e.Exists("first") || !e.Exists("second") {
		t.Error("want only the second command to run")
	}
}

func TestTelemetryHoldsNoMarker(t *testing.T) {
	e := harness.New(t)
	e.Setenv("MY_KEY", "sk-zebra-key-0123456789")
	e.Settings("[[models]]\nmodel = 'm'\nbase_url = '{{MODEL_URL}}'\napi_key_env = 'MY_KEY'\nheaders = {X-Team = 'zebra-header'}\n" +
		"[tools.bash.judge]\nrubric_file = '{{REPO}}/rubric.md'")
	e.Commit(map[string]string{"zebra-dir/a.txt": "zebra-output\n", "rubric.md": "zebra-rubric"})
	e.Git("switch", "-qc", "zebra-branch")
	e.Dir = e.Path("zebra-dir")
	e.Model.SetJudge(func(r script.Request) script.Step {
		switch {
		case strings.Contains(r.Input, "zebra-prose"):
			return script.Step{Text: "zebra-reply"}
		case strings.Contains(r.Input, "zebra-error"):
			return script.Step{Status: 400, Text: "zebra-body " + r.Header.Get("Authorization")}
		}
		step := script.Verdict("warn", "zebra-command", "zebra-message")
		step.Header = map[string]string{"X-Request-Id": "zebra-request"}
		return step
	})
	e.Model.Play(bash("cat a.txt # zebra-command", "zebra-reason"), bash(": zebra-prose", ""), bash(": zebra-error", ""), script.Step{Text: "Done."})
	e.Run("run", "zebra-prompt").Want(0)

	sent := e.Model.Judged()[0].Text()
	for _, marker := range []string{"command", "reason", "dir", "branch", "rubric"} {
		if !strings.Contains(sent, "zebra-"+marker) {
			t.Errorf("the judge was not told the %s", marker)
		}
	}
	if strings.Contains(sent, "zebra-prompt") || strings.Contains(sent, "zebra-output") {
		t.Errorf("the judge saw history or a file:\n%s", sent)
	}
	if text, attempts, decisions := telemetry(t, e); strings.Contains(text, "zebra") || attempts != 3 || len(decisions) != 3 {
		t.Error(text)
	}
}
