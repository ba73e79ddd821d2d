package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay/internal/config"
	"belay/internal/host"
)

func command(script string) host.Command {
	return host.Command{Argv: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Timeout: time.Minute, Limit: 1000}
}

func TestRun(t *testing.T) {
	c := command("head -c 2; echo err >&2; exit 7")
	c.Stdin = make([]byte, 1<<20) // mostly unread
	res, err := host.Run(t.Context(), c)
	if err != nil || len(res.Stdout) != 2 || string(res.Stderr) != "err\n" || res.Exit != 7 {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestBounds(t *testing.T) {
	slow := command("sleep 600")
	slow.Timeout = 50 * time.Millisecond
	for want, c := range map[string]host.Command{
		"timed out": slow, "limit of 1000": command("yes"), "more than the limit": command("yes >&2"),
		"could not start": {Argv: []string{filepath.Join(t.TempDir(), "missing")}, Timeout: time.Minute},
	} {
		if res, err := host.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) || len(res.Stdout) > 1000 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if _, err := host.Run(ctx, command("sleep 600")); !errors.Is(err, context.Canceled) {
		t.Errorf("interrupted: got %v", err)
	}
}

func TestAnEndBeforeTheStartKeepsItsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("out of time")
	cancel(cause)
	if _, err := host.Run(ctx, command("true")); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestNothingOutlivesTheRun(t *testing.T) {
	res, err := host.Run(t.Context(), command("sleep 600 & echo $!"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(res.Stdout)))
	if err != nil || pid == 0 {
		t.Fatalf("got %+v, %v", res, err)
	}
	for deadline := time.Now().Add(30 * time.Second); syscall.Kill(pid, 0) == nil; time.Sleep(10 * time.Millisecond) {
		if stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); strings.Contains(string(stat), ") Z") {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("the child still runs")
		}
	}
}

func TestEnv(t *testing.T) {
	root, home, out, link := t.TempDir(), t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "link")
	venv, poetry := root+"/.venv/bin", home+"/.cache/pypoetry/virtualenvs/x/bin"
	if err := errors.Join(os.Symlink(root, link), os.MkdirAll(venv, 0o755), os.MkdirAll(poetry, 0o755)); err != nil {
		t.Fatal(err)
	}
	cfg := &config.Config{Paths: config.Paths{Dir: root, Root: root, Home: home, DataDir: home + "/data", ConfigDir: home + "/config", Env: []string{
		"OPENAI_API_KEY=k", "POETRY_CACHE_DIR=" + home + "/.cache/pypoetry",
		"PATH=" + strings.Join([]string{".", "", venv, poetry, link, out, "/usr/bin"}, ":"),
	}}}
	cfg.Sandbox.Writable = []string{out}
	got := &config.Config{Paths: config.Paths{Env: host.Env(cfg)}}
	if got.Getenv("PATH") != "/usr/bin" || got.Getenv("CLAUDE_PROJECT_DIR") != root || slices.Contains(got.Env, "OPENAI_API_KEY=k") {
		t.Errorf("got %q", got.Env)
	}
}

func TestClip(t *testing.T) {
	got := host.Clip([]byte("first\n"+strings.Repeat("middle\n", 1000)+"last\xff\n"), 100)
	if !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "last\uFFFD") || !strings.Contains(got, "left out]\nmiddle\n") || len(got) > 150 {
		t.Errorf("got %q", got)
	}
}
