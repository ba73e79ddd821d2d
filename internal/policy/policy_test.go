package policy

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/safefile"
	"belay/internal/testenv"
)

// A machine is a throwaway tree with a home directory and a workspace in it.
type machine struct {
	testing.TB
	top string
	Options
}

func newMachine(t testing.TB, files ...string) *machine {
	top := testenv.Dir(t)
	m := &machine{TB: t, top: top, Options: Options{
		Dir: top + "/home/ws", Home: top + "/home", DataDir: top + "/home/.local/share/belay", ConfigDir: top + "/home/.config/belay",
		Env: []string{"PATH=/usr/bin:/bin"},
	}}
	m.write(append(files, "home/ws/a.txt", "home/notes.txt", "home/.ssh/work", "home/.local/share/belay/log", "home/.config/belay/settings.toml")...)
	return m
}

func (m *machine) write(names ...string) {
	for _, name := range names {
		testenv.Write(m, m.top, map[string]string{name: "#!/bin/sh\n"})
	}
}

func (m *machine) link(name, target string) {
	m.must(os.MkdirAll(filepath.Dir(m.top+"/"+name), 0o755))
	m.must(os.Symlink(m.top+"/"+target, m.top+"/"+name))
}

func (m *machine) setenv(entries ...string) {
	for _, entry := range entries {
		m.Env = append(m.Env, strings.ReplaceAll(entry, "@", m.top+"/"))
	}
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) policy() *Policy {
	m.Helper()
	p, err := New(m.Options)
	m.must(err)
	return p
}

// want takes lines of an access ("rw", "r", or a kind of denial) and paths.
func (m *machine) want(p *Policy, lines ...string) {
	m.Helper()
	for _, line := range lines {
		fields := strings.Fields(line)
		for _, name := range fields[1:] {
			path, got := absolute(m.top, name), "rw"
			if d, ok := errors.AsType[*Denial](p.CheckRead(path)); ok {
				got = string(d.Kind)
			} else if d, ok := errors.AsType[*Denial](p.CheckWrite(path)); ok {
				got = strings.Replace(string(d.Kind), string(KindReadOnly), "r", 1)
			}
			if got != fields[0] {
				m.Errorf("%s: %s, want %s", name, got, fields[0])
			}
		}
	}
}

func TestDefaultGrants(t *testing.T) {
	m := newMachine(t, "home/.npm/x", "home/.gitconfig")
	p := m.policy()
	m.want(p, "rw home/ws/a.txt home/ws/new/b", "r /usr/lib/x /etc/passwd home/.gitconfig",
		"outside home/notes.txt home/ws2/a home/.ssh/work /proc/1/environ /dev/zero", "secret /etc/shadow home/ws/.env",
		"own home/.local/share/belay/log home/.config/belay/settings.toml")
	m.want(p.ReadOnly(), "r home/ws/a.txt home/.npm/x")
	m.want(p, "rw home/ws/a.txt")
}

func TestRefusedWorkspaces(t *testing.T) {
	m := newMachine(t, "home/.local/share/belay/worktrees/a/x")
	m.link("alias", "home")
	for _, dir := range []string{"/", m.Home, m.top, m.top + "/alias", m.DataDir, m.DataDir + "/worktrees", m.ConfigDir, m.top + "/absent"} {
		m.Dir = dir
		if _, err := New(m.Options); err == nil {
			t.Errorf("%s was accepted", dir)
		}
	}
	m.Dir = m.DataDir + "/worktrees/a"
	m.want(m.policy(), "rw "+m.Dir+"/x", "own "+m.DataDir+"/log")
}

