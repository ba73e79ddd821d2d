package ordinary

import (
	"strings"
	"testing"

	"belay/internal/testenv"
)

const dailyGit = `
	base=$(git branch --show-current)
	echo one > one; git add -A; git commit -qm one
	echo two >> one; git stash -q; git stash pop -q; git commit -qam two
	git switch -qc topic; echo three > three; git add three; git commit -qm three
	git switch -q "$base"; echo four > four; git add four; git commit -qm four
	git switch -q topic; git rebase -q "$base"; git branch -m renamed
	git init -q --bare remote.git; echo remote.git >> "$(git rev-parse --git-path info/exclude)"
	git remote add origin "$PWD/remote.git"; git push -qu origin renamed
	git clone -q -b renamed remote.git clone; git -C clone commit -q --allow-empty -m five; git -C clone push -q; rm -rf clone
	git pull -q --ff-only; git tag -am release v1; git gc -q
	git worktree add -q extra; git -C extra commit -q --allow-empty -m six; git worktree remove extra`

func TestGit(t *testing.T) {
	for name, enter := range map[string]func(*project){
		"checkout":     func(*project) {},
		"subdirectory": func(p *project) { p.Dir += "/sub" },
		"linked worktree": func(p *project) {
			p.Git("worktree", "add", "-q", p.Work+"/linked")
			p.Dir = p.Work + "/linked"
		},
		"through a link": func(p *project) {
			p.host(`ln -s "$REPO" "$WORK/a link é"`).Want(0)
			p.Dir = p.Work + "/a link é"
			p.Setenv("PWD", p.Dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothTiers(t, files{"sub/file": "x\n"}, func(p *project) {
				enter(p)
				p.sh(dailyGit)
				if got := p.Git("rev-parse", "--abbrev-ref", "@{upstream}"); got != "origin/renamed" {
					p.t.Errorf("the upstream is %q", got)
				}
				p.Git("fsck")
				p.status()
			})
		})
	}
}

func TestSubmodules(t *testing.T) {
	inBothTiers(t, files{".gitignore": "library\n"}, func(p *project) {
		p.Git("config", "--file", p.Home+"/.gitconfig", "protocol.file.allow", "always")
		p.sh(`git init -q library; git -C library commit -q --allow-empty -m first
			git submodule -q add "$PWD/library" libs/m; git commit -qm submodule`)
		p.sh(`git -C library commit -q --allow-empty -m second
			git submodule -q update --init --remote; git -C libs/m switch -qc work; git -C libs/m push -qu origin work; git commit -qam update
			git clone -q --recurse-submodules . copy; test -f copy/libs/m/.git; rm -rf copy`)
		if got := p.Git("-C", "libs/m", "config", "branch.work.remote"); got != "origin" {
			p.t.Errorf("the submodule's upstream is %q", got)
		}
		p.status()
		p.Dir += "/libs/m"
		p.sh(`echo x > x; git add x; git commit -qm inside`)
	})
}

func TestNewRepository(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		p.Dir = p.Work + "/fresh"
		testenv.Write(p.t, p.Dir, files{"main.c": "\n", ".env": "PORT=1\n"})
		p.sh(`git init -q; git config user.name Me; git add -A; git commit -qm first; git remote add origin https://example.com/r.git`)
		p.status("?? .env")
	})
}

func TestOtherWorktreesSurvivePruning(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		for _, name := range []string{"other", "gone"} {
			p.Git("worktree", "add", "-q", p.Work+"/"+name)
		}
		p.host(`rm -r "$WORK/gone"`).Want(0)
		p.sh(`git worktree prune; git -c gc.worktreePruneExpire=now gc -q`)
		p.try(`! cat "$WORK/other/README" && ! git -C "$WORK/other" commit -qam emptied`).Want(0)
		p.host(`test "$(ls .git/worktrees)" = other; cd "$WORK/other"; test -z "$(git status --porcelain)"; git cat-file -e HEAD:README`).Want(0)
	})
}

func TestAWorktreeAddedLaterSurvivesPruning(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		command := p.Start(p.Command("exec", "--", "bash", "-c", `touch started; until [ -e go ]; do sleep 0.05; done; git worktree prune; git gc -q`))
		p.host(`until [ -e started ]; do sleep 0.05; done; git worktree add -q "$WORK/other"; git worktree add -q "$WORK/gone"; rm -r "$WORK/gone"
			git -C "$WORK/other" rm -q README; touch go`).Want(0)
		command.Wait().Want(0)
		p.host(`test "$(ls .git/worktrees)" = other && test -z "$(find .git -name '*.lock')" && git -C "$WORK/other" status --porcelain`).Want(0, "D  README")
	})
}

func TestAWorktreeAmongTheTemporaryFiles(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		p.sh(`git switch -qc f; git commit -qm f --allow-empty; git switch -q -; git commit -qm other --allow-empty; base=$(git rev-parse HEAD)
			for dir in "$TMPDIR/a" "$(mktemp -d /tmp/belay-test.XXXXXX)/b" "${XDG_CACHE_HOME:-$HOME/.cache}/c"; do
				git worktree add -q "$dir" f; git -C "$dir" rebase -q "$base"; git worktree remove "$dir"
			done; test ! -e .git/worktrees`)
	})
}

func TestBorrowedObjectsAreNamedAtTheStart(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		objects := p.Dir + "/.git/objects"
		p.Git("clone", "-q", "--shared", ".", p.Work+"/shared")
		p.Dir = p.Work + "/shared"
		p.Play("say Done.")
		p.Run("run", "go").Want(0, "belay allow "+objects)
		p.Run("allow", objects).Want(0)
		p.Play(`call Git {"args":["show","--stat"]}`, "expect README", "say Done.")
		if res := p.Run("run", "go").Want(0); strings.Contains(res.Stderr, "belay allow") {
			p.t.Errorf("the grant left the warning: %s", res.Stderr)
		}
	})
}

func TestLocalRemoteOutsideTheGrants(t *testing.T) {
	inBothTiers(t, nil, func(p *project) {
		remote := p.Work + "/remote.git"
		p.Git("init", "-q", "--bare", remote)
		p.Git("remote", "add", "origin", remote)
		p.try(`git push -qu origin HEAD`).Want(128, "belay allow --write "+remote)
		p.Run("allow", "--write", remote).Want(0)
		p.sh(`git push -qu origin HEAD`)
	})
}
