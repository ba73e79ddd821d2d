package protect

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"belay/internal/testenv"
)

func TestAuditTakesOut(t *testing.T) {
	for name, c := range map[string]struct{ command, check string }{
		"absent file":         {`echo {} > .mcp.json`, `test ! -e .mcp.json; grep -q {} ../data/quarantine/*mcp.json`},
		"absent directory":    {`mkdir -p x/commands; echo x > x/settings.toml; mv x .belay`, `test ! -e .belay`},
		"link for a parent":   {`mkdir ../out; echo keep > ../out/tasks.json; ln -s ../out .vscode`, `test ! -L .vscode; test -f ../out/tasks.json`},
		"own commondir":       {`echo ../x > .git/commondir`, `test ! -e .git/commondir`},
		"own config.worktree": {`printf '[core]\npager=x\nsparseCheckout=true\n' > x; mv x .git/config.worktree`, `grep -q true .git/config.worktree; ! grep pager .git/config.worktree`},
		"nested hook":         {`git init -q n; echo x > n/.git/hooks/pre-commit`, `test ! -e n/.git/hooks/pre-commit`},
		"nested key":          {`git init -q n; git -C n config user.name me; git -C n config core.fsmonitor x`, `git -C n config user.name; ! git -C n config core.fsmonitor`},
		"nested include":      {`git init -q --bare n; git -C n config include.path ../a.txt`, `! git -C n config include.path`},
		"linked hooks":        {`git init -q --template= n; mkdir h; ln -s ../../h n/.git/hooks`, `test ! -L n/.git/hooks`},
		"linked config":       {`git init -q n; ln -sf ../../a.txt n/.git/config`, `test ! -L n/.git/config; grep -qx a a.txt`},
		"closed directory":    {`git init -q ../n; echo x > ../n/.git/hooks/update; chmod 100 ../n/.git/hooks; mv ../n n`, `chmod 700 n/.git/hooks; test ! -e n/.git/hooks/update`},
		"broken config":       {`git init -q n; printf '[core]\npager=x\n\0' >> n/.git/config`, `! grep -s pager n/.git/config`},
		"dressed-up root":     {`printf '[core]\nfsmonitor=x\n' > config; mkdir objects refs; mv .git/HEAD .`, `! grep fsmonitor config`},
		"headless common dir": {`mkdir -p c/{objects,refs,worktrees/w}; cp .git/HEAD c/worktrees/w; echo ../.. > c/worktrees/w/commondir`, `test ! -e c/worktrees/w/commondir`},
		"git dir in a cache":  {`git init -q --bare ../home/.npm/g; mkdir n; echo "gitdir: ../../home/.npm/g" > n/.git`, `test ! -e n/.git`},
	} {
		for tier, mounted := range map[string]bool{"full": true, "basic": false} {
			t.Run(name+"/"+tier, func(t *testing.T) {
				s := newSession(t, nil).open(mounted)
				if s.command(c.command) == "" {
					t.Error("no note")
				}
				s.person(c.check)
			})
		}
	}
}

func TestAuditLeavesOrdinaryWorkAlone(t *testing.T) {
	s := newSession(t, nil)
	s.person(`git init -q mine; git -C mine config core.pager less; echo x > mine/.git/hooks/pre-commit`)
	notes := s.open(false).command(`git clone -q . x; rm -rf x; git init -q --bare r.git; git remote add o r.git; git push -qu o main
		git worktree add -q w; git -c protocol.file.allow=always submodule -q add -b main "$PWD/r.git" m
		git sparse-checkout set x; git sparse-checkout disable; mv mine moved; mkdir hooks; echo x > hooks/useThing; echo x > config`)
	if notes != "" {
		t.Error(notes)
	}
	s.person(`git config branch.main.remote; git -C m status; git -C w status; git -C moved config core.pager; test -f moved/.git/hooks/pre-commit`)
	if notes := s.command(`rm -rf .git m w; git init -q`); notes != "" && !strings.Contains(notes, "put back") {
		t.Error(notes)
	}
	s.person(`git status`)
}

func TestAPersonsWorkBetweenCommandsIsKept(t *testing.T) {
	for _, mounted := range []bool{true, false} {
		s := newSession(t, nil).open(mounted)
		s.command(`true`)
		s.person(`echo {} > .mcp.json; mkdir .belay; echo x > .belay/settings.toml; echo x > .git/hooks/pre-push; git config core.pager less; git init -q n; git -C n config alias.x '!x'`)
		if notes := s.command(`true`); notes != "" {
			t.Error(notes)
		}
		s.person(`test -f .mcp.json; test -f .belay/settings.toml; test -f .git/hooks/pre-push; git config core.pager; git -C n config alias.x`)
		if plan := s.planned(); !slices.Contains(plan.ReadOnly, s.dir+"/.belay") || !slices.Contains(plan.Fixed, s.dir+"/.git") {
			t.Errorf("plan: %+v", plan)
		}
	}
}

