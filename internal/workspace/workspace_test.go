package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/policy"
	"belay/internal/testenv"
)

const privateKey = "-----BEGIN PRIVATE KEY-----\nbWFkZSB1cA==\n-----END PRIVATE KEY-----\n"

var must = testenv.Must

// openAt opens base/ws, beside a writable base/lib and a read-only base/docs.
func openAt(t testing.TB, base string) *Workspace {
	t.Helper()
	for _, dir := range []string{"ws", "lib", "docs", "home", "data", "temp/tmp"} {
		must(t, os.MkdirAll(filepath.Join(base, dir), 0o755))
	}
	p, err := policy.New(policy.Options{Dir: base + "/ws", Home: base + "/home", DataDir: base + "/data",
		Directories: []string{base + "/lib"}, AddDirs: []string{base + "/docs"}})
	must(t, err)
	return Open(p.WithTemp(base+"/temp", true), Options{DataDir: base + "/data"})
}

func newWorkspace(t testing.TB, files map[string]string) (w *Workspace, base string) {
	base = testenv.Dir(t)
	testenv.Write(t, base, files)
	return openAt(t, base), base
}

func change(w *Workspace, name, content string) (Change, error) {
	p, err := w.ForWrite(name)
	if err != nil {
		return Change{}, err
	}
	before, err := w.Load(p)
	return Change{Path: p, Before: before, Data: []byte(content)}, err
}

func write(w *Workspace, name, content string) error {
	c, err := change(w, name, content)
	if err != nil {
		return err
	}
	return w.Apply([]Change{c})
}

