package contained

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

// A terminal is a user at an interactive shell, outside the sandbox.
type terminal struct {
	t      *testing.T
	keys   *os.File
	mu     sync.Mutex
	screen string
	read   int // how much of screen was expected already
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.screen += string(p)
	return len(p), nil
}

func login(t *testing.T, tier string) *terminal {
	e := harness.New(t)
	if tier == "full" {
		e.NeedFull()
	}
	e.Settings("[sandbox]\ntier = \"" + tier + "\"\n")
	cmd := exec.Command("bash", "--norc", "-i")
	cmd.Dir, cmd.Env = e.Dir, append(e.Vars, "PS1=outer> ", "TERM=dumb", "B="+harness.Binary())
	keys, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		keys.Close()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	term := &terminal{t: t, keys: keys}
	go func() { _, _ = io.Copy(term, keys) }()
	term.press("", "outer> ")
	return term
}

// press types keys, and waits for each text in turn.
func (term *terminal) press(keys string, texts ...string) {
	term.t.Helper()
	if _, err := io.WriteString(term.keys, keys); err != nil {
		term.t.Fatal(err)
	}
	for _, text := range texts {
		var screen string
		if !testenv.Poll(func() bool {
			term.mu.Lock()
			defer term.mu.Unlock()
			screen = term.screen
			return strings.Contains(screen[term.read:], text)
		}) {
			term.t.Fatalf("%q did not appear:\n%s", text, screen)
		}
		term.read += strings.Index(screen[term.read:], text) + len(text)
	}
}

const ctrlC, ctrlD, ctrlZ = "\x03", "\x04", "\x1a"

func TestTerminal(t *testing.T) {
	for name, session := range map[string]func(*terminal){
		"interactive shell": func(term *terminal) {
			term.press("$B exec -- env PS1='inner% ' bash --norc -i\n", "-i", "inner% ")
			term.press("tty && stty size\n", "24 200", "inner% ")
			term.press("sh -c 'echo $((6*7)); exec cat'\n", "42")
			term.press(ctrlZ, "Stopped", "inner% ")
			term.press("fg\n", "exec cat")
			term.press("again\n", "again", "again")
			term.press(ctrlC, "inner% ")
			term.press("exit 5\n", "outer> ")
			term.press("echo status $?\n", "status 5")
			if strings.Contains(term.screen[:term.read], "job control") {
				term.t.Errorf("the shell complained:\n%s", term.screen[:term.read])
			}
		},
		"suspend and resume": func(term *terminal) {
			term.press("$B exec -- sh -c 'echo $((6*7)); exec tr a-z A-Z'\n", "42")
			term.press(ctrlZ, "Stopped", "outer> ")
			term.press("fg\n", "exec tr")
			term.press("back\n"+ctrlD, "BACK", "outer> ")
		},
		"interrupt": func(term *terminal) {
			term.press("$B exec -- sh -c 'echo $((6*7)); exec sleep 1000'; echo status $?\n", "42")
			term.press(ctrlC, "status 130")
		},
		"reads the terminal in a pipeline": func(term *terminal) {
			term.press("$B exec -- sh -c 'echo $((6*7)); exec tr a-z A-Z' | cat\n", "42")
			term.press("piped\n"+ctrlD, "PIPED", "outer> ")
		},
		"leaves the terminal to a pager": func(term *terminal) {
			term.press("$B exec -- sh -c 'echo $((6*7)); exec yes' | { head -1; head -1 /dev/tty | tr a-z A-Z; }\n", "42")
			term.press("pager\n", "PAGER", "outer> ")
		},
		"a script gets the terminal back": func(term *terminal) {
			term.press(`sh -c '$B exec -- true; echo $((6*7)); head -1 | tr a-z A-Z'`+"\n", "42")
			term.press("after\n", "AFTER", "outer> ")
		},
	} {
		for _, tier := range []string{"full", "basic"} {
			t.Run(name+", "+tier, func(t *testing.T) {
				t.Parallel()
				session(login(t, tier))
			})
		}
	}
}
