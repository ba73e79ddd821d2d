package policy

import (
	"os"
	"slices"
	"strings"
	"testing"

	"belay/internal/testenv"
)

func (m *machine) with(p *Policy, path string, write bool) *Policy {
	m.Helper()
	a, err := p.Resolve(Access{Path: path, Write: write})
	m.must(err)
	return p.Allowing(append(p.Allowed(), a))
}

func TestAnAccessAddsOneGrant(t *testing.T) {
	m := newMachine(t, "home/lib/a.txt", "home/docs/a.txt")
	before := m.policy()
	after := m.with(m.with(before, "../lib", true), "~/docs", false)
	m.want(before, "outside home/lib/a.txt home/docs/a.txt")
	m.want(after, "rw home/lib/a.txt home/ws/a.txt", "r home/docs/a.txt", "outside home/notes.txt", "secret home/lib/.env")
	for _, g := range after.Grants() {
		if want := g.Path == m.top+"/home/lib" || g.Path == m.top+"/home/docs"; want != (g.Origin == FromUser) {
			t.Errorf("%s has the origin %d", g.Path, g.Origin)
		}
	}
}

func TestAnAccessTakesAwayWhatASettingWould(t *testing.T) {
	m := newMachine(t, "home/ws/.git/HEAD", "home/hooks/pre-commit")
	testenv.Write(t, m.Home, map[string]string{".gitconfig": "[core]\nhooksPath = ~/hooks\n"})
	gained := m.policy().Allowing([]Access{{Path: m.Home, Write: true}})
	m.Writable = []string{"~"}
	set := m.policy()
	if !slices.Equal(gained.Controls(), set.Controls()) || !slices.Equal(gained.Hidden(), set.Hidden()) {
		t.Errorf("control files %q and hidden paths %q, want %q and %q", gained.Controls(), gained.Hidden(), set.Controls(), set.Hidden())
	}
	m.want(gained, "rw home/notes.txt", "secret home/.ssh/work", "own home/.local/share/belay/log")
	for _, name := range []string{"hooks/pre-commit", ".gitconfig", ".mcp.json"} {
		if !gained.IsControl(m.Home + "/" + name) {
			t.Errorf("%s is no control file", name)
		}
	}
}

func TestResolveRefuses(t *testing.T) {
	m := newMachine(t, "home/docs/a.txt")
	m.link("home/ws/planted", "home/docs")
	p := m.policy()
	for path, want := range map[string]string{"planted": "a link", "~": "all of the user's files", ".mcp.json": "control file", m.DataDir: "belay's own", m.ConfigDir: "belay's own"} {
		if _, err := p.Resolve(Access{Path: path, Write: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
	if _, err := p.ReadOnly().Resolve(Access{Path: "~/docs", Write: true}); err == nil {
		t.Error("the read-only policy gained a writable grant")
	}
}

func TestAnAccessDoesNotResolveOlderGrantsAgain(t *testing.T) {
	m := newMachine(t, "home/ws/vendor/a.txt", "home/docs/a.txt", "home/lib/a.txt")
	m.AddDirs = []string{"vendor"}
	p := m.policy()
	m.must(os.RemoveAll(m.Dir + "/vendor"))
	m.link("home/ws/vendor", "home/docs")
	m.want(m.with(p, "~/lib", false), "r home/lib/a.txt", "outside home/docs/a.txt")
}
