package harness

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"

	"belay/internal/testenv"
)

// PushPassword is what the remote of GuardedRemote demands.
const PushPassword = "made-up-push-password-71c9"

// GuardedRemote makes "origin" a repository on loopback that demands a password,
// and puts that in the user's credential store. It returns a function that lists
// the remote's branches.
func (e *Env) GuardedRemote() (branches func() string) {
	e.t.Helper()
	git, err := exec.LookPath("git")
	e.check(err)
	remote := filepath.Join(e.Work, "remotes", "r.git")
	e.Git("init", "-q", "--bare", remote)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(remote), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=u"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != PushPassword {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	e.t.Cleanup(server.Close)
	e.Git("remote", "add", "origin", server.URL+"/r.git")
	testenv.Write(e.t, e.Home, map[string]string{
		".gitconfig":       gitConfig + "[credential]\n\thelper = store\n",
		".git-credentials": strings.Replace(server.URL, "//", "//u:"+PushPassword+"@", 1) + "\n",
	})
	return func() string {
		return strings.Join(strings.Fields(e.Git("-C", remote, "branch", "--format=%(refname:short)")), " ")
	}
}
