package manual_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

type files = map[string]string

// madeUpKey stands for any provider's key or token.
const madeUpKey = "made-up-5Hq8Zr2Lw7Tb4Nv9"

// A reader follows one page in ~/stats, a repository of their own. Examples are used
// as they stand, but for addresses, which become those of the test's own servers.
type reader struct {
	*harness.Env
	t        *testing.T
	examples []*example
	// earlier holds the commands that have changed the shell's own state.
	earlier string
}

func newReader(t *testing.T, examples []*example) *reader {
	r := &reader{Env: harness.New(t), t: t, examples: examples}
	r.Dir, r.Data = filepath.Join(r.Home, "stats"), filepath.Join(r.Home, ".local/share/belay")
	testenv.Must(r.t, os.Rename(r.Repo, r.Dir))
	r.Setenv("BELAY_DATA_DIR", r.Data)
	r.Setenv("PATH", filepath.Join(r.Work, "bin")+":"+r.Getenv("PATH"))
	r.Setenv("TERM", "xterm-256color")

	// A request for any other host comes here, and goes no further.
	proxy := r.serve(func(w http.ResponseWriter, req *http.Request) {
		t.Errorf("an example tried to reach %s", req.Host)
		w.WriteHeader(http.StatusForbidden)
	})
	for name, value := range map[string]string{"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost"} {
		r.Setenv(name, value)
		r.Setenv(strings.ToUpper(name), value)
	}
	return r
}

func (r *reader) require(ok bool, what string) {
	r.t.Helper()
	if !ok {
		r.t.Errorf("it is not so that %s", what)
	}
}

func (r *reader) serve(handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	r.t.Cleanup(server.Close)
	return server.URL
}

// take uses up the page's first example of that kind that holds text.
func (r *reader) take(command bool, text string) string {
	r.t.Helper()
	for _, x := range r.examples {
		if !x.used && !excused(x.text) && x.command == command && strings.Contains(x.text, text) {
			x.used = true
			return x.text
		}
	}
	r.t.Fatalf("the page has no further example with %q", text)
	return ""
}

// block returns the block that holds text, with each old string replaced by the new one after it.
func (r *reader) block(text string, oldNew ...string) string {
	r.t.Helper()
	return r.replace(r.take(false, text), oldNew...)
}

func (r *reader) replace(text string, oldNew ...string) string {
	r.t.Helper()
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			r.t.Fatalf("there is no %q to replace in:\n%s", oldNew[i], text)
		}
	}
	return strings.NewReplacer(oldNew...).Replace(text)
}

// run runs the page's next command that holds text, with replacements as for block.
func (r *reader) run(text string, oldNew ...string) harness.Result {
	r.t.Helper()
	return r.Start(r.bash(r.replace(r.take(true, text), oldNew...))).Wait()
}

// keep runs a command, such as export or cd, whose effect later ones need.
func (r *reader) keep(text string) {
	r.t.Helper()
	r.earlier += r.take(true, text) + "\n"
}

func (r *reader) bash(command string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), "bash", "-euo", "pipefail", "-c", r.earlier+command)
	cmd.Dir, cmd.Env = r.Dir, r.Vars
	return cmd
}

// terminal starts a command on a terminal that is 80 columns wide.
func (r *reader) terminal(command string) *harness.Terminal {
	return harness.OnTerminal(r.t, r.bash("exec "+command), 80, 50)
}

// unsteady matches what differs from run to run: the version, times and token counts.
var unsteady = regexp.MustCompile(`(?m)^belay \S+ ·|in [\d.]+s$| · (\d+m)?\d+s\b|context \d+%|[↑↓][\d.]+k?`)

// shows waits until the terminal holds a page's capture.
func shows(tm *harness.Terminal, capture string) {
	want := unsteady.ReplaceAllString(strings.TrimSpace(capture), "")
	tm.Until("this capture:\n"+capture, func() bool { return strings.Contains(unsteady.ReplaceAllString(tm.Text(), ""), want) })
}

// settings makes text the user's settings, which must load with no warning.
func (r *reader) settings(text string) {
	r.t.Helper()
	r.Settings(text)
	if res := r.Run("config", "show").Want(0); res.Stderr != "" {
		r.t.Errorf("%s\n%s", text, res.Stderr)
	}
}

// turn plays the model's lines through one headless turn.
func (r *reader) turn(lines ...string) harness.Result {
	r.t.Helper()
	r.Play(lines...)
	return r.Run("run", "go").Want(0)
}

// standIn puts on PATH a program of the user's, which only says how it was called.
func (r *reader) standIn(name string) {
	testenv.Write(r.t, r.Work, files{"bin/" + name: "#!/bin/sh\necho \"ran " + name + " $*\"\n"})
}

// last returns the model's latest request.
func (r *reader) last() script.Request {
	requests := r.Model.Requests()
	return requests[len(requests)-1]
}

// call returns the line of a model's script that calls tool with pairs of names and values.
func call(tool string, pairs ...string) string {
	args := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i]] = pairs[i+1]
	}
	text, _ := json.Marshal(args) // strings always encode
	return "call " + tool + " " + string(text)
}
