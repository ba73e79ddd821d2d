package providers

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

func TestTheDayAndTheModeTravelInMessages(t *testing.T) {
	e := harness.New(t)
	e.Model.Play(script.Step{Reject: "[belay]", Text: "One."})
	e.Run("run", "one").Want(0)

	// Move the stored conversation to another day.
	logs, _ := filepath.Glob(filepath.Join(e.Getenv("BELAY_DATA_DIR"), "sessions", "*.jsonl"))
	if len(logs) != 1 {
		t.Fatalf("stored sessions: %q", logs)
	}
	log, err := os.ReadFile(logs[0])
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(logs[0], regexp.MustCompile(`"time":"[^"]+"`).ReplaceAll(log, []byte(`"time":"2020-02-15T12:00:00Z"`)), 0o600))

	e.Model.Play(
		script.Step{Expect: "[belay] Today is " + time.Now().Format("2006"), Reject: "This is plan mode", Text: "Two."},
		script.Step{Expect: "This is plan mode", Text: "Three."},
		script.Step{Reject: "[belay]", Text: "Four."},
		script.Step{Expect: "Plan mode is off", Text: "Five."})
	for _, mode := range []string{"build", "plan", "plan", "build"} {
		e.Run("run", "--continue", "--mode", mode, "more").Want(0)
	}
	requests := e.Model.Requests()
	resumed := requests[len(requests)-4:]
	for _, r := range resumed {
		if r.System != resumed[0].System || !strings.Contains(r.System, "2020-02-1") {
			t.Errorf("the system prompt changed:\n%s", r.System)
		}
	}
}

func TestPlanModeOutlivesACompaction(t *testing.T) {
	e := harness.New(t)
	long := script.Step{Text: strings.Repeat("many words ", 3000), Calls: []script.Call{{Name: "Glob", Args: `{"pattern":"*"}`}}}
	e.Model.Play(long, script.Step{Calls: long.Calls}, script.Step{Status: 400, Text: "prompt is too long"}, script.Step{Text: "Notes."}, script.Step{Text: "Done."})
	e.Run("run", "--mode", "plan", "go").Want(0)
	requests := e.Model.Requests()
	if text := requests[len(requests)-1].Text(); !strings.Contains(text, "Notes.") || strings.Count(text, "This is plan mode") != 1 {
		t.Error(text)
	}
}
