package tether

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"belay/internal/testenv"
)

// TestMain lets the test binary stand in for a belay that is then killed.
func TestMain(m *testing.M) {
	if script := os.Getenv("TETHER_SCRIPT"); script != "" {
		cmd := exec.Command("sh", "-c", script)
		cmd.Stdout = os.Stdout
		if _, err := Start(cmd); err != nil || cmd.Wait() != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func TestPassesThrough(t *testing.T) {
	var out strings.Builder
	cmd := exec.Command("sh", "-c", `cat; echo "$WORD $(pwd -P)"; exit 3`)
	cmd.Stdin, cmd.Stdout, cmd.Dir = strings.NewReader("in "), &out, testenv.Dir(t)
	cmd.Env = []string{"WORD=env", "PATH=" + os.Getenv("PATH")}
	stop, err := Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	_ = cmd.Wait()
	if want := "in env " + cmd.Dir + "\n"; out.String() != want || cmd.ProcessState.ExitCode() != 3 {
		t.Errorf("got %q and %v, want %q and status 3", out.String(), cmd.ProcessState, want)
	}
}

func TestMissingProgram(t *testing.T) {
	if _, err := Start(exec.Command("/no/such/program")); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "/no/such/program") {
		t.Errorf("a path: %v", err)
	}
	if _, err := Start(exec.Command("no-such-program")); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a name: %v", err)
	}
}

func TestTreeEnds(t *testing.T) {
	script := `(sh -c 'echo up; exec sleep 1000' &); read line`
	if runtime.GOOS == "linux" {
		script = strings.Replace(script, "(sh", "(setsid sh", 1)
	}
	for _, by := range []string{"stop", "context", "exit", "belay killed"} {
		t.Run(by, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			cmd := exec.CommandContext(ctx, "sh", "-c", script)
			if by == "belay killed" {
				cmd = exec.Command(os.Args[0])
				cmd.Env = append(os.Environ(), "TETHER_SCRIPT="+script+"; sleep 1000")
			}
			cmd.Stdout = w
			stdin, err := cmd.StdinPipe()
			if err != nil {
				t.Fatal(err)
			}
			stop := func() { _ = cmd.Process.Kill() }
			if by == "belay killed" {
				err = cmd.Start()
			} else {
				stop, err = Start(cmd)
			}
			if err != nil {
				t.Fatal(err)
			}
			defer stop()
			w.Close()
			_ = r.SetReadDeadline(time.Now().Add(testenv.Patience))
			if _, err := io.ReadFull(r, make([]byte, len("up\n"))); err != nil {
				t.Fatal(err)
			}

			switch by {
			case "context":
				cancel()
			case "exit":
				stdin.Close()
			default:
				stop()
			}
			if _, err := io.Copy(io.Discard, r); err != nil {
				t.Errorf("a process still holds the output: %v", err)
			}
			_ = cmd.Wait()
		})
	}
}
