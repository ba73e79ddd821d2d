package undo

import (
	"strings"
	"testing"

	"belay/internal/testenv"
)

func TestAPersonsGitAfterTheTurn(t *testing.T) {
	f := newFixture(t, project)
	const state = "git ls-files -s; git rev-parse HEAD; git stash list; git status --porcelain"
	before := f.sh(state)
	f.turn("echo new >new; git add -A; git commit -qm turn")
	f.sh("git branch mine; touch -t 200001010000 run.sh; git status")
	f.undo()
	f.sh("git fsck --full; git show mine:new")
	if after := f.sh(state); after != before {
		t.Errorf("got\n%swant\n%s", after, before)
	}
}

func TestAPersonSwitchedToANewBranch(t *testing.T) {
	f := newFixture(t, project)
	before := f.sh("git rev-parse main")
	f.turn("git commit -qam turn")
	f.sh("git switch -qc mine")
	f.undo()
	f.says(f.sh("git fsck --full; git rev-parse main; git reflog"), before, "moving from main to mine")
}

func TestARestoredIndexHidesNoEdit(t *testing.T) {
	f := newFixture(t, `git init -q; git config core.trustctime false; echo one >a; touch -t 200001010000 a; git add a
		echo two >a; touch -t 200001010000 a .git/index`)
	f.turn("touch b; git add b")
	f.undo()
	f.says(f.sh("git status --porcelain"), "AM a")
}

func TestStagingIsAConflictButStatusIsNoChange(t *testing.T) {
	f := newFixture(t, project)
	if changes := f.turn("touch -t 200001010000 run.sh; git status; git hash-object -w notes.txt"); changes.Git || len(changes.Files) > 0 {
		t.Errorf("changes: %+v", changes)
	}
	f.turn("git add a.txt")
	f.sh("git add notes.txt")
	f.refuses(".git/index")
}

func TestAPersonsCommitOnAnotherBranchIsNoConflict(t *testing.T) {
	f := newFixture(t, project)
	before := f.sh("git rev-parse main")
	f.turn("git commit -qm turn")
	f.turn("echo new >new; git add new")
	f.sh("git switch -qc mine; git add notes.txt; git commit -qm mine")
	f.undo()
	f.undo()
	f.says(f.sh("git diff --cached --exit-code; test ! -e new; git log -1 --format=%s; git rev-parse main"), "mine\n"+before)
}

func TestARepositoryThatAPersonHasAddedToStays(t *testing.T) {
	f := newFixture(t, "echo one >a")
	f.turn("git init -q; git add a; git commit -qm one; echo two >b")
	f.sh("git branch mine")
	f.says(f.undo(), "Kept, because they hold other files too: .git.")
	f.sh("git fsck --full; git show mine:a; test ! -e b")
}

func TestGitsLocksDoNotComeBack(t *testing.T) {
	f := newFixture(t, project+"touch .git/index.lock yarn.lock")
	f.turn("rm .git/index.lock yarn.lock; touch .git/HEAD.lock")
	f.undo()
	f.sh("git commit -qm works; test -e yarn.lock")
}

func TestRunsNothingOfTheRepositorys(t *testing.T) {
	f := newFixture(t, project+`echo KEY=value >.env; git add .env; git commit -qm env
		printf '#!/bin/sh\ntouch %s/../ran\n' "$PWD" >../spy; chmod +x ../spy; echo '* filter=x' >.gitattributes
		for hook in post-checkout post-index-change reference-transaction; do cp ../spy .git/hooks/$hook; done
		for key in core.fsmonitor filter.x.clean filter.x.smudge diff.external; do git config $key "$PWD/../spy"; done`)
	f.turn("rm -r src .env; echo x >a.txt")
	f.status()
	f.diff()
	f.undo()
	f.redo()
	f.sh("test ! -e ../ran; git status; test -e ../ran")
}

func TestFromASubdirectory(t *testing.T) {
	f := newFixture(t, project)
	before := f.picture()
	f.in("src").turn("rm -rf deep ../.git", "git init -q ..", "touch ../.git/new")
	f.undo()
	f.matches("after undo", before)
	f.in("data").redo()
	f.sh("test ! -e src/deep")
}

func TestLinkedWorktreesKeepToThemselves(t *testing.T) {
	const commit = "git commit -q --allow-empty -m "
	for name, c := range map[string]struct{ setup, damage string }{
		"a loose branch":  {"", "echo x >a.txt; git commit -qam turn"},
		"a packed branch": {"git pack-refs --all", "echo x >a.txt; git commit -qam turn; git pack-refs --all"},
		"a new branch":    {"", "git switch -qc new/branch; " + commit + "turn"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, project+"git worktree add -q ../linked other; "+c.setup)
			linked := f.in("../linked")
			const state = "git status -sb; git log --oneline; git for-each-ref refs/heads/new"
			before := linked.sh(state)
			linked.turn(c.damage + "; cd ../work; " + commit + "main; git branch theirs")
			linked.undo()
			if after := linked.sh(state); after != before {
				t.Errorf("got\n%swant\n%s", after, before)
			}
			f.says(f.sh("git fsck --full; git log -1 --format=%s main; git rev-parse theirs"), "main")
		})
	}
	f := newFixture(t, project+"git worktree add -q ../linked other")
	changes := f.turn(commit + "main; cd ../linked; echo x >a.txt; git commit -qam linked")
	f.undo()
	if got := f.sh("git log -1 --format=%s; cd ../linked; git log -1 --format=%s; git status -s"); got != "first\nlinked\n" || !changes.Git {
		t.Errorf("after undo in the main checkout: %q", got)
	}
	f.redo()
	f.outcome(f.open().Undo(all))
	f.says(f.sh("git log -1 --format=%s other"), "linked")

	linked := f.in("../linked")
	linked.turn("git stash clear")
	f.says(linked.status(), "Git state that other worktrees share changed")
	linked.outcome(linked.open().Undo(all))
	f.sh("git stash show")
}

