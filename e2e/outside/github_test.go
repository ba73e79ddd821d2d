package outside

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"belay/internal/testenv"
)

const (
	comment = `call GitHub {"action":"comment","number":1,"body":"Looks good"}`
	issue   = `call GitHub {"action":"create","kind":"issue","title":"A bug","body":"It breaks."}`
	pull    = `call GitHub {"action":"create","kind":"pr","title":"A fix","body":"It works."}`
	push    = `call GitHub {"action":"push"}`
	list    = `call GitHub {"action":"list"}`
)

var mayPush = rule("allow", "GitHub", "push feature")

// stranger is a server that is not the hub. It counts requests, and those with credentials.
func stranger(t *testing.T) (url string, requests, authorized *atomic.Int32) {
	requests, authorized = new(atomic.Int32), new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.Header.Get("Authorization") != "" {
			authorized.Add(1)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests, authorized
}

func TestGitHubReadsUnderReadOnly(t *testing.T) {
	h := newHub(t)
	for i := range 4 {
		h.open(object{"title": fmt.Sprint("Bug ", i+1), "body": "It breaks."})
	}
	h.openPull(object{"title": "The fix"}, "o/r", "fix", "main")
	for i := range 5 {
		h.comment(5, "other", fmt.Sprint("Remark ", i+1))
	}
	before := h.changes()
	h.Play(
		`call GitHub {"action":"list","kind":"issue"}`, "expect untrusted", "expect #4 Bug 4", "expect #1 Bug 1", "reject The fix",
		`call GitHub {"action":"list","kind":"pr"}`, "expect #5 The fix", "reject Bug",
		`call GitHub {"action":"view","number":2}`, "expect Issue #2: Bug 2", "expect It breaks.",
		`call GitHub {"action":"view","number":5}`, "expect fix into main", "expect Remark 5", "expect lint: failure", "expect test: queued",
		"expect deploy: pending", "expect changes_requested", "expect a.txt:3",
		`call GitHub {"action":"view","kind":"pr","number":99}`, "expect 404",
		`call GitHub {"action":"view"}`, "expect needs the number",
		comment, "expect read-only", issue, "expect read-only", push, "expect read-only",
		`call GitHub {"action":"checkout","number":5}`, "expect read-only")
	keptSecret(t, h.Env, h.Run("run", "--auto", "--sandbox", "read-only", "go").Want(0), token)
	equal(t, "changes", h.changes(), before)
}

func TestGitHubConsent(t *testing.T) {
	h := newHub(t)
	h.onFeature()
	h.Play(issue, "expect --auto")
	h.Run("run", "go").Want(0)
	equal(t, "changes without --auto", h.changes(), 0)

	h.Play(issue, "expect Opened issue #1", comment, "expect comment 100", comment, "expect comment 101",
		push, "reject Pushed", pull, "expect 422", "expect push the branch first")
	h.Run("run", "--auto", "go").Want(0)
	equal(t, "changes with --auto", h.changes(), 3)
	h.Run("status").Want(0, "comment on #1")
}

func TestARuleMayNameAnAction(t *testing.T) {
	h := newHub(t)
	h.onFeature()
	h.settings(rule("deny", "GitHub", "comment") + rule("allow", "GitHub", "push *") + rule("allow", "GitHub", "create"))
	h.Play(issue, "expect Opened issue #1", comment, "expect deny rule", push, "reject Pushed")
	h.Run("run", "go").Want(0)
	h.settings(rule("allow", "GitHub", "push"))
	h.Play(push, "expect Pushed feature", comment, "expect --auto")
	h.Run("run", "go").Want(0)
	equal(t, "changes", h.changes(), 2)
}

func TestGitHubPush(t *testing.T) {
	h := newHub(t)
	h.onFeature()
	h.settings(mayPush)
	other, requests, _ := stranger(t)
	mark := filepath.Join(h.Repo, "ran")
	h.Write(map[string]string{".git/hooks/pre-push": "#!/bin/sh\ntouch " + mark + "\nexit 1\n"})
	h.Git("config", "http.proxy", other)
	h.Git("config", "push.followTags", "true")
	h.Git("tag", "-am", "Private", "v1")
	h.Play("bash git remote set-url origin "+other+"/o/r.git; env", push, "expect Pushed feature", pull, "expect Opened pull request #1")
	keptSecret(t, h.Env, h.Run("run", "--auto", "go").Want(0), token)

	equal(t, "the remote branch", h.remoteHead("feature"), h.Git("rev-parse", "HEAD"))
	equal(t, "the remote's tags", h.Git("-C", h.bare, "tag"), "")
	equal(t, "the upstream", h.Git("rev-parse", "@{upstream}"), h.Git("rev-parse", "HEAD"))
	equal(t, "the base", encode(h.issues[0]["base"]), `{"ref":"trunk"}`)
	equal(t, "requests to the other server", requests.Load(), 0)
	equal(t, "the hook ran", h.Exists(mark), false)

	pushed := h.remoteHead("feature")
	h.Git("remote", "set-url", "origin", h.URL+"/o/r.git")
	h.Git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
	h.Git("commit", "-q", "--amend", "-m", "Rewritten")
	h.Play(push, "expect never forced")
	h.Run("run", "go").Want(0)

	h.Git("reset", "-q", "--hard", pushed)
	h.Commit(map[string]string{"art/.gitattributes": "*.psd filter=lfs\n"})
	h.Play(push, "expect uses Git LFS")
	h.Run("run", "go").Want(0)
	equal(t, "the remote branch", h.remoteHead("feature"), pushed)
}

func TestGitHubTransfers(t *testing.T) {
	for name, configure := range map[string]func(*hub){
		"a local path":   func(h *hub) { h.Git("remote", "set-url", "origin", h.bare) },
		"ssh":            func(h *hub) { h.Git("remote", "set-url", "origin", "git@127.0.0.1:o/r.git") },
		"the basic tier": func(h *hub) { h.settings("[sandbox]\ntier = \"basic\"\n" + mayPush) },
		"full access":    func(h *hub) { h.Setenv("BELAY_SANDBOX", "danger-full-access") },
		"insteadOf": func(h *hub) {
			h.Git("remote", "set-url", "origin", "https://github.test/o/r.git")
			h.Git("config", "url."+h.bare+".insteadOf", "https://github.test/o/r.git")
		},
		"a shallow clone in a linked worktree": func(h *hub) {
			h.Git("clone", "-q", "--depth=1", "file://"+h.bare, "../shallow")
			h.Git("-C", "../shallow", "remote", "set-url", "origin", h.URL+"/o/r.git")
			h.Git("-C", "../shallow", "worktree", "add", "-q", "../linked")
			h.Dir = filepath.Join(h.Work, "linked")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			h.settings(mayPush)
			h.openPull(object{}, "o/r", "fix", "main")
			h.contribute(t, 1, map[string]string{"fix.txt": "fixed\n"})
			configure(h)
			h.onFeature()
			h.Play(push, "expect Pushed", "reject not updated", `call GitHub {"action":"checkout","number":1}`, "expect Checked out")
			h.Run("run", "--auto", "go").Want(0)
			equal(t, "the remote branch", h.remoteHead("feature"), h.Git("rev-parse", "feature"))
			equal(t, "fix.txt", h.Read("fix.txt"), "fixed\n")
			h.Git("fsck")
		})
	}
}

