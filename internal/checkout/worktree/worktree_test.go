package worktree

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"belay/internal/policy"
	"belay/internal/testenv"
)

func policyFor(t *testing.T, dir string) *policy.Policy {
	t.Helper()
	home := testenv.Dir(t)
	p, err := policy.New(policy.Options{Dir: dir, Home: home, DataDir: home + "/data",
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "GIT_INDEX_FILE=" + dir + "/wrong"}})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func create(t *testing.T, dir string) *Worktree {
	t.Helper()
	w, err := Create(t.Context(), policyFor(t, dir), "")
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestKeptOnlyWithWork(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		git   string
		kept  bool
	}{
		"nothing":         {},
		"a status":        {git: "status"},
		"the same bytes":  {files: map[string]string{"a": "one"}},
		"an edit":         {files: map[string]string{"a": "two"}, kept: true},
		"an ignored file": {files: map[string]string{"out": ""}, kept: true},
		"a removal":       {git: "rm a", kept: true},
		"only the index":  {git: "update-index --chmod=+x a", kept: true},
		"a commit":        {git: "commit --allow-empty -m x", kept: true},
		"a detached HEAD": {git: "switch --detach", kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			repo := testenv.Repo(t, map[string]string{"sub/a": "one", ".gitignore": "out"})
			w := create(t, repo+"/sub")
			if got := testenv.Git(t, w.Dir, "status", "-sb"); got != "## "+w.Branch || w.Dir != w.Root+"/sub" {
				t.Fatalf("in %s: %s", w.Dir, got)
			}
			if testenv.Write(t, w.Dir, c.files); c.git != "" {
				testenv.Git(t, w.Dir, strings.Fields(c.git)...)
			}
			notice, err := w.Finish()
			_, missing := os.Stat(w.Root)
			listed := testenv.Git(t, repo, "worktree", "list") + testenv.Git(t, repo, "branch")
			if err != nil || strings.Contains(notice, w.Root) != c.kept || (missing == nil) != c.kept || w.Removed() == c.kept ||
				strings.Contains(listed, w.Branch) != c.kept || strings.Contains(listed, "locked") != c.kept {
				t.Errorf("notice %q, error %v, stat %v, listed:\n%s", notice, err, missing, listed)
			}
			if got := testenv.Git(t, repo, "status", "--porcelain", "--ignored"); got != "" {
				t.Errorf("the main checkout has changes: %s", got)
			}
		})
	}
}

func TestRunsNothingOfTheRepositorys(t *testing.T) { testenv.EachGit(t, runsNothing) }

func runsNothing(t *testing.T, newer bool) {
	repo := testenv.Repo(t, map[string]string{"a": "one", "b": "two", ".gitattributes": "a filter=x\nb filter=y\n"})
	ran := filepath.Join(testenv.Dir(t), "ran")
	script := "#!/bin/sh\necho $0 >>" + ran + "\n"
	testenv.Write(t, repo, map[string]string{
		".git/hooks/post-checkout": script, ".git/hooks/reference-transaction": script, ".git/hooks/post-index-change": script,
		".git/spy": script, ".git/named-hook": script, ".git/on-branch": "[filter \"y\"]\nsmudge = " + repo + "/.git/spy\n",
	})
	for _, key := range []string{"core.fsmonitor", "filter.x.smudge", "filter.x.clean"} {
		testenv.Git(t, repo, "config", key, repo+"/.git/spy")
	}
	testenv.Git(t, repo, "config", "hook.h.command", repo+"/.git/named-hook")
	for _, event := range []string{"post-checkout", "post-index-change", "reference-transaction"} {
		testenv.Git(t, repo, "config", "--add", "hook.h.event", event)
	}
	testenv.Git(t, repo, "config", "filter.x.required", "true")
	testenv.Git(t, repo, "config", "includeIf.onbranch:belay-*.path", "on-branch")
	if notice, err := create(t, repo).Finish(); notice != "" || err != nil {
		t.Errorf("notice %q, error %v", notice, err)
	}
	if text, err := os.ReadFile(ran); err == nil {
		t.Errorf("ran:\n%s", text)
	}
	testenv.Git(t, repo, "worktree", "add", filepath.Join(testenv.Dir(t), "plain"))
	if text, err := os.ReadFile(ran); err != nil || newer && !strings.Contains(string(text), "named-hook") {
		t.Error("plain git ran nothing either, so this test shows nothing")
	}
}