// eachRefFormat runs a test in the project, with refs in files and in reftables.
func eachRefFormat(t *testing.T, test func(f *fixture)) {
	testenv.EachGit(t, func(t *testing.T, newer bool) {
		setup := project + "git tag -am tag v0 other; git gc -q"
		if newer {
			setup = strings.Replace(setup, "git init", "git init --ref-format=reftable", 1)
		}
		test(newFixture(t, setup))
	})
}

func TestRefsAreUndoneOneByOne(t *testing.T) {
	const refs = "git show-ref -d | grep -v mine; git stash list; git symbolic-ref HEAD; git fsck --no-dangling"
	eachRefFormat(t, func(f *fixture) {
		before := f.sh(refs)
		f.turn("git commit -qm turn; git branch -qD other; git tag -d v0; git branch new/one; git stash clear; git symbolic-ref HEAD refs/heads/new/one")
		after := f.sh(refs)
		f.sh("git branch mine $(git commit-tree -m mine main^{tree}); git gc -q")
		mine := f.sh("git rev-parse mine")
		for _, step := range []struct {
			do   func() string
			want string
		}{{f.undo, before}, {f.redo, after}, {f.undo, before}} {
			f.says(step.do(), "git's own state")
			if got := f.sh(refs); got != step.want || f.sh("git rev-parse mine") != mine {
				f.t.Fatalf("got\n%swant\n%s", got, step.want)
			}
			f.sh("git pack-refs --all")
		}
	})
}

func TestARefThatAPersonMovedIsAConflict(t *testing.T) {
	eachRefFormat(t, func(f *fixture) {
		first := f.sh("git rev-parse other")
		f.turn("git branch -f other $(git commit-tree -m turn main^{tree})")
		mine := f.sh("git branch -f other $(git commit-tree -m mine main^{tree}); git branch mine; git gc -q; git rev-parse other")
		f.refuses(".git/refs/heads/other")
		f.outcome(f.open().Undo(forced))
		f.says(f.sh("git rev-parse other mine"), first+first)
		f.redo()
		f.says(f.sh("git rev-parse other"), mine)
	})
}

func TestABranchComesBackAfterItsCommitsWerePruned(t *testing.T) {
	f := newFixture(t, project+"git branch side $(git commit-tree -m side main^{tree}); git branch moved $(git commit-tree -m moved main^{tree})")
	const prune = "git reflog expire --expire-unreachable=now --all; git gc -q --prune=now"
	f.turn("git branch -qD side")
	f.sh(prune)
	f.undo()
	f.says(f.sh("git fsck --no-dangling; git log --format=%s side"), "side")
	f.turn("git branch -f moved main")
	f.sh(prune)
	f.says(f.undo(), "git has dropped the commits): .git/refs/heads/moved")
	f.sh("git fsck --no-dangling")
}

func TestWhatWasStagedOrStashedComesBackAfterAPrune(t *testing.T) {
	const repo, state = "git init -q; echo 0 > a; git add a; git commit -qm one; ", "git fsck --no-dangling; git stash list; git ls-files -s; git log --oneline"
	for _, c := range [][2]string{
		{"echo 1 > a; git stash -q; echo 2 > a; git stash -q", "git stash drop -q 'stash@{1}'"},
		{"echo staged > s; git add s", "git reset -q --hard"},
		{"", "echo new > n; git add n; git commit -qm turn"},
	} {
		f := newFixture(t, repo+c[0])
		before := f.sh(state)
		f.turn(c[1])
		after := f.sh(state)
		for i, do := range []func() string{f.undo, f.redo} {
			f.sh("git gc -q --prune=now")
			said := do()
			if got, want := f.sh(state), []string{before, after}[i]; got != want {
				t.Errorf("%s: %s\ngot\n%swant\n%s", c[1], said, got, want)
			}
		}
	}
}

func TestAnIndexIsNotKeptUnderAnotherBranch(t *testing.T) {
	f := newFixture(t, "git init -qb main; echo 0 > a; git add a; git commit -qm one; git switch -qc other; touch o; git add o; git commit -qm o; git switch -q main")
	f.turn("git switch -q other")
	f.sh("echo mine > a; git commit -qam mine")
	f.refuses(".git/index")
}