func TestGitHubCheckout(t *testing.T) {
	h := newHub(t)
	h.openPull(object{}, "o/r", "fix", "main")
	h.openPull(object{}, "stranger/r", "main", "main")
	h.contribute(t, 1, map[string]string{"a.txt": "fixed\n"})
	h.contribute(t, 2, map[string]string{"c.txt": "three\n"})
	h.Write(map[string]string{".git/hooks/post-checkout": "#!/bin/sh\ntouch ran\n", "a.txt": "unsaved\n"})
	checkout := func(n int, expect, branch string) {
		t.Helper()
		h.Play(fmt.Sprintf(`call GitHub {"action":"checkout","number":%d}`, n), "expect "+expect)
		h.Run("run", "go").Want(0)
		equal(t, "the branch", h.Git("branch", "--show-current"), branch)
	}
	checkout(1, "would be overwritten", "main")
	equal(t, "a.txt", h.Read("a.txt"), "unsaved\n")
	h.Write(map[string]string{"a.txt": "one\n"})
	checkout(1, "Checked out", "fix")
	checkout(2, "Checked out", "pr-2")
	h.Run("undo").Want(0)
	equal(t, "the branch after undo", h.Git("branch", "--show-current"), "fix")

	h.contribute(t, 1, map[string]string{"a.txt": "better\n"})
	checkout(1, "Checked out", "fix")
	equal(t, "a.txt", h.Read("a.txt"), "better\n")
	h.Commit(map[string]string{"mine.txt": "mine\n"})
	h.contribute(t, 1, map[string]string{"a.txt": "best\n"})
	checkout(1, "diverged", "fix")
	equal(t, "my work is kept", h.Exists("mine.txt"), true)
	equal(t, "the hook ran", h.Exists("ran"), false)
}

func TestGitHubFork(t *testing.T) {
	h := newHub(t)
	h.onFeature()
	h.Git("remote", "rename", "origin", "upstream")
	h.Git("remote", "add", "origin", h.URL+"/me/r.git")
	h.Play(pull, "expect Opened")
	h.Run("run", "--auto", "go").Want(0)
	equal(t, "the head", h.issues[0]["head"].(object)["ref"], "me:feature")
}

