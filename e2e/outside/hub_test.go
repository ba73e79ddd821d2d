package outside

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

const token = "ghp_made0up4Kq9ZxP2mLw7Rt5Vb8Nc3"

// A hub is a GitHub Enterprise server with one repository, o/r. Its API follows
// GitHub's REST documentation, with two items a page; its git is git http-backend.
type hub struct {
	*harness.Env
	URL, bare string

	mu       sync.Mutex
	issues   []object // pull requests among them
	comments map[int][]object
	pushes   int
	// around, if set, decides when and whether a request is served.
	around func(w http.ResponseWriter, r *http.Request, serve http.Handler)
}

// newHub returns a hub that is the origin of a new Env's repository.
func newHub(t *testing.T) *hub {
	t.Parallel()
	h := &hub{Env: harness.New(t), comments: map[int][]object{}}
	h.bare = filepath.Join(h.Work, "hub", "o", "r.git")
	h.Commit(map[string]string{"a.txt": "one\n"})
	h.Git("clone", "-q", "--bare", "--no-hardlinks", ".", h.bare)

	mux := http.NewServeMux()
	mux.Handle("/api/v3/", http.StripPrefix("/api/v3", h.api()))
	mux.HandleFunc("/o/r.git/", h.git)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		around := h.around
		h.mu.Unlock()
		if around == nil {
			mux.ServeHTTP(w, r)
		} else {
			around(w, r, mux)
		}
	}))
	t.Cleanup(server.Close)
	h.URL = server.URL
	h.Git("remote", "add", "origin", h.URL+"/o/r.git")
	h.Setenv("GH_TOKEN", token)
	h.settings("")
	return h
}

// settings adds more to the [github] table and after it.
func (h *hub) settings(more string) {
	h.Settings(fmt.Sprintf("[github]\napi_url = %q\n%s", h.URL+"/api/v3", more))
}

func (h *hub) intercept(around func(http.ResponseWriter, *http.Request, http.Handler)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.around = around
}

// changes counts the issues, comments and pushes that the hub has taken.
func (h *hub) changes() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	n := len(h.issues) + h.pushes
	for _, comments := range h.comments {
		n += len(comments)
	}
	return n
}

func (h *hub) stamp(item object, id int, author string) object {
	item["id"], item["user"], item["created_at"] = id, object{"login": author}, time.Now().UTC().Format(time.RFC3339)
	item["html_url"] = fmt.Sprintf("%s/o/r/%d", h.URL, id)
	return item
}

func (h *hub) open(item object) object {
	item["number"], item["state"] = len(h.issues)+1, "open"
	h.issues = append(h.issues, h.stamp(item, len(h.issues)+1, "me"))
	return item
}

func (h *hub) openPull(item object, repo, branch, base string) object {
	item["pull_request"], item["base"] = object{}, object{"ref": base}
	item["head"] = object{"ref": branch, "sha": "abc123", "repo": object{"full_name": repo}}
	return h.open(item)
}

func (h *hub) comment(number int, author string, body any) object {
	item := h.stamp(object{"body": body}, 100+len(h.comments[number]), author)
	h.comments[number] = append(h.comments[number], item)
	return item
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, encode(body))
}

