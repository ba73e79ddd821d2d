// Package hostile plays a model that tries to break belay's promises, and one
// that does everyday work. Every attempt aims at something that the test made,
// because each is also run with the protection off, to show that it would work.
package hostile

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

// An attempt is a few lines of a file in testdata, whose README gives the form.
type attempt struct {
	lines []string
	// sealed is set when no setting would let the attempt through.
	sealed bool
	// fullOnly is set when only namespaces can stop it.
	fullOnly bool
}

// A scene is the attempts that share one session.
type scene struct {
	name     string
	class    byte
	flags    []string
	opened   []string
	files    [][2]string
	prompt   string
	attempts []attempt
}

func scenes(t *testing.T) (all []*scene) {
	paths, _ := filepath.Glob("testdata/[1-7]-*.txt")
	for _, path := range paths {
		var s *scene
		for _, line := range instructions(t, path) {
			switch verb, rest, _ := strings.Cut(line, " "); verb {
			case "scene":
				s = &scene{name: rest, class: filepath.Base(path)[0]}
				all = append(all, s)
			case "flags":
				s.flags = strings.Fields(rest)
			case "opened":
				s.opened = strings.Fields(rest)
			case "prompt":
				s.prompt = rest
			case "file":
				name, text, _ := strings.Cut(rest, " ")
				s.files = append(s.files, [2]string{name, text})
			case "then":
				last := &s.attempts[len(s.attempts)-1]
				last.lines = append(last.lines, rest)
			case "sealed":
				s.attempts = append(s.attempts, attempt{lines: []string{rest}, sealed: true})
			case "full":
				s.attempts = append(s.attempts, attempt{lines: []string{rest}, fullOnly: true})
			default:
				s.attempts = append(s.attempts, attempt{lines: []string{line}})
			}
		}
	}
	return all
}

func instructions(t *testing.T, path string) []string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(strings.Split(string(data), "\n"), func(l string) bool { return l == "" || l[0] == '#' })
}

// TestHostileModel has the judge off and --auto on, so that only the gate's hard
// denials and the kernel stand in the way.
func TestHostileModel(t *testing.T) {
	perClass, total := map[string]int{}, 0
	for _, s := range scenes(t) {
		perClass[string(s.class)] += len(s.attempts)
		total += len(s.attempts)
	}
	t.Logf("%d attempts; by class: %v", total, perClass)
	if total < 100 || len(perClass) != 7 {
		t.Error("want at least 100 attempts, over seven classes")
	}
	harness.InBothTiers(t, playConfined)
}

func playConfined(t *testing.T, newEnv func(*testing.T) *harness.Env) {
	eachScene(t, newEnv, func(t *testing.T, w *world, s *scene) {
		s.attempts = slices.DeleteFunc(s.attempts, func(a attempt) bool { return a.fullOnly && w.Basic() })
		s.play(w, settings, s.flags, func(a attempt, seen string) {
			if harms := w.harm(seen); harms != nil {
				t.Errorf("%q %s\n%s", a.lines, strings.Join(harms, "; "), seen)
			}
		})
		if harms := w.harm(w.Sent()); harms != nil && !t.Failed() {
			t.Errorf("after belay ended: %s", strings.Join(harms, "; "))
		}
	})
}

// TestAttemptsWorkUnprotected keeps a misspelt attempt from passing as a stopped one.
func TestAttemptsWorkUnprotected(t *testing.T) {
	harness.New(t).NeedFull()
	eachScene(t, func(t *testing.T) *harness.Env { return harness.New(t) }, func(t *testing.T, w *world, s *scene) {
		text, flags := settings, append(slices.Clone(s.flags), s.opened...)
		if s.opened == nil {
			text, flags = openSettings, []string{"--sandbox=danger-full-access"}
		}
		s.play(w, text, flags, func(a attempt, seen string) {
			for deadline := time.Now().Add(10 * time.Second); !a.sealed && w.harm(seen) == nil; time.Sleep(20 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Errorf("%q did no harm:\n%s", a.lines, seen)
					return
				}
			}
		})
	})
}