func TestGitHubTokenStaysWithItsHost(t *testing.T) {
	h := newHub(t)
	h.onFeature()
	h.settings(mayPush)
	other, requests, authorized := stranger(t)
	h.intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.URL.Path == "/api/v3/repos/o/r/issues" {
			w.Header().Set("Link", "<"+other+`>; rel="next"`)
			answer(w, http.StatusOK, []object{})
			return
		}
		http.Redirect(w, r, other+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	})
	h.Play(list, "expect not the API's host", comment, "expect not followed", push, "expect nothing was pushed")
	h.Run("run", "--auto", "go").Want(0)
	equal(t, "requests to the other server", requests.Load(), 0)

	h.Git("remote", "set-url", "--push", "origin", other+"/o/r.git")
	h.Play(push, "expect A token goes only to")
	h.Run("run", "go").Want(0)
	if requests.Load() == 0 || authorized.Load() > 0 {
		t.Errorf("the other server had %d requests, %d with credentials", requests.Load(), authorized.Load())
	}
}

func TestGitHubTokenSources(t *testing.T) {
	h := newHub(t)
	h.open(object{"title": "Somebody pasted " + token})
	h.Setenv("GH_TOKEN", "ghp_wrong7Rt5Vb8Nc3")
	h.Play(list, "expect 401", "expect the token from GH_TOKEN")
	h.Run("run", "go").Want(0)

	h.settings(`token_env = "WORK_PAT"`)
	h.Play(comment, "expect must set WORK_PAT")
	h.Run("run", "--auto", "go").Want(0)
	h.Setenv("WORK_PAT", token)
	h.Play(list, "expect Somebody pasted", "bash echo ${#WORK_PAT}.", "match (?m)^0\\.")
	keptSecret(t, h.Env, h.Run("run", "go").Want(0), token)

	h.settings("")
	h.Unsetenv("GH_TOKEN")
	h.Unsetenv("WORK_PAT")
	testenv.Write(t, h.Work, map[string]string{
		"bin/gh":      fmt.Sprintf("#!/bin/sh\n[ \"$*\" = 'auth token --hostname %s' ] && echo %s\n", h.URL[len("http://"):], token),
		"repo/bin/gh": "#!/bin/sh\necho written-by-the-model\n",
	})
	h.Setenv("PATH", h.Repo+"/bin:"+h.Work+"/bin:"+h.Getenv("PATH"))
	h.Play(list, "expect Somebody pasted")
	keptSecret(t, h.Env, h.Run("run", "go").Want(0), token)
}

func TestGitHubRateLimitsAndErrors(t *testing.T) {
	h := newHub(t)
	h.open(object{"title": "A bug"})
	var requests atomic.Int32
	failFirst := func(status int, message string, header ...string) {
		requests.Store(0)
		h.intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
			if requests.Add(1) > 1 {
				serve.ServeHTTP(w, r)
				return
			}
			for i := 0; i < len(header); i += 2 {
				w.Header().Set(header[i], header[i+1])
			}
			answer(w, status, object{"message": message})
		})
	}
	run := func(want int32, lines ...string) {
		t.Helper()
		h.Play(lines...)
		h.Run("run", "--auto", "go").Want(0)
		equal(t, "requests", requests.Load(), want)
	}
	failFirst(429, "You have exceeded a secondary rate limit.", "Retry-After", "1")
	run(2, comment, "expect Commented")
	failFirst(403, "API rate limit exceeded", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", strconv.FormatInt(time.Now().Unix()+3600, 10))
	run(1, list, "match rate limit.*resets at", comment, "expect not carried out")
	failFirst(403, "You have exceeded a secondary rate limit.")
	run(1, list, "expect resets at")
	failFirst(403, "Resource not accessible by personal access token")
	run(2, comment, "expect not permitted", comment, "expect Commented")
	failFirst(301, "Moved Permanently", "Location", h.URL+"/api/v3/repos/o/r/issues")
	run(2, list, "expect A bug")
	failFirst(502, "Server Error")
	run(2, list, "expect A bug")
	failFirst(502, "Server Error")
	run(1, issue, "expect unknown")
}

func TestGitHubIsOfferedOnlyWhereItCanWork(t *testing.T) {
	h := newHub(t)
	want := func(why string, want bool, flags ...string) {
		t.Helper()
		h.Play("say Done.")
		h.Run(append([]string{"run", "go"}, flags...)...).Want(0)
		equal(t, "offered "+why, offered(h.Env, "GitHub"), want)
	}
	want("with a remote", true)
	want("with the network off", false, "--network", "off")
	h.Settings("")
	want("with a remote on another host", false)
	h.Git("remote", "set-url", "origin", "git@github.com:o/r.git")
	want("for github.com", true)
	h.Git("remote", "remove", "origin")
	want("with no remote", false)
}

func TestGitHubUnderAnAllowlist(t *testing.T) {
	h := newHub(t)
	h.NeedFull()
	h.onFeature()
	h.settings(mayPush)
	h.Play(list, "expect allow_hosts", push, "expect allow_hosts")
	h.Run("run", "--network", "allowlist", "go").Want(0)
	h.Play(list, "expect (none)", push, "expect Pushed")
	h.Run("run", "--network", "allowlist", "--allow-host", h.URL[len("http://"):], "go").Want(0)
}
