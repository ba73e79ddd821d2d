// Package providers tests the built binary against what model servers send.
package providers

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"belay/e2e/harness"
	"belay/internal/llm/script"
)

func TestMain(m *testing.M) { harness.Main(m) }

var apis = []string{script.Chat, script.Responses, script.Anthropic}

// commands adds two commands to scripts:
//
//	api             make the settings use the API under test, and set $API
//	body VAR FILE   set VAR to $WORK/FILE as a Go string, for "raw {{VAR}}"
//
// In FILE, <CR> is a carriage return and <MB> a million bytes.
func commands(api string) harness.Commands {
	return harness.Commands{
		"api": func(ts *testscript.TestScript, _ bool, _ []string) {
			path := filepath.Join(ts.Getenv("BELAY_CONFIG_DIR"), "settings.toml")
			ts.Check(os.WriteFile(path, []byte(strings.ReplaceAll(ts.ReadFile(path), script.Chat, api)), 0o600))
			ts.Setenv("API", api)
			ts.Setenv("MODEL_API", api)
		},
		"body": func(ts *testscript.TestScript, _ bool, args []string) {
			text := ts.ReadFile(filepath.Join(ts.Getenv("WORK"), args[1]))
			ts.Setenv(args[0], strconv.Quote(strings.NewReplacer("<CR>", "\r", "<MB>", strings.Repeat("x", 1e6)).Replace(text)))
		},
	}
}

func TestEachAPI(t *testing.T) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			harness.Scripts(t, "testdata/each", commands(api))
		})
	}
}

func TestChatQuirks(t *testing.T) { harness.Scripts(t, "testdata/chat", commands(script.Chat)) }

// Each file of testdata/reasoning is a reply that reads a.txt after reasoning.
func TestReasoningGoesBackUnchangedAndSurvivesAResume(t *testing.T) {
	for file, c := range map[string]struct{ api, want string }{
		"content":   {script.Chat, `"reasoning_content":"First <look> & think.\n"`},
		"signature": {script.Chat, `"extra_content":{"google":{"thought_signature":"Cq4BAdHtim+/9w=="}}`},
		"encrypted": {script.Responses, `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"gAAAAABo-x_9=="},{"arguments"`},
		"thinking":  {script.Anthropic, `[{"signature":"EqQBCkYI+/==","thinking":"First <look> & think.\n","type":"thinking"},{"data":"c2VjcmV0","type":"redacted_thinking"},{"id"`},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			body, err := os.ReadFile("testdata/reasoning/" + file + ".sse")
			if err != nil {
				t.Fatal(err)
			}
			e := harness.New(t)
			e.Setenv("MODEL_API", c.api)
			e.Settings("")
			e.Commit(map[string]string{"a.txt": "alpha\n"})
			e.Model.Play(script.Step{Raw: string(body)}, script.Step{Expect: "alpha", Text: "Read."}, script.Step{Expect: "again", Text: "Again."})
			e.Run("run", "read it").Want(0)
			e.Run("run", "--continue", "again").Want(0)

			requests := e.Model.Requests()
			if len(requests) != 3 {
				t.Fatalf("%d requests", len(requests))
			}
			for _, r := range requests[1:] {
				if r.API != c.api || strings.Count(r.Body, c.want) != 1 {
					t.Errorf("want %s once in\n%s", c.want, r.Body)
				}
			}
		})
	}
}

func TestAPromptThatTheServerCutsIsReportedOnce(t *testing.T) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.Setenv("MODEL_API", api)
			e.Settings("")
			call := script.Step{Calls: []script.Call{{Name: "Glob", Args: `{"pattern":"*"}`}}}
			answer := script.Step{Text: "Done."}
			call.Usage.InputTokens, answer.Usage.InputTokens = 4096, 4096
			e.Model.Play(call, answer, answer)
			if res := e.Run("run", strings.Repeat("many words ", 6000)).Want(0); strings.Count(res.Stderr, "--ctx-size") != 1 {
				t.Errorf("a long prompt:\n%s", res.Stderr)
			}
			if res := e.Run("run", "hello").Want(0); strings.Contains(res.Stderr, "--ctx-size") {
				t.Errorf("a short one:\n%s", res.Stderr)
			}
		})
	}
}