func TestAPersonsEditOfAMountedFileIsKeptWhileACommandLives(t *testing.T) {
	s := newSession(t, map[string]string{".mcp.json": "old"}).open(true)
	if notes := s.command(`echo new > x; mv x .mcp.json; git config core.pager less; echo x > .git/hooks/pre-push`); notes != "" {
		t.Error(notes)
	}
	s.person(`grep -q new .mcp.json; test -f .git/hooks/pre-push`)
	s.command(`git config -f "$COPY" core.pager`)
}

func TestBasicTierPutsBack(t *testing.T) {
	s := newSession(t, map[string]string{".belay/hooks.json": "mine", ".mcp.json": "mine", ".vscode/tasks.json": "mine"})
	s.person(`echo mine > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; git config core.pager less; git init -q n; ln n/.git/config ../temp/tmp/link`)
	notes := s.open(false).command(`rm -r .belay; echo evil > .mcp.json; mv .vscode v; echo evil > .git/hooks/pre-commit
		git config core.pager evil; git config user.name me; printf '[core]\npager=evil\n' >> ../temp/tmp/link`)
	s.person(`git diff --exit-code; test -x .git/hooks/pre-commit; test "$(git config core.pager) $(git config user.name)" = "less me"
		! grep evil .git/hooks/pre-commit n/.git/config`)
	if !strings.Contains(notes, "core.pager") || !strings.Contains(notes, ".mcp.json") {
		t.Error(notes)
	}
}

func TestAuditKeepsWhatGitSavesMeanwhile(t *testing.T) {
	s := newSession(t, nil).open(false)
	path := s.dir + "/.git/config"
	clean := readState(path, fileState{}).content
	s.person(`git config core.pager evil`)
	read := readState(path, fileState{})
	s.person(`git config user.name me; git config core.editor evil`)

	_, dropped, err := s.auditor.rewriteConfig(path, read, clean, []string{"core.pager"})
	if want := []string{"core.editor", "core.pager"}; err != nil || !slices.Equal(dropped, want) {
		t.Errorf("dropped %v, %v; want %v", dropped, err, want)
	}
	s.person(`test "$(git config user.name)" = me; test ! -e .git/config.belay; ! grep evil .git/config`)
}

func TestAuditActsWhileTheCommandRuns(t *testing.T) {
	s := newSession(t, nil).open(true)
	if !s.watcher.Active() {
		if runtime.GOOS == "linux" {
			testenv.Skip(t, "inotify is not to be had")
		}
		t.Skip("without a watcher the audit runs when a command ends")
	}
	s.Begin()
	s.person(`echo {} > .mcp.json`)
	testenv.Eventually(t, "the file's removal", func() bool { return !readState(s.dir+"/.mcp.json", fileState{}).exists() })
}

func TestPrivateConfig(t *testing.T) {
	s := newSession(t, nil)
	s.person(`git remote add o https://me:url-password-1@example.com/r; git config http.extraHeader 'Authorization: Basic header-value-22'; git config transfer.fsckObjects true`)
	inode := s.person(`ls -i .git/config`)
	notes := s.open(true).command(`set() { git config -f "$COPY" "$@"; }; if grep -e password -e Basic "$COPY"; then exit 1; fi
		set branch.main.remote o; set user.name 'A "B" #c'; set remote.p.url git@example.com:r
		set core.sshCommand x; set remote.q.url 'ext::sh -c x'; set submodule.m.update '!x'; set core.worktree /; set --unset transfer.fsckObjects
		set remote.c.url "$HOME/.npm/r"; set remote.https://example.com/r.url /elsewhere; set remote.../r.url /elsewhere`)
	for _, key := range []string{"core.sshcommand", "remote.q.url", "submodule.m.update", "core.worktree", "transfer.fsckobjects", "remote.c.url",
		"remote.https://example.com/r.url", "remote.../r.url"} {
		if !strings.Contains(notes, key) {
			t.Errorf("%s is not reported in %q", key, notes)
		}
	}
	got := s.person(`git config --local --get-regexp '^(branch|user.name|remote.*url|http|transfer|submodule|core.ssh|core.worktree)' | sort`)
	if want := `branch.main.remote o
http.extraheader Authorization: Basic header-value-22
remote.o.url https://me:url-password-1@example.com/r
remote.p.url git@example.com:r
transfer.fsckobjects true
user.name A "B" #c
`; got != want {
		t.Errorf("the real file has:\n%s", got)
	}
	if s.person(`ls -i .git/config`) != inode || strings.Contains(s.red.String("url-password-1 header-value-22"), "-") {
		t.Error("the file was replaced, or its credentials are not redacted")
	}
	s.command(`if grep ssh "$COPY"; then exit 1; fi; ln -sf "$PWD/a.txt" "$COPY"`)
	s.command(`git config -f "$COPY" branch.main.remote; grep -qx a a.txt`)
}

func TestANewRepositoryInheritsNothingWithAnInode(t *testing.T) {
	s := newSession(t, nil).open(false)
	s.command(`git clone -q . x`)
	s.Begin()
	s.mu.Lock() // so that the audit sees the new one before it has missed the old
	s.person(`mkdir -p spare/{1..9}; rm -rf x; mkdir r{1,2}.git; git init -q --bare r1.git; git init -q --bare r2.git`)
	s.mu.Unlock()
	s.End()
	if notes := s.Audit(); notes != nil {
		t.Error(notes)
	}
}
