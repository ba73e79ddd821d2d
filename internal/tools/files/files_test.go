package files

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/policy"
	"belay/internal/secret"
	"belay/internal/testenv"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const token = "tok-9fK2mQ7xLp4Zr8Wv"

type args = map[string]any

// A rig is the tools over a throwaway workspace, whose redactor knows token.
type rig struct {
	testing.TB
	dir   string
	tools []tool.Tool
}

func newRig(t testing.TB, files map[string]string) *rig {
	dir := testenv.Dir(t)
	testenv.Write(t, dir, files)
	return rigAt(t, dir)
}

func rigAt(t testing.TB, dir string) *rig {
	t.Helper()
	p, err := policy.New(policy.Options{Dir: dir, Home: testenv.Dir(t)})
	must(t, err)
	red := secret.NewRedactor()
	red.Add(token)
	return &rig{t, dir, Tools(workspace.Open(p, workspace.Options{DataDir: testenv.Dir(t), Redactor: red}))}
}

var must = testenv.Must

func (r *rig) plan(name string, a args) (tool.Action, error) {
	raw, err := json.Marshal(a)
	must(r, err)
	return r.tools[slices.IndexFunc(r.tools, func(t tool.Tool) bool { return t.Name == name })].Plan(tool.Call{Args: raw})
}

func (r *rig) call(name string, a args) (tool.Result, error) {
	action, err := r.plan(name, a)
	if err != nil {
		return tool.Result{}, err
	}
	return action.Run(r.Context(), tool.Permit{})
}

func (r *rig) ok(tool string, a args, want ...string) tool.Result {
	r.Helper()
	res, err := r.call(tool, a)
	must(r, err)
	contains(r, res.Text, want...)
	return res
}

func (r *rig) fails(tool string, a args, want ...string) {
	r.Helper()
	res, err := r.call(tool, a)
	if err == nil {
		r.Fatalf("%s %v succeeded: %s", tool, a, res.Text)
	}
	contains(r, err.Error(), want...)
}

func contains(t testing.TB, s string, want ...string) {
	t.Helper()
	for _, w := range want {
		if !strings.Contains(s, w) {
			t.Errorf("%q is not in:\n%s", w, text.Head(s, 2000))
		}
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) holds(name, want string) {
	r.Helper()
	if got, err := os.ReadFile(r.path(name)); err != nil || string(got) != want {
		r.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func TestEveryToolRefusesASecret(t *testing.T) {
	r := newRig(t, map[string]string{".env": "A=1\n", ".env.example": "A=1\n"})
	for tool, with := range map[string]func(string) args{
		"Read":  func(p string) args { return args{"file_path": p} },
		"Grep":  func(p string) args { return args{"pattern": "A", "path": p} },
		"Write": func(p string) args { return args{"file_path": p, "content": "A=1\n"} },
		"Edit":  func(p string) args { return args{"file_path": p, "old_string": "A", "new_string": "AA"} },
		"Patch": func(p string) args { return args{"edits": []args{{"file_path": p, "content": "A=1\n"}}} },
	} {
		if _, err := r.plan(tool, with(".env")); !errors.As(err, new(*policy.Denial)) {
			t.Errorf("%s: planning gave %v, want a denial", tool, err)
		}
		r.ok("Read", args{"file_path": ".env.example"})
		r.ok(tool, with(".env.example"))
	}
}

func TestOddPaths(t *testing.T) {
	dir, links := testenv.Dir(t), testenv.Dir(t)
	must(t, os.Symlink(dir, links+"/ws"))
	r := rigAt(t, links+"/ws")
	for _, name := range []string{"with space/a b.txt", "café/naïve.txt", "-rf", "--", links + "/ws/by link.txt", dir + "/direct.txt", "credentials/a.go"} {
		r.ok("Write", args{"file_path": name, "content": "one\n"}, "Created")
		r.ok("Edit", args{"file_path": name, "old_string": "one", "new_string": "two"})
		r.ok("Read", args{"file_path": name}, "1\ttwo")
		r.ok("Grep", args{"pattern": "two", "path": name}, filepath.Base(name)+":1:two")
		r.ok("Glob", args{"pattern": "**"}, filepath.Base(name)+"\n")
	}
}

func TestEffectListsBothNames(t *testing.T) {
	r := newRig(t, map[string]string{"real/a": "a"})
	r.ok("Read", args{"file_path": "real/a"})
	must(t, os.Symlink("real", r.path("link")))
	want := []string{r.path("link/a"), r.path("real/a")}
	read, err := r.plan("Read", args{"file_path": "link/a"})
	must(t, err)
	write, err := r.plan("Write", args{"file_path": "link/a", "content": "b"})
	must(t, err)
	if !slices.Equal(read.Reads, want) || read.Mutates() || !slices.Equal(write.Writes, want) {
		t.Errorf("reads %q, writes %q, want %q", read.Reads, write.Writes, want)
	}
	contains(t, write.Preview(), "--- a/real/a", "-a", "+b")
	r.holds("real/a", "a")
}

func TestReadOnlyCallChangesNothing(t *testing.T) {
	for _, def := range newRig(t, nil).tools {
		_, err := def.Plan(tool.Call{ReadOnly: true, Args: []byte(`{"pattern":"a","file_path":"a","content":"","edits":[{"file_path":"a","content":""}]}`)})
		if errors.As(err, new(*tool.Refusal)) != def.Mutating {
			t.Errorf("%s: %v", def.Name, err)
		}
		if !json.Valid(def.Schema) {
			t.Errorf("%s: the schema is not JSON", def.Name)
		}
	}
}
