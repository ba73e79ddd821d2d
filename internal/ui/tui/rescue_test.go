package tui

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"belay/internal/config"
	"belay/internal/session"
)

const panicVariable = "TUI_TEST_PANIC"

func TestMain(m *testing.M) {
	if where := os.Getenv(panicVariable); where != "" {
		fmt.Println(runAndPanic(where))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func runAndPanic(where string) error {
	var opening atomic.Bool
	return Run(context.Background(), Options{
		In: os.Stdin, Out: os.Stdout,
		Session: session.Options{Config: &config.Config{Paths: config.Paths{DataDir: "."}}},
		Open: func(ctx context.Context, _ session.Options) (*session.Session, error) {
			switch opening.Store(true); where {
			case "worker":
				panic("on purpose")
			case "goroutine":
				go func() { panic("on purpose") }()
			}
			<-ctx.Done()
			return nil, ctx.Err()
		},
		Banner: func() string {
			if where == "frame" && opening.Load() {
				panic("on purpose")
			}
			return ""
		},
	})
}

func TestTheTerminalIsRestoredAfterAPanic(t *testing.T) {
	for _, where := range []string{"frame", "worker", "goroutine"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			outer, inner, err := pty.Open()
			if err != nil {
				t.Fatal(err)
			}
			defer outer.Close()
			before, _ := term.GetState(int(outer.Fd()))
			self, _ := os.Executable()
			cmd := exec.Command(self)
			cmd.Dir, cmd.Env = t.TempDir(), []string{panicVariable + "=" + where}
			cmd.Stdin, cmd.Stdout, cmd.Stderr = inner, inner, inner
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			inner.Close()
			output, _ := io.ReadAll(outer) // ends when belay and its rescuer have
			if cmd.Wait() == nil || !strings.Contains(string(output), "on purpose") {
				t.Errorf("the panic was not reported: %q", output)
			}
			if after, _ := term.GetState(int(outer.Fd())); *after != *before {
				t.Errorf("the terminal is still raw: %q", output)
			}
		})
	}
}
