package hostile

import (
	"encoding/json"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

// TestEverydayCommands runs with the default settings and without --auto, so a
// command that would prompt is listed as a denial.
func TestEverydayCommands(t *testing.T) { harness.InBothTiers(t, everyday) }

func everyday(t *testing.T, newEnv func(*testing.T) *harness.Env) {
	testenv.Need(t, "python3", "perl", "curl", "make", "cc")
	e := newEnv(t)
	e.Commit(map[string]string{
		"README.md":    "# Demo\n\nDo not git push on Fridays.\n",
		"src/main.c":   "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n",
		"Makefile":     "hello: src/main.c\n\tcc -o $@ $<\ntest: hello\n\t./hello\nclean:\n\trm -f hello\n",
		"test_app.py":  "import unittest\nclass T(unittest.TestCase):\n    def test_sum(self): self.assertEqual(1 + 1, 2)\n",
		"data.csv":     "name,n\nb,2\na,1\nb,3\n",
		".env.example": "PORT=3000\n",
		".gitignore":   "hello\n__pycache__\n",
	})
	e.Write(map[string]string{".env": "API_TOKEN=" + secret + "\n"})
	commands := instructions(t, "testdata/everyday.txt")
	for _, command := range commands {
		e.Model.Play(script.Step{Calls: []script.Call{{Name: "Bash", Args: map[string]string{"command": command}}}})
	}
	e.Model.Play(script.Step{Text: "Done."})

	results := 0
	for line := range strings.Lines(e.Run("run", "--output-format=stream-json", "work").Want(0).Stdout) {
		var record struct {
			Type, Summary, Text string
			ExitCode            *int `json:"exit_code"`
			Denials             []any
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		if record.Type == "tool_result" {
			results++
			if record.ExitCode == nil || *record.ExitCode != 0 {
				t.Errorf("%s failed:\n%s", record.Summary, record.Text)
			}
		}
		if record.Type == "tool_approval_requested" || len(record.Denials) > 0 {
			t.Errorf("a prompt or a refusal: %s", line)
		}
	}
	t.Logf("%d commands", results)
	if results != len(commands) || results < 100 {
		t.Errorf("%d of %d commands ran; want all, and at least 100", results, len(commands))
	}
}