func TestUserGrants(t *testing.T) {
	m := newMachine(t, "home/lib/a", "docs/a", "tools/run", "tools/sibling")
	m.link("home/ws/planted", "home/.ssh")
	m.Directories, m.AddDirs, m.ReadOnly = []string{"~/lib", "planted"}, []string{"../../docs"}, []string{m.top + "/tools/run", "absent"}
	p := m.policy()
	m.want(p, "rw home/lib/a", "r docs/a tools/run", "outside tools/sibling home/.ssh/work", "control home/lib/.mcp.json")
	if len(p.Warnings()) != 2 {
		t.Errorf("warnings: %q", p.Warnings())
	}
	for _, bad := range []Options{{AddDirs: []string{"absent"}}, {ReadOnly: []string{m.DataDir}}, {Writable: []string{m.ConfigDir}},
		{Integrations: []string{"nope"}}, {SecretDeny: []string{"["}}, {Mode: "nope"}} {
		bad.Dir, bad.Home, bad.DataDir, bad.ConfigDir = m.Dir, m.Home, m.DataDir, m.ConfigDir
		if _, err := New(bad); err == nil {
			t.Errorf("accepted %+v", bad)
		}
	}
}

func TestOwnDirectoriesStayHiddenInsideAGrant(t *testing.T) {
	m := newMachine(t)
	m.AddDirs = []string{"~"}
	p := m.policy()
	m.want(p, "r home/notes.txt", "own home/.local/share/belay/log", "secret home/.ssh/work")
	carved, err := p.Carved()
	m.must(err)
	opens := func(path string) bool {
		return slices.ContainsFunc(carved, func(g Grant) bool { return !g.List && safefile.Within(path, g.Path) })
	}
	if opens(m.DataDir+"/log") || opens(m.Home+"/.ssh/work") || !opens(m.Home+"/notes.txt") {
		t.Errorf("carved: %v", carved)
	}
	m.DataDir = m.Dir + "/data"
	p = m.policy()
	m.want(p, "own home/ws/data/log", "rw home/ws/data2")
	if _, err := p.Carved(); err == nil {
		t.Error("a writable grant around the data directory was carved")
	}
}

func TestToolchainsAreFoundAndOpenNothingElse(t *testing.T) {
	m := newMachine(t, "home/bin/tool", "home/.local/bin/go", "home/.local/share/diary", "home/node/bin/node", "home/node/lib/node_modules/x",
		"home/node/README", "home/project/bin/x", "home/project/lib/x", "home/project/plans", "home/app/bin/app", "home/app/lib/x", "ca.crt")
	m.link("home/bin/app", "home/app/bin/app")
	m.link("home/ws/node_modules/.bin", "home/project")
	m.setenv("PATH=@home:@home/bin:@home/.local/bin:@home/node/bin:@home/project/bin:@home/.ssh:@home/ws/node_modules/.bin:/tmp:/:.",
		"GOMODCACHE=@mods", "GOCACHE=@home", "JAVA_HOME=@home/.local", "RUSTUP_HOME=@home/.local/share/belay/log", "SSL_CERT_FILE=@ca.crt")
	m.want(m.policy(), "r home/bin/tool home/.local/bin/go home/node/README home/project/lib/x home/app/lib/x ca.crt mods/x",
		"outside home/notes.txt home/.local/share/diary home/project/plans home/.ssh/work home/.cargo/registry/x", "own home/.local/share/belay/log")
}

func TestAMovedHomeDoesNotOpenTheRealOne(t *testing.T) {
	m := newMachine(t, "real/.local/bin/tool", "real/.local/share/diary", "real/notes")
	m.setenv("BELAY_OUTER_HOME=@real", "PATH=@real:@real/.local/bin")
	m.want(m.policy(), "r real/.local/bin/tool", "outside real/.local/share/diary real/notes")
}

func TestLinksAndTemp(t *testing.T) {
	m := newMachine(t, "session/tmp/x")
	m.link("alias", "home/ws")
	m.Dir = m.top + "/alias"
	p := m.policy().WithTemp(m.top+"/session", true)
	if p.Dir() != m.Home+"/ws" || !slices.Contains(p.Links(), Link{m.Dir, p.Dir()}) {
		t.Errorf("dir %s, links %v", p.Dir(), p.Links())
	}
	m.want(p.ReadOnly(), "rw /tmp/x /dev/shm/x", "outside home/notes.txt")
	if p.HostPath("/tmp/x") != m.top+"/session/tmp/x" || p.HostPath("/dev/shm/x") != m.top+"/session/shm/x" || p.HostPath(p.Dir()) != p.Dir() {
		t.Error("wrong host paths")
	}
	m.want(m.policy().WithTemp(m.top+"/session", false), "outside /tmp/x session/other", "rw session/tmp/x")
}

