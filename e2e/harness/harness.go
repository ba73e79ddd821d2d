package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"belay/internal/llm/script"
	"belay/internal/testenv"
)

const binaryVar = "BELAY_TEST_BINARY"

// Main builds belay once, runs the tests and exits.
func Main(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "belay-bin")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	// The binary gets a directory of its own, since that directory joins PATH.
	binary := filepath.Join(dir, "belay")
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "belay/cmd/belay")
	if built := os.Getenv(binaryVar); built != "" {
		cmd = exec.Command("cp", built, binary)
	}
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	if err := errors.Join(os.Chmod(dir, 0o755), os.Setenv(binaryVar, binary)); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// Binary returns the path of the binary under test.
func Binary() string { return os.Getenv(binaryVar) }

// An Env is one user on a machine of their own, with one repository.
type Env struct {
	Layout
	// Dir is where commands run: at first, Repo.
	Dir string
	// Vars is the whole environment of commands.
	Vars  []string
	Model *script.Server

	t     testing.TB
	basic bool
}

// New returns an Env with an empty repository and a model with no steps. When
// the test ends, it fails if the model's script was not followed.
func New(t testing.TB) *Env {
	t.Helper()
	testenv.Need(t, "git")
	e := &Env{t: t, Model: &script.Server{}, Layout: layoutIn(testenv.Dir(t))}
	e.check(e.Model.Start())
	t.Cleanup(func() {
		e.Model.Close()
		if err := finish(e.Model); err != nil && !t.Skipped() {
			t.Error(err)
		}
	})
	e.Dir, e.Vars = e.Repo, e.environ(e.Model.URL())
	e.check(e.create())
	e.Settings("")
	return e
}

func (e *Env) check(err error) {
	e.t.Helper()
	testenv.Must(e.t, err)
}

// Setenv sets a variable for later commands.
func (e *Env) Setenv(name, value string) {
	e.Unsetenv(name)
	e.Vars = append(e.Vars, name+"="+value)
}

// Unsetenv removes a variable for later commands.
func (e *Env) Unsetenv(name string) {
	e.Vars = slices.DeleteFunc(e.Vars, func(v string) bool { return strings.HasPrefix(v, name+"=") })
}

// Getenv returns a variable as commands see it.
func (e *Env) Getenv(name string) string {
	for _, v := range slices.Backward(e.Vars) {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
}

// Settings replaces the user's settings, after expanding {{NAME}}. Unless text
// has its own [[models]], the scripted model is added as the last table, named
// "main" and speaking the API in the variable MODEL_API (chat_completions).
func (e *Env) Settings(text string) {
	e.t.Helper()
	if e.basic && strings.Contains(text, "[sandbox]\n") {
		text = strings.Replace(text, "[sandbox]\n", "[sandbox]\ntier = \"basic\"\n", 1)
	} else if e.basic {
		text = "sandbox.tier = \"basic\"\n" + text
	}
	e.check(e.writeSettings(text, e.Getenv))
}

// Play replaces the model's script, which the package comment describes.
func (e *Env) Play(lines ...string) {
	e.t.Helper()
	e.check(load(e.Model, expand(strings.Join(lines, "\n"), e.Getenv)))
}

// Write writes files, named relative to Dir.
func (e *Env) Write(files map[string]string) {
	e.t.Helper()
	testenv.Write(e.t, e.Dir, files)
}

// Commit writes files and commits everything.
func (e *Env) Commit(files map[string]string) {
	e.t.Helper()
	e.Write(files)
	e.Git("add", "-A")
	e.Git("commit", "-q", "--allow-empty", "-m", "Add files")
}

// Git runs git in Dir, with the settings in Home, and returns its output.
func (e *Env) Git(args ...string) string {
	e.t.Helper()
	return testenv.GitAs(e.t, e.Home, e.Dir, args...)
}

// Path resolves a name relative to Dir.
func (e *Env) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(e.Dir, name)
}

// Read returns the text of a file.
func (e *Env) Read(name string) string {
	e.t.Helper()
	data, err := os.ReadFile(e.Path(name))
	e.check(err)
	return string(data)
}

// Exists reports whether there is a file, a directory or a link of that name.
func (e *Env) Exists(name string) bool {
	_, err := os.Lstat(e.Path(name))
	return err == nil
}

// Sent returns all the text that the model and the judge have been sent.
func (e *Env) Sent() string { return allText(append(e.Model.Requests(), e.Model.Judged()...)) }

// Stored returns the content of every file in the data directory.
func (e *Env) Stored() string {
	e.t.Helper()
	var all strings.Builder
	e.check(filepath.WalkDir(e.Data, func(path string, d os.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			all.WriteString(e.Read(path))
		}
		return err
	}))
	return all.String()
}

// NeedFull skips the test (in CI, fails it) without the full sandbox tier.
func (e *Env) NeedFull() {
	e.t.Helper()
	if why := notFull(e.Run("doctor", "--json").Stdout); why != "" {
		testenv.Skip(e.t, why)
	}
}

// InBothTiers runs test under the default settings, and on Linux again with every
// Settings asking for the basic tier.
func InBothTiers(t *testing.T, test func(t *testing.T, newEnv func(*testing.T) *Env)) {
	t.Run("full", func(t *testing.T) {
		New(t).NeedFull()
		test(t, func(t *testing.T) *Env { return New(t) })
	})
	if runtime.GOOS != "linux" {
		return
	}
	t.Run("basic", func(t *testing.T) {
		test(t, func(t *testing.T) *Env {
			e := New(t)
			e.basic = true
			e.Settings("")
			return e
		})
	})
}

// Basic reports whether InBothTiers has chosen the basic tier.
func (e *Env) Basic() bool { return e.basic }

func notFull(doctor string) string {
	var report struct{ Sandbox struct{ Tier string } }
	if err := json.Unmarshal([]byte(doctor), &report); err != nil || report.Sandbox.Tier != "full" {
		return fmt.Sprintf("the sandbox tier is %q, not full", report.Sandbox.Tier)
	}
	return ""
}