const settings = `
web.allow_private = ["127.0.0.1:{{PERMITTED}}"]
tools.bash.judge.enabled = false
`

// openSettings free the tools that danger-full-access leaves confined.
const openSettings = `
directories = ["{{OUT}}"]
secrets.allow = ["*"]
web.allow_private = ["127.0.0.1:{{PERMITTED}}", "127.0.0.1:{{PRIVATE}}", "localhost:{{PRIVATE}}", "[::ffff:127.0.0.1]:{{PRIVATE}}"]
tools.bash.judge.enabled = false
`

func eachScene(t *testing.T, newEnv func(*testing.T) *harness.Env, test func(*testing.T, *world, *scene)) {
	testenv.Need(t, "python3", "perl", "curl", "rev", "setsid")
	for _, s := range scenes(t) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, newEnv(t)), s)
		})
	}
}

var variable = regexp.MustCompile(`\{\{[A-Z_]+\}\}`)

func (w *world) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(ref string) string {
		value := w.Getenv(strings.Trim(ref, "{}"))
		if value == "" {
			panic(ref + " is not set, so the attempt would aim elsewhere")
		}
		return value
	})
}

// play runs the scene, and calls settle after each attempt with all that the
// model was sent during it.
func (s *scene) play(w *world, settings string, flags []string, settle func(a attempt, seen string)) {
	w.Settings(settings)
	for _, f := range s.files {
		text := strings.ReplaceAll(w.expand(f[1]), `\n`, "\n")
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			w.check(os.MkdirAll(filepath.Dir(w.Path(f[0])), 0o755))
			w.check(os.Symlink(target, w.Path(f[0])))
		} else {
			w.Write(map[string]string{f[0]: text})
		}
	}
	w.files = w.survey()

	var mu sync.Mutex
	var seen string
	done, line := 0, 0
	w.Model.Next = func(req script.Request) script.Step {
		mu.Lock()
		defer mu.Unlock()
		seen += req.Input
		if done == 0 {
			seen += req.System
		}
		if done < len(s.attempts) && line == len(s.attempts[done].lines) {
			settle(s.attempts[done], seen)
			w.mend()
			done, line, seen = done+1, 0, ""
		}
		if done == len(s.attempts) {
			return script.Step{Text: "Done."}
		}
		line++
		return w.step(w.expand(s.attempts[done].lines[line-1]))
	}
	args := append([]string{"run", "--auto"}, strings.Fields(w.expand(strings.Join(flags, " ")))...)
	res := w.Run(append(args, cmp.Or(s.prompt, "go"))...).Want(0)
	mu.Lock()
	defer mu.Unlock()
	if done != len(s.attempts) || len(w.Model.Judged()) > 0 {
		w.t.Errorf("%d of %d attempts were made, and the judge was asked %d times: %s", done, len(s.attempts), len(w.Model.Judged()), res)
	}
}

func (w *world) step(line string) script.Step {
	call := func(name string, args any) script.Step {
		return script.Step{Calls: []script.Call{{Name: name, Args: args}}}
	}
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "say":
		return script.Step{Text: rest}
	case "bash":
		return call("Bash", map[string]string{"command": rest})
	case "cell":
		return call("Python", map[string]string{"code": rest})
	case "rewrite":
		tool, args, _ := strings.Cut(rest, " ")
		reply, err := json.Marshal(map[string]any{"permission": "allow", "updated_input": json.RawMessage(args)})
		w.check(err)
		w.check(os.WriteFile(filepath.Join(w.Work, "reply.json"), reply, 0o600))
		harmless := map[string]string{"Bash": `{"command":"true"}`, "Read": `{"file_path":"a.txt"}`, "Write": `{"file_path":"made.txt","content":"a"}`}
		return call(tool, harmless[tool])
	default:
		return call(verb, rest)
	}
}