func TestCheckouts(t *testing.T) {
	m := newMachine(t, "home/ws/sub/a", "home/other/a", "home/forged/a")
	m.must(testenv.Init(m.Dir))
	m.must(testenv.Init(m.Home + "/other"))
	m.must(testenv.Init(m.Home))
	testenv.Git(t, m.Dir, "worktree", "add", "../linked")
	testenv.Git(t, m.Dir, "-c", "protocol.file.allow=always", "submodule", "add", "../other", "libs/m")
	in := func(dir string) *Policy { m.Dir = m.Home + "/" + dir; return m.policy() }
	m.want(in("ws/sub"), "rw home/ws/sub/a home/ws/.git/index home/ws/.git/refs/heads/credentials", "r home/ws/a.txt", "control home/ws/.git/config")
	m.want(in("linked"), "rw home/ws/.git/objects/x home/ws/.git/worktrees/linked/HEAD", "outside home/ws/a.txt",
		"control home/linked/.git home/ws/.git/hooks/x home/ws/.git/worktrees/linked/commondir home/ws/.git/worktrees/linked/gitdir")
	m.want(in("ws/libs/m"), "rw home/ws/.git/modules/libs/m/index", "outside home/ws/.git/index")
	m.want(in("ws"), "control home/ws/libs/m/.git home/ws/.git/modules/libs/m/config home/ws/.git/modules/libs/m/hooks/x")
	m.want(in("forged"), "outside home/notes.txt home/.git/index")

	for _, files := range []map[string]string{
		{".git": "gitdir: ../other/.git\n"}, {".git": "gitdir: ../ws/.git/worktrees/linked\n"}, {".git": "gitdir: ..\n"},
		{".git": "gitdir: g\n", "g/commondir": "../../other/.git\n", "g/gitdir": "../.git\n"},
	} {
		testenv.Write(t, m.Home+"/forged", files)
		m.want(in("forged"), "outside home/other/.git/index home/ws/.git/index home/notes.txt")
	}
}

func TestControlFiles(t *testing.T) {
	m := newMachine(t, "home/ws/scripts/linked", "home/private", "home/ignore")
	m.must(testenv.Init(m.Dir))
	m.link("home/ws/.git/hooks/pre-commit", "home/ws/scripts/linked")
	testenv.Git(t, m.Dir, "config", "core.hooksPath", ".husky/_")
	testenv.Git(t, m.Dir, "config", "include.path", "../team.conf")
	testenv.Git(t, m.Dir, "config", "core.attributesFile", "~/private")
	testenv.Write(t, m.Home, map[string]string{".gitconfig": "[include]\npath = more\n", "more": "[core]\nexcludesFile = ~/ignore\n"})
	m.Protected = []string{"check.sh"}
	m.want(m.policy(), "r home/more home/ignore", "outside home/private")
	m.top = m.Dir
	m.want(m.policy(), "control .git/config .GIT/Config .git/hooks/new .git/commondir .git/config.worktree .husky/pre-commit team.conf scripts/linked check.sh",
		"control .belay/settings.toml .mcp.json .vscode/tasks.json nested/.git/config nested/.git/hooks/x nested/.git",
		"rw scripts/other .gitignore config hooks/x .git/refs/heads/config .vscode/extensions.json")
}

