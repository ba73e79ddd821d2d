package settings_test

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

func TestRuleLendsCredentialsToOnePush(t *testing.T) {
	const password = "made-up-push-password-71c9"
	e := harness.New(t)
	e.Commit(map[string]string{"a.txt": "a\n"})
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	remote := filepath.Join(t.TempDir(), "r.git")
	e.Git("init", "-q", "--bare", remote)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(remote), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=u"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	e.Git("remote", "add", "origin", server.URL+"/r.git")
	testenv.Write(t, e.Home, map[string]string{
		".gitconfig":       "[credential]\n\thelper = store\n",
		".git-credentials": strings.Replace(server.URL, "//", "//u:"+password+"@", 1) + "\n",
	})
	e.Settings(`rules = [
  {action = "allow", tool = "Bash", pattern = "git push origin HEAD:refs/heads/lent", integrations = ["git-credentials"]},
  {action = "allow", tool = "Bash", pattern = "git push origin HEAD:refs/heads/bare"},
]`)
	e.Play(
		"bash git push origin HEAD:refs/heads/lent; tar c ~/.git-credentials", "expect run it on its own",
		"bash git push origin HEAD:refs/heads/lent", "expect new branch",
		"bash git push origin HEAD:refs/heads/bare", "reject new branch",
		"say Done.")
	e.Run("run", "--auto", "push").Want(0)
	if got := strings.TrimSpace(e.Git("-C", remote, "branch")); got != "lent" {
		t.Errorf("the remote has %q", got)
	}
	if strings.Contains(e.Sent()+e.Stored(), password) {
		t.Error("the password was sent or stored")
	}
}
