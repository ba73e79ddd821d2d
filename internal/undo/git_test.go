package undo

import (
	"testing"

	"belay/internal/ui/report"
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
	worded(f, report.Diff, f.open().Diff)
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
	f.outcome(f.open().UndoAll(false))
	f.says(f.sh("git log -1 --format=%s other"), "linked")

	linked := f.in("../linked")
	linked.turn("git stash clear")
	f.says(linked.status(), "Git state that other worktrees share changed")
	linked.outcome(linked.open().UndoAll(false))
	f.sh("git stash show")
}
