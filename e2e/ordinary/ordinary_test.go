// Package ordinary checks that everyday development works under the default sandbox, with the real toolchains
// and no settings. Dependencies are made by the tests and served from loopback.
package ordinary

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

type files = map[string]string

// A project is a committed repository whose commands run through `belay exec`.
type project struct {
	*harness.Env
	t    *testing.T
	full bool
}

func newProject(t *testing.T, committed files) *project {
	e := harness.New(t)
	e.NeedFull()
	return projectIn(t, e, committed)
}

func projectIn(t *testing.T, e *harness.Env, committed files) *project {
	e.Write(files{"README": "hello\n"})
	e.Commit(committed)
	return &project{Env: e, t: t, full: !e.Basic()}
}

// inBothTiers runs a test under the default settings, and again in the fallback tier.
func inBothTiers(t *testing.T, committed files, test func(*project)) {
	harness.InBothTiers(t, func(t *testing.T, newEnv func(*testing.T) *harness.Env) {
		test(projectIn(t, newEnv(t), committed))
	})
}

func (p *project) try(script string) harness.Result {
	p.t.Helper()
	return p.Run("exec", "--", "bash", "-euo", "pipefail", "-c", script)
}

// sh requires that a script succeeds, prints the texts, and gives the sandbox nothing to complain of.
func (p *project) sh(script string, texts ...string) harness.Result {
	p.t.Helper()
	res := p.try(script).Want(0, texts...)
	if strings.Contains(res.Stderr, "sandbox: ") {
		p.t.Errorf("the sandbox interfered:\n%s", res)
	}
	return res
}

// host runs a script outside belay.
func (p *project) host(script string) harness.Result {
	p.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = p.Dir, p.Vars
	return p.Start(cmd).Wait()
}

// need skips the test (in CI, fails it) unless the script works outside the sandbox.
func (p *project) need(script string) {
	p.t.Helper()
	if res := p.host(script); res.Code != 0 {
		testenv.Skip(p.t, "`"+script+"` fails on this machine: "+res.Stderr)
	}
}

// status requires that git sees exactly these changes afterwards, so nothing of belay's.
func (p *project) status(want ...string) {
	p.t.Helper()
	if got := p.Git("status", "--porcelain"); strings.TrimSpace(got) != strings.TrimSpace(strings.Join(want, "\n")) {
		p.t.Errorf("git status:\n%s\nwant %q", got, want)
	}
}

// serve stands in for a package registry. {{URL}} in a text file becomes its address.
func serve(t *testing.T, content files) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := content[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "{{URL}}", "http://"+r.Host))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func zipOf(t *testing.T, content files) string {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for name, text := range content {
		w, err := z.Create(name)
		must(t, err)
		_, err = io.WriteString(w, text)
		must(t, err)
	}
	must(t, z.Close())
	return b.String()
}

func tarballOf(t *testing.T, content files) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	w := tar.NewWriter(z)
	for name, text := range content {
		must(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		_, err := io.WriteString(w, text)
		must(t, err)
	}
	must(t, w.Close())
	must(t, z.Close())
	return b.String()
}

func TestAFileToolCannotTakeThePlaceOfTheCertificates(t *testing.T) {
	p := newProject(t, nil)
	p.Play(`call Write {"file_path":"/tmp/.belay-roots","content":"x"}`, "reject Refused", `bash sh -c 'grep -c BEGIN "$NODE_EXTRA_CA_CERTS" >/dev/null && echo trusted$((1+1))'`, "expect trusted2")
	p.Run("run", "go").Want(0)
}
