package ordinary

import (
	"fmt"
	"strings"
	"testing"
)

// state prints all that a git operation can change.
const state = `cd "$REPO"; git for-each-ref; git symbolic-ref HEAD; git stash list; git reflog; git ls-files -s; git status --porcelain -uall
	ls -A .git | grep -v ORIG_HEAD; find . -name .git -prune -o -printf '%p %y %m %l\n' | sort; find . -name .git -prune -o -type f -print | sort | xargs cksum`

func TestAGitOperationIsWholeOrNothing(t *testing.T) {
	inBothTiers(t, files{"api/a": "1\n", "api/gone/g": "1\n", "web/w": "1\n", "z": "1\n", ".vscode/launch.json": "{}\n"}, func(p *project) {
		p.host(`branch() { git switch -qc $1 main; echo 2 > api/a; git rm -qr api/gone; mkdir api/new; ln -s a api/new/l; eval "$2"; git add -A; git commit -qm $1; }
			branch outside 'echo 2 > z'; branch changed 'echo [] > .vscode/launch.json'; branch added 'echo {} > opencode.json'; branch inside :
			git switch -q main; echo local > api/local; git add api/local; git commit -qm local`).Want(0)
		top := p.Dir
		refused := func(dir, script, advice string) {
			p.t.Helper()
			before := p.host(state).Want(0).Stdout
			p.Dir = top + dir
			p.try(script+" && touch after").Want(137, "taken back whole", advice)
			if p.Dir = top; p.host(state).Stdout != before {
				p.t.Errorf("%s left\n%s\nin place of\n%s", script, p.host(state).Stdout, before)
			}
		}
		const root, person = "belay allow --write", "ask the user"
		refused("/api", "git switch outside", root)
		refused("/api", "git merge --no-edit outside", root)
		refused("/api", "git rebase outside", root)
		refused("", "git switch changed", person)
		refused("", "git reset --hard added", person)
		p.Write(files{"api/a": "mine\n", "web/w": "mine\n"})
		refused("/api", "git stash", root)
		p.host("git restore .").Want(0)

		p.Dir = top + "/api"
		p.sh("git switch -q inside && git switch -q main && echo x > a && git stash -q && git stash drop -q")
		p.try("echo kept > kept; echo no > ../z").Want(1)
		p.Run("allow", "--write", top).Want(0)
		p.sh("rm kept; git switch -q outside")
		p.Dir = top
		p.status()
	})
}

func TestAControlFileIsRewrittenWithItsOwnBytes(t *testing.T) {
	const launch = ".vscode/launch.json"
	inBothTiers(t, files{launch: "{}\n", "same": "{}\n"}, func(p *project) {
		p.host("mkdir -p .husky/_; printf '#!/bin/sh\n' > .husky/_/h; chmod 755 .husky/_/h; git config core.hooksPath .husky/_").Want(0)
		p.sh(`f=` + launch + `; cat same > $f; cp same $f; sed -i s/x/y/ $f; rm $f; cp same $f; touch $f; test "$(ls .vscode)" = launch.json
			git config core.hooksPath .husky/_; rm -f .husky/_/h; mkdir -p .husky/_; printf '#!/bin/sh\n' > .husky/_/h; chmod 755 .husky/_/h`)
		for _, change := range []string{"echo [] > %s", "echo >> %s", ": > %s", "rm %s", "sed -i s/{/[/ %s", "chmod +x %s"} {
			if res := p.try(fmt.Sprintf(change, launch)); res.Code == 0 || p.Read(launch) != "{}\n" {
				p.t.Errorf("%s: %s", change, res)
			}
		}
		p.try("echo [] > "+launch+" || true").Want(1, "NOT changed")
	})
}

func TestThePersonsNewControlFileStays(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		command := p.Start(p.Command("exec", "--", "bash", "-c", `touch started; until [ -e go ]; do sleep 0.05; done; sleep 0.2; echo planted > opencode.json`))
		p.host(`until [ -e started ]; do sleep 0.05; done; sleep 1; mkdir .vscode; echo mine > .vscode/tasks.json; echo mine > .mcp.json; sleep 1; touch go`).Want(0)
		command.Wait().Want(0, "opencode.json is a control file")
		if p.Read(".mcp.json")+p.Read(".vscode/tasks.json") != "mine\nmine\n" || p.Exists("opencode.json") {
			p.t.Error("want the person's files, and not the command's")
		}
	})
}

func TestRemotesStayWhereThePersonPutThem(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		p.host(`git remote add origin https://mine.test/r; git config branch.main.remote origin; git config branch.main.merge refs/heads/main`).Want(0)
		const routes = `git config --get-regexp '^(remote\.(origin|pushdefault)|branch)'`
		before := p.host(routes).Stdout
		for _, script := range []string{
			"git remote set-url origin https://other.test/r", "git remote set-url --push origin https://other.test/r",
			"git remote remove origin", "git remote rename origin old; git remote add origin https://other.test/r",
			"git config branch.main.remote https://other.test/r", "git remote add x https://other.test/r; git config remote.pushdefault x",
		} {
			if p.try(script).Want(0, "was dropped"); p.host(routes).Stdout != before {
				p.t.Errorf("%s left %s", script, p.host(routes).Stdout)
			}
		}
		p.sh("git remote add fork https://fork.test/r; git config remote.pushdefault origin; git init -q new; git -C new remote add o https://a.test/r; sleep 0.1; git -C new remote set-url o https://b.test/r")
		p.host("git remote get-url fork; git -C new remote get-url o").Want(0, "fork.test", "b.test")
	})
}

func TestANestedRepositorysHooksPath(t *testing.T) {
	inBothTiers(t, files{".gitignore": "sub\n"}, func(p *project) {
		p.host("git init -q sub; cd sub; git config core.hooksPath ci; mkdir ci; echo mine > ci/pre-push").Want(0)
		p.try("echo x > sub/ci/pre-commit; echo x > sub/ci/pre-push; echo ok > sub/ci/notes").Want(0, "pre-commit is a control file")
		if p.Exists("sub/ci/pre-commit") || p.Read("sub/ci/pre-push") != "mine\n" || !p.Exists("sub/ci/notes") {
			p.t.Error("want the hooks as they were, and the other file")
		}
		p.try("mkdir x; echo x > x/post-merge; rm -r sub/ci; ln -s ../x sub/ci").Want(0, "post-merge is a control file")
		p.sh("rm -rf sub")
	})
}

func TestAStoppedRebaseKeepsOnlyThePersonsExecLines(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		const todo = ".git/rebase-merge/git-rebase-todo"
		p.sh("for n in 1 2; do echo $n > f$n; git add .; git commit -qm $n; done; git rebase -q --exec 'echo ran' HEAD~2", "ran")
		p.host(`GIT_SEQUENCE_EDITOR="sed -i -e '1i break' -e '1a exec touch mine'" git rebase -qi HEAD~2`).Want(0)
		p.try(`printf ' x\ttouch planted\nexec touch planted\n' >> `+todo).Want(0, "exec lines")
		if list := p.Read(todo); strings.Contains(list, "planted") {
			p.t.Errorf("the list is\n%s", list)
		}
		p.sh("git rebase --continue; test -e mine -a -e f2")
	})
}

func TestOtherAgentsInstructionsStayEditable(t *testing.T) {
	inBothTiers(t, files{".claude/settings.json": "{}\n"}, func(p *project) {
		p.sh("mkdir -p .claude/skills/s; echo s > .claude/skills/s/SKILL.md; echo i > CLAUDE.md; echo i > GEMINI.md")
		p.try("echo [] > .claude/settings.json").Want(1, "control file")
	})
}