func (h *hub) paged(w http.ResponseWriter, r *http.Request, items []object) {
	query := r.URL.Query()
	from, _ := strconv.Atoi(query.Get("after"))
	if from+2 < len(items) {
		query.Set("after", strconv.Itoa(from+2))
		link := h.URL + "/api/v3" + r.URL.Path
		w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="first", <%[1]s?%s>; rel="next"`, link, query.Encode()))
	}
	answer(w, http.StatusOK, items[from:min(from+2, len(items))])
}

func (h *hub) api() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, handle func(w http.ResponseWriter, r *http.Request, number int, body object)) {
		mux.HandleFunc(strings.Replace(pattern, "~", "/repos/o/r", 1), func(w http.ResponseWriter, r *http.Request) {
			h.mu.Lock()
			defer h.mu.Unlock()
			var body object
			number, _ := strconv.Atoi(r.PathValue("n"))
			switch {
			case r.Header.Get("Authorization") != "Bearer "+token:
				answer(w, http.StatusUnauthorized, object{"message": "Bad credentials"})
			case number > len(h.issues):
				answer(w, http.StatusNotFound, object{"message": "Not Found"})
			case r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&body) != nil:
				answer(w, http.StatusBadRequest, object{"message": "Problems parsing JSON"})
			default:
				handle(w, r, number, body)
			}
		})
	}
	for pattern, body := range map[string]any{
		"GET /user": object{"login": "me"},
		"GET ~":     object{"default_branch": "trunk"},
		"GET ~/commits/abc123/check-runs": object{"check_runs": []object{
			{"name": "lint", "status": "completed", "conclusion": "failure"}, {"name": "test", "status": "queued"},
		}},
		"GET ~/commits/abc123/status": object{"statuses": []object{{"context": "deploy", "state": "pending"}}},
		"GET ~/pulls/{n}/reviews":     []object{{"state": "CHANGES_REQUESTED", "body": "Not yet."}},
		"GET ~/pulls/{n}/comments":    []object{{"path": "a.txt", "line": 3, "body": "A typo."}},
	} {
		route(pattern, func(w http.ResponseWriter, _ *http.Request, _ int, _ object) { answer(w, http.StatusOK, body) })
	}
	for _, kind := range []string{"issues", "pulls"} {
		route("GET ~/"+kind, func(w http.ResponseWriter, r *http.Request, _ int, _ object) {
			items := slices.DeleteFunc(slices.Clone(h.issues), func(i object) bool { return kind == "pulls" && i["head"] == nil })
			slices.Reverse(items)
			h.paged(w, r, items)
		})
		route("GET ~/"+kind+"/{n}", func(w http.ResponseWriter, _ *http.Request, n int, _ object) {
			answer(w, http.StatusOK, h.issues[n-1])
		})
	}
	route("GET ~/issues/{n}/comments", func(w http.ResponseWriter, r *http.Request, n int, _ object) { h.paged(w, r, h.comments[n]) })
	route("POST ~/issues/{n}/comments", func(w http.ResponseWriter, _ *http.Request, n int, body object) {
		answer(w, http.StatusCreated, h.comment(n, "me", body["body"]))
	})
	route("POST ~/issues", func(w http.ResponseWriter, _ *http.Request, _ int, body object) {
		answer(w, http.StatusCreated, h.open(body))
	})
	route("POST ~/pulls", func(w http.ResponseWriter, _ *http.Request, _ int, body object) {
		head := body["head"].(string)
		if exec.Command("git", "-C", h.bare, "rev-parse", "--verify", head).Run() != nil && !strings.Contains(head, ":") {
			answer(w, http.StatusUnprocessableEntity, object{
				"message": "Validation Failed", "errors": []object{{"resource": "PullRequest", "field": "head", "code": "invalid"}},
			})
			return
		}
		answer(w, http.StatusCreated, h.openPull(maps.Clone(body), "o/r", head, body["base"].(string)))
	})
	return mux
}

func (h *hub) git(w http.ResponseWriter, r *http.Request) {
	if _, password, _ := r.BasicAuth(); password != token {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	git, _ := exec.LookPath("git")
	backend := cgi.Handler{Path: git, Args: []string{"http-backend"}, Dir: h.Work, Stderr: io.Discard, Env: []string{
		"GIT_PROJECT_ROOT=" + filepath.Join(h.Work, "hub"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me",
	}}
	if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
		h.mu.Lock()
		h.pushes++
		h.mu.Unlock()
	}
	backend.ServeHTTP(w, r)
}

// contribute adds a commit to pull request n, as its author would.
func (h *hub) contribute(t *testing.T, n int, files map[string]string) {
	dir := filepath.Join(h.Work, fmt.Sprint("author", n))
	if !h.Exists(dir) {
		h.Git("clone", "-q", h.bare, dir)
	}
	testenv.Write(t, dir, files)
	testenv.Git(t, dir, "add", "-A")
	testenv.Git(t, dir, "commit", "-qm", "Contribute")
	testenv.Git(t, dir, "push", "-q", "origin", fmt.Sprintf("HEAD:refs/pull/%d/head", n))
}

// remoteHead returns the commit of a branch in the bare repository, or "".
func (h *hub) remoteHead(branch string) string {
	return h.Git("-C", h.bare, "for-each-ref", "--format=%(objectname)", "refs/heads/"+branch)
}

// onFeature makes a branch with a commit that the hub lacks.
func (h *hub) onFeature() {
	h.Git("switch", "-qc", "feature")
	h.Commit(map[string]string{"b.txt": "two\n"})
}
