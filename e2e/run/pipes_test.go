package run_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"belay/e2e/harness"
)

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
}

func TestASlowCommandInAPipelineIsAwaited(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a pipeline is recognised through /proc")
	}
	t.Parallel()
	e := harness.New(t)
	e.Play("expect late words", "say ok")
	source, feed := pipe(t)
	stdin, toBelay := pipe(t)
	stderr, fromBelay := pipe(t)
	slow, cmd := exec.Command("cat"), e.Command("run", "explain")
	slow.Stdin, slow.Stdout, cmd.Stdin, cmd.Stderr = source, toBelay, stdin, fromBelay
	start(t, slow)
	start(t, cmd)
	toBelay.Close()
	fromBelay.Close()
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "waiting for the command") {
		t.Fatalf("stderr begins %q", line)
	}
	_, _ = feed.WriteString("late words")
	feed.Close()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestAPipeThatTheCallerLeftOpenIsNotAwaited(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Play("say ok")
	cmd := e.Command("run", "explain")
	cmd.Stdin, _ = pipe(t)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "is left out") {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestAReaderThatLeavesInterruptsTheTurn(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Play("hang")
	cmd := e.Command("run", "--output-format", "stream-json", "go")
	r, w := pipe(t)
	r.Close()
	cmd.Stdout = w
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 130 {
		t.Fatalf("belay ended with %v, want 130", err)
	}
}

func TestJSONOutputIsValidAndSafeToPrint(t *testing.T) {
	t.Parallel()
	const value = "\u009b2J\u202e\U000e0067"
	e := harness.New(t)
	e.Commit(map[string]string{"schema.json": `{"type":"object"}`})
	for _, format := range []string{"text", "json"} {
		e.Play(`say {"result":"` + value + `"}`)
		out := e.Run("run", "--output-schema", "schema.json", "--output-format", format, "go").Want(0).Stdout
		var got struct{ Result string }
		if err := json.Unmarshal([]byte(out), &got); err != nil || !strings.Contains(got.Result, value) || strings.ContainsAny(out, "\u009b\u202e\U000e0067") {
			t.Errorf("%s: %q: %v", format, out, err)
		}
	}
}