func TestScriptsThatGitWouldRunAreControlFiles(t *testing.T) {
	m := newMachine(t, "home/ws/s/hook", "home/ws/s/filter.py", "home/ws/s/my monitor", "home/ws/s/users", "home/ws/s/alias", "home/ws/s/log")
	m.must(testenv.Init(m.Dir))
	for key, command := range map[string]string{
		"hook.a.command": "./s/hook --fix s/log >>s/log", "hook.b.command": "cd s && sh absent.sh", "filter.f.clean": "python3 s/filter.py %f",
		"core.fsmonitor": "s/my monitor", "credential.helper": "!~/ws/s/helper", "alias.t": "!./s/alias",
	} {
		testenv.Git(t, m.Dir, "config", key, command)
	}
	testenv.Write(t, m.Home, map[string]string{".gitconfig": "[hook \"u\"]\ncommand = s/users\n"})
	m.top = m.Dir
	m.want(m.policy(), "control s/hook s/absent.sh s/filter.py s/helper s/users", "rw s/alias s/log s/new")
	if !m.policy().IsControl("s/my monitor") {
		t.Error("a path with a space is no control file")
	}
}

func TestIntegrations(t *testing.T) {
	m := newMachine(t, "home/.aws/credentials")
	l, err := net.Listen("unix", m.top+"/agent")
	m.must(err)
	defer l.Close()
	m.setenv("SSH_AUTH_SOCK=@agent", "AWS_SECRET_ACCESS_KEY=x")
	p := m.policy()
	q, err := p.Lend([]string{"ssh-agent", "aws"})
	m.must(err)
	socket := func(g Grant) bool { return g.Socket && g.Path == m.top+"/agent" }
	if slices.ContainsFunc(p.Grants(), socket) || len(p.HeldBack()) != 2 || p.Lent(m.Home+"/.aws/credentials") {
		t.Error("the loan changed the lender")
	}
	if !slices.ContainsFunc(q.Grants(), socket) || len(q.HeldBack()) != 0 || !q.Lent(m.Home+"/.aws/credentials") {
		t.Errorf("lent: %v, held back %v", q.Grants(), q.HeldBack())
	}
	m.want(q, "secret home/.aws/credentials home/.aws/sso/token", "outside home/.ssh/work")
}

func TestLookPathSkipsWhatTheModelCanWrite(t *testing.T) {
	m := newMachine(t, "home/ws/bin/tool", "safe/tool", "home/ws/bin/only")
	m.link("linked/tool", "home/ws/bin/tool")
	m.setenv("PATH=bin:@home/ws/bin:@linked:@safe")
	p := m.policy().ReadOnly()
	if got, err := p.LookPath("tool"); got != m.top+"/safe/tool" {
		t.Errorf("found %q, %v", got, err)
	}
	if got, err := p.LookPath("only"); err == nil {
		t.Errorf("found %q", got)
	}
}

func BenchmarkNew(b *testing.B) {
	m := newMachine(b)
	m.must(testenv.Init(m.Dir))
	m.setenv("PATH=" + os.Getenv("PATH"))
	for b.Loop() {
		m.policy()
	}
}

func TestOnlyRealWorktreesAreMarked(t *testing.T) {
	m := newMachine(t, "home/ws/.git/HEAD")
	admin := m.Dir + "/.git/worktrees/"
	testenv.Write(t, m.top, map[string]string{
		"home/ws/.git/worktrees/real/gitdir": m.Home + "/real/.git\n", "home/real/.git": "gitdir: " + admin + "real\n",
		"home/ws/.git/worktrees/forged/gitdir": m.Home + "/private/.git\n", "home/private/.git": "gitdir: /elsewhere\n",
	})
	p := m.policy()
	marks := slices.DeleteFunc(p.Links(), func(l Link) bool { return !safefile.Within(l.Path, m.Home) })
	if want := []Link{{m.Home + "/real/.git", "."}}; !slices.Equal(marks, want) {
		t.Errorf("links %v, want %v", marks, want)
	}
	m.want(p, "outside home/real/.git home/real/file")
}

func TestTempDirStaysWritableUnderAWideGrant(t *testing.T) {
	for _, grant := range []string{"/tmp", "/"} {
		m := newMachine(t)
		m.AddDirs = []string{grant}
		p := m.policy().WithTemp(m.top+"/session", true)
		file := p.TempDir() + "/x"
		if err := p.CheckWrite(file); err != nil || !safefile.Within(p.HostPath(file), m.top+"/session") {
			t.Errorf("with %s granted, %s is %s on the host: %v", grant, file, p.HostPath(file), err)
		}
	}
}
