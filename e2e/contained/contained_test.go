// Package contained tests the sandbox through the built binary.
package contained

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

func TestMain(m *testing.M)    { harness.Main(m) }
func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }

func await(t *testing.T, e *harness.Env, name string) {
	t.Helper()
	testenv.Eventually(t, name, func() bool { return e.Exists(name) })
}

func TestSignalsPassThrough(t *testing.T) {
	for name, sig := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP} {
		t.Run(name, func(t *testing.T) {
			// A child inherits an ignored signal, as under nohup, but not a handled one.
			if signal.Ignored(sig) {
				signal.Notify(make(chan os.Signal, 1), sig)
			}
			e := harness.New(t)
			p := e.Start(e.Command("exec", "--", "bash", "-c", "trap 'exit 42' "+name+"; touch ready; while :; do sleep 0.05; done"))
			await(t, e, "ready")
			if err := p.Cmd.Process.Signal(sig); err != nil {
				t.Fatal(err)
			}
			p.Wait().Want(42)
			e.Run("undo").Want(0)
			if e.Exists("ready") {
				t.Error("the interrupted turn was not undone")
			}
		})
	}
}

func TestLease(t *testing.T) {
	e := harness.New(t)
	p := e.Start(e.Command("exec", "--", "bash", "-c", "touch ready; until [ -e go ]; do sleep 0.05; done"))
	await(t, e, "ready")
	e.Run("exec", "--", "touch", "second").Want(125, strconv.Itoa(p.Cmd.Process.Pid))
	e.Run("exec", "--sandbox", "read-only", "--", "true").Want(0)
	e.Run("exec", "--no-checkpoint", "--", "touch", "go").Want(0)
	p.Wait().Want(0)
	if e.Exists("second") {
		t.Error("a command ran without the lease")
	}
}

func TestNothingOutlivesAKilledBelay(t *testing.T) {
	e := harness.New(t)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	cmd := e.Command("exec", "--", "bash", "-c", "sleep 1000 & touch ready; sleep 1000")
	cmd.Stdout = w
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	w.Close()
	await(t, e, "ready")
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()
	_ = r.SetReadDeadline(time.Now().Add(testenv.Patience))
	if _, err := io.Copy(io.Discard, r); err != nil {
		t.Fatalf("a process still holds the output: %v", err)
	}
}

// shell runs script in the user's own shell, with belay as $0.
func shell(e *harness.Env, script string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", script, harness.Binary())
	cmd.Dir, cmd.Env = e.Dir, e.Vars
	return cmd
}

func TestRedirections(t *testing.T) {
	e := harness.New(t)
	e.Start(shell(e, `"$0" exec -- sh -c 'echo 1; echo 2 >&2; echo 3' > ../log 2>&1; tr -d '\n' < ../log`)).Wait().Want(0, "123")
	e.Start(shell(e, `"$0" exec -- sh -c 'echo named > /dev/stdout' > ../log; cat ../log`)).Wait().Want(0, "named")
	e.Start(shell(e, `"$0" exec -- yes 2>&1 | head -1; echo "status ${PIPESTATUS[0]}"`)).Wait().Want(0, "status 141")

	// A file that was handed over for reading cannot be opened again for writing.
	res := e.Start(shell(e, `"$0" exec -- sh -c 'cat /dev/stdin && echo changed > /dev/stdin' < ../log; cat ../log`)).Wait()
	if strings.Count(res.Stdout, "named") != 2 {
		t.Errorf("got %s", res)
	}
}
