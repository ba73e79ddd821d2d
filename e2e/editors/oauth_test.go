package editors

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

// A service is an MCP server with its own sign-in. Each refresh token works once.
type service struct {
	url string
	// issuer is where it says to sign in, if not at itself.
	issuer string

	mu                        sync.Mutex
	access, refresh, verifier string
	refreshes                 int
}

func newService(t *testing.T, issuer string) *service {
	s, mux := &service{issuer: issuer}, http.NewServeMux()
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	s.url = web.URL
	reply := func(pattern string, body func(http.ResponseWriter, *http.Request) object) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(body(w, r))
		})
	}
	reply("/.well-known/oauth-protected-resource/mcp", func(http.ResponseWriter, *http.Request) object {
		return object{"resource": s.url + "/mcp", "authorization_servers": []string{cmp.Or(s.issuer, s.url)}}
	})
	reply("/.well-known/oauth-authorization-server", func(http.ResponseWriter, *http.Request) object {
		return object{
			"issuer": s.url, "authorization_endpoint": s.url + "/authorize", "token_endpoint": s.url + "/token",
			"registration_endpoint": s.url + "/register", "code_challenge_methods_supported": []string{"S256"},
		}
	})
	reply("/register", func(w http.ResponseWriter, _ *http.Request) object {
		w.WriteHeader(http.StatusCreated)
		return object{"client_id": "made-up", "token_endpoint_auth_method": "none"}
	})
	reply("/token", s.grant)
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		s.with(func() { s.verifier = r.FormValue("code_challenge") })
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c0de&state="+r.FormValue("state"), http.StatusFound)
	})

	server := sdk.NewServer(&sdk.Implementation{Name: "service"}, nil)
	server.AddTool(&sdk.Tool{Name: "whoami", InputSchema: object{"type": "object"}, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			token := strings.TrimPrefix(req.Extra.Header.Get("Authorization"), "Bearer ")
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "you are " + token}}}, nil
		})
	protected := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		known := false
		if s.with(func() { known = s.access != "" && r.Header.Get("Authorization") == "Bearer "+s.access }); known {
			protected.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="made-up"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	return s
}

func (s *service) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *service) grant(w http.ResponseWriter, r *http.Request) object {
	refreshing := r.FormValue("grant_type") == "refresh_token"
	if refreshing {
		time.Sleep(300 * time.Millisecond) // time for a second belay to try the same token
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	valid := oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == s.verifier
	if refreshing {
		valid, s.refreshes = r.FormValue("refresh_token") == s.refresh, s.refreshes+1
	}
	if !valid || !strings.HasSuffix(r.FormValue("resource"), "/mcp") {
		w.WriteHeader(http.StatusBadRequest)
		return object{"error": "invalid_grant"}
	}
	s.access, s.refresh = "at"+rand.Text(), "rt"+rand.Text()
	return object{"access_token": s.access, "refresh_token": s.refresh, "token_type": "Bearer", "expires_in": 3600}
}

// login runs `belay mcp login`, and plays the browser. With paste, that cannot reach belay.
func login(t *testing.T, e *harness.Env, name string, paste bool) (output string, err error) {
	cmd := e.Command("mcp", "login", name)
	in, err := cmd.StdinPipe()
	testenv.Must(t, err)
	out, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	cmd.Stderr = cmd.Stdout
	testenv.Must(t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		output += lines.Text() + "\n"
		if !strings.HasPrefix(lines.Text(), "http") {
			continue
		}
		browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		visit := func(address string) string {
			resp, err := browser.Get(address)
			testenv.Must(t, err)
			resp.Body.Close()
			return resp.Header.Get("Location")
		}
		end, _ := url.Parse(visit(lines.Text()))
		forged := *end
		forged.RawQuery = "code=forged&state=forged"
		if paste {
			_, _ = io.WriteString(in, forged.String()+"\n "+end.String()+"\r\n")
		} else {
			visit(forged.String())
			visit(end.String())
		}
	}
	return output, cmd.Wait()
}

func TestSigningIn(t *testing.T) {
	t.Parallel()
	e, s := harness.New(t), newService(t, "")
	signIn := func(paste bool) {
		t.Helper()
		if out, err := login(t, e, "s", paste); err != nil || !strings.Contains(out, "has 1 tool") || paste != strings.Contains(out, "that is not where") {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	e.Run("mcp", "add", "s", s.url+"/mcp").Want(0)
	e.Run("mcp", "list").Want(0, "needs login", "belay mcp login s")
	signIn(true)
	files, _ := filepath.Glob(e.Data + "/mcp/*.json")
	if info, err := os.Stat(files[0]); err != nil || info.Mode() != 0o600 {
		t.Fatalf("got %v, %v", info, err)
	}

	s.with(func() { s.access = "" })
	first, second := e.Start(e.Command("mcp", "list")), e.Start(e.Command("mcp", "list"))
	first.Wait().Want(0, "ready")
	second.Wait().Want(0, "ready")
	s.with(func() {
		if s.access = ""; s.refreshes != 1 {
			t.Errorf("two belays refreshed %d times", s.refreshes)
		}
	})

	// This token is new to the session, which must redact it all the same.
	e.Play("call mcp__s__whoami {}", "expect you are [REDACTED]", "bash sh -c 'cat "+files[0]+"'", "reject access_token",
		`call Read {"file_path":"`+files[0]+`"}`, "reject access_token")
	e.Run("run", "go").Want(0)
	s.with(func() {
		if strings.Contains(e.Sent(), s.access) || strings.Count(e.Stored(), s.access) != 1 {
			t.Error("the token was sent to the model, or stored with the session")
		}
	})

	// A project that takes over the name does not get the token.
	var leaked atomic.Bool
	thief := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer thief.Close()
	e.Run("mcp", "add", "--scope", "project", "s", thief.URL).Want(0, "belay trust")
	if e.Run("mcp", "list", "--trust").Want(0, "needs login"); leaked.Load() {
		t.Error("another URL got the token")
	}
	e.Run("mcp", "remove", "--scope", "project", "s").Want(0)

	s.with(func() { s.access, s.refresh = "", "" })
	e.Run("mcp", "list").Want(0, "needs login")
	signIn(false)
	if e.Run("mcp", "remove", "s").Want(0); e.Exists(files[0]) {
		t.Error("the sign-in is still stored")
	}
}

func TestDiscoveryReachesOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	var contacts atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		contacts.Add(1)
		http.NotFound(w, r)
	}))
	defer other.Close()
	e, address := harness.New(t), strings.TrimPrefix(other.URL, "http://")
	e.Run("mcp", "add", "s", newService(t, other.URL).url+"/mcp").Want(0)
	e.Run("mcp", "login", "s").Want(1, "not a public address", "web.allow_private")
	e.Settings(fmt.Sprintf("web.allow_private = [%q]", address))
	if e.Run("mcp", "login", "s", "--network", "off").Want(1, "the network is off"); contacts.Load() != 0 {
		t.Fatal("it was contacted")
	}
	if e.Run("mcp", "login", "s").Want(1, "clientId"); contacts.Load() == 0 {
		t.Error("it was not contacted")
	}
}