func TestTwentyAtOnce(t *testing.T) {
	repo := testenv.Repo(t, map[string]string{"a": "one"})
	p := policyFor(t, repo)
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			w, err := Create(t.Context(), p, "")
			if err == nil && i%2 == 0 {
				err = os.WriteFile(w.Dir+"/new", nil, 0o600)
			}
			if err == nil {
				_, err = w.Finish()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for _, list := range []string{testenv.Git(t, repo, "worktree", "list"), testenv.Git(t, repo, "branch")} {
		if strings.Count(list, "belay-") != 10 {
			t.Errorf("want 10 in:\n%s", list)
		}
	}
}

func TestRefusals(t *testing.T) {
	unborn := testenv.Dir(t)
	repo := testenv.Repo(t, map[string]string{"a": "one"})
	testenv.Git(t, unborn, "init")
	for _, c := range []struct{ dir, name, want string }{
		{testenv.Dir(t), "", "needs a git repository"},
		{unborn, "", "commit first"},
		{repo, "a/../b", "cannot name a worktree"},
	} {
		if _, err := Create(t.Context(), policyFor(t, c.dir), c.name); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestRepositoriesOfEveryShape(t *testing.T) {
	testenv.EachGit(t, func(t *testing.T, newer bool) {
		for _, c := range []struct{ name, init, then, content string }{
			{name: "packed refs", then: "gc -q"},
			{name: "sha256", init: "--object-format=sha256"},
			{name: "reftable", init: "--ref-format=reftable"},
			{name: "sparse", then: "sparse-checkout set in"},
			{name: "line ends", then: "config core.autocrlf true", content: "two\r\n"},
		} {
			if c.name == "reftable" && !newer {
				continue
			}
			t.Run(c.name, func(t *testing.T) {
				main, linked := testenv.Dir(t), testenv.Dir(t)
				testenv.Git(t, main, strings.Fields("init -q -b main "+c.init)...)
				testenv.Write(t, main, map[string]string{"in/a": "one\n", "out/b": ""})
				testenv.Git(t, main, "add", "-A")
				testenv.Git(t, main, "commit", "-qm", "First")
				// The new worktree starts from the HEAD of this one, not from the main one's.
				testenv.Git(t, main, "worktree", "add", "-q", "-b", "side", linked)
				testenv.Write(t, linked, map[string]string{"in/a": "two\n"})
				testenv.Git(t, linked, "commit", "-qam", "Second")
				testenv.Git(t, linked, strings.Fields(cmp.Or(c.then, "status"))...)

				w := create(t, linked)
				content, _ := os.ReadFile(w.Root + "/in/a")
				_, err := os.Stat(w.Root + "/out/b")
				status := testenv.Git(t, w.Root, "status", "-sb")
				if string(content) != cmp.Or(c.content, "two\n") || (err != nil) != (c.name == "sparse") || status != "## "+w.Branch {
					t.Errorf("content %q, out/b %v, status %q", content, err, status)
				}
				testenv.Git(t, main, "pack-refs", "--all")
				testenv.Git(t, main, "fsck")
				notice, err := w.Finish()
				if left := testenv.Git(t, main, "branch") + testenv.Git(t, main, "worktree", "list"); notice != "" || err != nil || strings.Contains(left, "belay-") {
					t.Errorf("notice %q, error %v, left:\n%s", notice, err, left)
				}
			})
		}
	})
}
