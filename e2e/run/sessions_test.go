package run_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"belay/e2e/harness"
	"belay/internal/event"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

// turn runs one headless turn that must succeed.
func turn(e *harness.Env, args ...string) (r event.Report) {
	e.Run(append([]string{"run", "--output-format", "json"}, args...)...).Want(0).JSON(&r)
	return r
}

func lastRequest(e *harness.Env) script.Request {
	all := e.Model.Requests()
	return all[len(all)-1]
}

func logOf(e *harness.Env, id string) string { return filepath.Join(e.Data, "sessions", id+".jsonl") }

func TestContinueResumeAndFork(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Play("say one", "say two", "say three", "say four")
	first := turn(e, "alpha")
	if got := turn(e, "--continue", "beta"); got.SessionID != first.SessionID {
		t.Errorf("--continue gave session %s, want %s", got.SessionID, first.SessionID)
	}
	if fork := turn(e, "--fork", first.SessionID, "gamma"); fork.SessionID == first.SessionID {
		t.Error("--fork kept the session's id")
	}
	if text := lastRequest(e).Text(); !strings.Contains(text, "alpha") || !strings.Contains(text, "two") {
		t.Errorf("the fork lost its history:\n%s", text)
	}
	turn(e, "--resume", first.SessionID[:8], "delta")
	if text := lastRequest(e).Text(); !strings.Contains(text, "beta") || strings.Contains(text, "gamma") {
		t.Errorf("the original should hold its own history and not the fork's:\n%s", text)
	}
	if info, err := os.Stat(logOf(e, first.SessionID)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the log is not owner-only: %v, %v", info, err)
	}

	e.Run("sessions", "list").Want(0, first.SessionID, "alpha")
	e.Run("sessions", "show", first.SessionID).Want(0, "> beta", "four")
	e.Run("sessions", "delete", first.SessionID).Want(0)
	e.Run("sessions", "show", first.SessionID).Want(3, "no such session")
}

func TestNoSessionStoresNoConversation(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Play("bash touch a", "say zebra-answer")
	turn(e, "--no-session", "zebra-prompt")
	if strings.Contains(e.Stored(), "zebra") {
		t.Error("--no-session stored the conversation")
	}
	e.Run("run", "--continue", "more").Want(3, "no such session")
}

