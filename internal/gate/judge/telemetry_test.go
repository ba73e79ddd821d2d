package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"belay/internal/llm/script"
	"belay/internal/safefile"
)

func records(t *testing.T, j *Judge) (all []map[string]any) {
	t.Helper()
	_, err := safefile.ReadJournal(j.opts.Telemetry, func(line []byte) error {
		all = append(all, nil)
		return json.Unmarshal(line, &all[len(all)-1])
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return all
}

func TestTelemetryDescribesEachAttempt(t *testing.T) {
	j, _ := setUp(t, script.Chat, script.Step{Status: 429, Header: map[string]string{"Retry-After": "0.02", "X-Request-Id": "abc"}}, block)
	j.opts.Settings.Allowlist = []string{"ls"}
	j.Record(j.Ask(t.Context(), ls))
	got := records(t, j)
	if len(got) != 3 {
		t.Fatalf("got %v", got)
	}
	for i, want := range []map[string]any{
		{"type": "judge_attempt", "ordinal": 1.0, "status": 429.0, "termination": "rate_limit", "request_id_digest": "ba7816bf8f01cfea", "deadline_ms": 60000.0},
		{"type": "judge_attempt", "ordinal": 2.0, "status": 200.0, "termination": "end", "retry_reason": "rate_limit", "backoff_ms": 20.0, "model": "m", "id": got[0]["id"]},
		{"type": "judge_decision", "outcome": "block", "code": "remote_destructive", "overridden": true, "attempts": 2.0, "id": got[0]["id"]},
	} {
		for name, value := range want {
			if got[i][name] != value {
				t.Errorf("record %d: %s is %v, want %v", i, name, got[i][name], value)
			}
		}
	}
	if phases := got[1]["phases_ms"].(map[string]any); len(phases) != 4 {
		t.Errorf("phases: %v", phases)
	}
}

func TestTelemetryKeepsTheFieldsOfVersion1(t *testing.T) {
	j, _ := setUp(t, script.Chat, allow)
	j.Record(j.Ask(t.Context(), ls))
	got, old := records(t, j), records(t, New(Options{Telemetry: "testdata/telemetry-v1.jsonl"}))
	if len(got) != 2 || len(old) != 2 {
		t.Fatalf("got %v and %v", got, old)
	}
	for i := range old {
		for name, value := range old[i] {
			if fmt.Sprintf("%T", got[i][name]) != fmt.Sprintf("%T", value) {
				t.Errorf("%s was %v and is now %v", name, value, got[i][name])
			}
		}
	}
}

func TestTelemetryHoldsNoContent(t *testing.T) {
	j, _ := setUp(t, script.Chat,
		script.Verdict("block", "marker_command", "MARKER message"),
		script.Verdict("warn", "MARKER-code", ""),
		script.Step{Text: "MARKER prose", Reasoning: "MARKER thought", Header: map[string]string{"X-Request-Id": "MARKER-id"}},
		script.Step{Status: 400, Text: "MARKER error " + key},
		script.Verdict("warn", "house_rule", ""),
	)
	for range 5 {
		j.Record(j.Ask(t.Context(), Request{Command: "echo marker_command", Dir: "/MARKER", Reason: "MARKER reason",
			Facts: Facts{Repo: true, Branch: "MARKER", Sandbox: "read-only"}}))
	}
	data, _ := os.ReadFile(j.opts.Telemetry)
	text := strings.ToLower(string(data))
	if strings.Contains(text, "marker") || strings.Contains(text, "sk-made") || strings.Contains(text, "127.0.0.1") || !strings.Contains(text, "house_rule") {
		t.Error(text)
	}
	if info, err := os.Stat(j.opts.Telemetry); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestBrokenTelemetryIsReportedOnceAndStopsNothing(t *testing.T) {
	j, _ := setUp(t, script.Chat, allow)
	notices := 0
	j.log.path, j.log.notify = t.TempDir(), func(string) { notices++ }
	r := j.Ask(t.Context(), ls)
	if j.Record(r); !r.Runs() || notices != 1 {
		t.Errorf("got %+v with %d notices", r, notices)
	}
}