func kind(t *testing.T, err error) policy.Kind {
	t.Helper()
	if d, ok := errors.AsType[*policy.Denial](err); ok {
		return d.Kind
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	return ""
}

func TestEveryNameOfAPathGetsItsPolicy(t *testing.T) {
	base := testenv.Dir(t)
	testenv.Write(t, base, map[string]string{
		"ws/a": "a", "ws/sub/b": "b", "ws/.env": "s", "ws/.ENV.Local": "s", "ws/plain": "s", "ws/tls.pem": privateKey, "ws/keyfile": privateKey,
		"ws/cert.pem": "-----BEGIN CERTIFICATE-----\n", "ws/.npmrc": "_authToken=abc\n", "ws/sub/.npmrc": "fund=false\n", "ws/py/.env/x.py": "",
		"ws/.git/HEAD": "ref: refs/heads/main\n", "ws/.git/objects/x": "", "ws/.git/refs/x": "", "ws/.git/config": "[core]\n",
		"ws/sub/.git/config": "[remote \"o\"]\n\turl = https://u:madeup-password@example.com/r\n",
		"ws/bare/HEAD":       "", "ws/bare/objects/x": "", "lib/l": "l", "docs/d": "d", "out/o": "o", "data/log": "",
	})
	for link, to := range map[string]string{
		"in": "sub/b", "abs": base + "/ws/a", "to-lib": "../lib", "to-docs": "../docs/d", "to-out": "../out", "dangling": "../out/new",
		"to-env": ".env", "chain": "to-env", ".envrc": "plain", "by.key": "keyfile", "to-git": ".git", "deep": "sub/.git", "to-proc": "/proc/self",
	} {
		must(t, os.Symlink(to, base+"/ws/"+link))
	}
	must(t, os.Link(base+"/ws/.env", base+"/ws/hard"))
	w := openAt(t, base)
	secretFile, err := os.Stat(base + "/ws/.env")
	must(t, err)
	w.opts.IsSecretFile = func(info fs.FileInfo) bool { return os.SameFile(info, secretFile) }

	const outside, secret, control, readOnly = policy.KindOutside, policy.KindSecret, policy.KindControl, policy.KindReadOnly
	for _, c := range []struct {
		name        string
		read, write policy.Kind
	}{
		{"a", "", ""}, {"in", "", ""}, {"abs", "", ""}, {"sub/../a", "", ""}, {"to-lib/l", "", ""}, {"to-lib/new/file", "", ""},
		{"cert.pem", "", ""}, {"sub/.npmrc", "", ""}, {"py/.env/x.py", "", ""}, {"src/hooks/use.js", "", ""}, {"deep/../b", "", ""},
		{"to-docs", "", readOnly},
		{"../out/o", outside, outside}, {"to-out/o", outside, outside}, {"dangling", outside, outside}, {"missing/../../out/o", outside, outside},
		{"to-lib/../out/o", outside, outside}, {"~/x", outside, outside}, {"to-proc/environ", outside, outside},
		{"/proc/self/root" + base + "/ws/a", outside, outside}, {"../data/log", policy.KindOwn, policy.KindOwn},
		{".env", secret, secret}, {".ENV.Local", secret, secret}, {"to-env", secret, secret}, {"chain", secret, secret}, {".envrc", secret, secret},
		{"hard", secret, secret}, {"tls.pem", secret, secret}, {"by.key", secret, secret}, {".npmrc", secret, secret},
		{"sub/.git/config", secret, control}, {".git/config", "", control}, {".git/hooks/pre-commit", "", control}, {"to-git/hooks/x", "", control},
		{".GIT/Hooks/x", "", control}, {"deep/hooks/x", "", control}, {"bare/hooks/update", "", control}, {"new/.git", "", control},
		{".belay/settings.toml", "", control}, {".mcp.json", "", control},
	} {
		_, err := w.ReadFile(c.name, 1000)
		if got := kind(t, err); got != c.read {
			t.Errorf("reading %s: %v, want %q", c.name, err, c.read)
		}
		if err = write(w, c.name, "new"); kind(t, err) != c.write {
			t.Errorf("writing %s: %v, want %q", c.name, err, c.write)
		} else if got, _ := w.ReadFile(c.name, 1000); (string(got) == "new") != (c.write == "") {
			t.Errorf("%s now holds %q", c.name, got)
		}
	}
}

func TestPrivateTemp(t *testing.T) {
	w, base := newWorkspace(t, map[string]string{"ws/a": "a"})
	name := "/tmp/made-up-" + filepath.Base(base)
	must(t, os.Symlink(name+"/f", base+"/ws/link"))
	must(t, write(w, "link", "temp"))
	if got, err := os.ReadFile(base + "/temp" + name + "/f"); string(got) != "temp" {
		t.Errorf("the private /tmp holds %q, %v", got, err)
	}
	if _, err := os.Lstat(name); err == nil {
		t.Error("the write reached the host's /tmp")
	}
	// A link there is read as a command would read it.
	must(t, os.Symlink(base+"/ws/a", base+"/temp"+name+"/back"))
	if got, err := w.ReadFile(name+"/back", 10); string(got) != "a" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSwapAfterTheCheckFails(t *testing.T) {
	for link, to := range map[string]string{"dir": "../out", "dir/f": "../../out/f"} {
		w, base := newWorkspace(t, map[string]string{"ws/dir/f": "same", "out/f": "same"})
		c, err := change(w, "dir/f", "new")
		must(t, err)
		must(t, os.RemoveAll(base+"/ws/"+link))
		must(t, os.Symlink(to, base+"/ws/"+link))

		if _, err := w.OpenFile(c.Path); !errors.Is(err, ErrChanged) {
			t.Errorf("%s: opening gave %v", link, err)
		}
		if err := w.Apply([]Change{c}); !errors.Is(err, ErrChanged) {
			t.Errorf("%s: writing gave %v", link, err)
		}
		if got := tree(t, base+"/out"); got != "f 644 same\n" {
			t.Errorf("%s: outside is now %q", link, got)
		}
	}
}

func TestBadNames(t *testing.T) {
	w, base := newWorkspace(t, map[string]string{"ws/f": "12345"})
	must(t, os.Symlink("loop", base+"/ws/loop"))
	for name, want := range map[string]string{"": "empty", "a\x00b": "NUL", strings.Repeat("a/", 3000): "limit", "loop": "symbolic links", "f/x": "not a directory", "f": "too large"} {
		if _, err := w.ReadFile(name, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: %v, want %q", name, err, want)
		}
	}
}