func TestDamagedLogsResume(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]string{
		"half a line": `{"type":"message","message":{"ro`,
		"NUL bytes":   strings.Repeat("\x00", 4096),
		"no result":   `{"type":"message","message":{"role":"assistant","calls":[{"id":"c9","name":"Bash","args":"{\"command\":\"touch again\"}"}]}}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.Play("say one", "say two", "say three")
			id := turn(e, "alpha").SessionID
			if err := os.WriteFile(logOf(e, id), []byte(e.Read(logOf(e, id))+damage), 0o600); err != nil {
				t.Fatal(err)
			}
			turn(e, "--continue", "beta")
			turn(e, "--continue", "gamma")
			text := lastRequest(e).Text()
			for _, want := range []string{"alpha", "beta", "two"} {
				if !strings.Contains(text, want) {
					t.Errorf("lost %q:\n%s", want, text)
				}
			}
			if name == "no result" && (e.Exists("again") || !strings.Contains(text, "interrupted")) {
				t.Errorf("the open call should be closed as interrupted, and not run:\n%s", text)
			}
		})
	}
}

func TestSignalsEndTheTurnCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.Play("bash touch begun; sleep 600", "and bash touch second", "expect interrupted", "say back")
			p := e.Start(e.Command("run", "--output-format", "json", "go"))
			testenv.Eventually(t, "the command to start", func() bool { return e.Exists("begun") })
			if err := p.Cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			p.Wait().Want(130, `"outcome":"interrupted"`)
			if e.Exists("second") {
				t.Error("a call ran after the interrupt")
			}
			turn(e, "--continue", "go on")
		})
	}
}

func TestResumedModelIsToldOfUndo(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Play("bash echo x >made.txt", "say made", "match undone.*made.txt", "say ok", "reject undone", "say ok")
	turn(e, "make it")
	e.Run("undo").Want(0)
	turn(e, "--continue", "and now?")
	turn(e, "--continue", "and again?")
}

func TestSecretsAreNeverSentOrStored(t *testing.T) {
	t.Parallel()
	const key, fromFile = "sk-made-up-4f9Qx7LmZ2pW8vRt", "dotenv-made-up-7Hq2Zx9Lp4Wm"
	e := harness.New(t)
	e.Setenv("OPENAI_API_KEY", key)
	e.Write(map[string]string{".env": "TOKEN=" + fromFile + "\n", "leak.txt": key + " " + fromFile + " plain-word\n"})
	e.Play("bash env; cat leak.txt", "expect plain-word", "say The key is "+key)
	res := e.Run("run", "--output-format", "stream-json", "my key is "+key).Want(0)
	for where, text := range map[string]string{
		"sent": e.Sent(), "printed": res.Stdout + res.Stderr, "stored": e.Run("sessions", "list", "--json").Stdout + sessionLogs(t, e),
	} {
		if strings.Contains(text, key) || strings.Contains(text, fromFile) {
			t.Errorf("a secret was %s", where)
		}
	}
}

func sessionLogs(t *testing.T, e *harness.Env) (text string) {
	paths, _ := filepath.Glob(logOf(e, "*"))
	if len(paths) == 0 {
		t.Fatal("no session was stored")
	}
	for _, path := range paths {
		text += e.Read(path)
	}
	return text
}

func TestCompactionKeepsWhatMatters(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Commit(map[string]string{"AGENTS.md": "standing-instruction\n"})
	const window = 12000
	e.Settings(fmt.Sprintf("[[models]]\nname = 'm'\nmodel = 'm'\nbase_url = '{{MODEL_URL}}'\ncontext_window = %d\n", window))
	steps, summaries := 0, 0
	e.Model.Next = func(req script.Request) script.Step {
		if len(req.Body)/4 > window {
			t.Errorf("a request of %d bytes is over the window", len(req.Body))
		}
		if len(req.Tools) == 0 {
			summaries++
			return script.Step{Text: "the-summary"}
		}
		switch steps++; {
		case steps == 1:
			return script.Step{Calls: []script.Call{{Name: "Todo", Args: `{"items":["the-open-task"]}`}}}
		case steps < 30:
			return script.Step{
				Text:  strings.Repeat("thinking aloud ", 80),
				Calls: []script.Call{{Name: "Bash", Args: fmt.Sprintf(`{"command":"seq %d000 %[1]d999"}`, steps)}},
			}
		}
		return script.Step{Text: "done"}
	}
	id := turn(e, "the-request").SessionID
	turn(e, "--continue", "more")
	text := lastRequest(e).Text()
	for _, want := range []string{"standing-instruction", "the-request", "the-open-task", "the-summary"} {
		if !strings.Contains(text, want) {
			t.Errorf("compaction lost %q", want)
		}
	}
	if summaries == 0 || summaries > 5 {
		t.Errorf("%d summaries in 30 steps; dropping output should come first", summaries)
	}
	if !strings.Contains(e.Read(logOf(e, id)), `2500\n2501`) {
		t.Error("the stored log lost old output")
	}
}

func TestOverflowCompactsOnce(t *testing.T) {
	t.Parallel()
	const overflow = "status 400 This model's maximum context length is 8192 tokens."
	e := harness.New(t)
	e.Play("bash seq 3000", "bash true", overflow, "say fits")
	if r := turn(e, "the-request"); r.Result != "fits" {
		t.Errorf("result %q", r.Result)
	}
	if text := lastRequest(e).Text(); strings.Contains(text, "\n1500\n") || !strings.Contains(text, "the-request") {
		t.Errorf("want the old output dropped and the request kept:\n%s", text)
	}
	e.Play(overflow, overflow)
	e.Run("run", "hello").Want(1, "even after compaction")
}
