package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"belay/internal/safefile"
)

const (
	signInVersion  = 1
	maxSignInBytes = 1 << 20
	refreshLimit   = 30 * time.Second
	// earlyBy renews a token that might expire on its way.
	earlyBy = 10 * time.Second
)

// A signIn is what is stored of a user's sign-in to one server.
type signIn struct {
	Version      int              `json:"version"`
	AccessToken  string           `json:"access_token,omitempty"`
	RefreshToken string           `json:"refresh_token,omitempty"`
	Expiry       time.Time        `json:"expiry,omitzero"`
	TokenURL     string           `json:"token_url,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style,omitempty"`
	ClientID     string           `json:"client_id,omitempty"`
	ClientSecret string           `json:"client_secret,omitempty"`
	Resource     string           `json:"resource,omitempty"`
	Scopes       []string         `json:"scopes,omitempty"`
	// Challenge is the WWW-Authenticate header with which the server last refused a
	// request. It tells the next sign-in which scopes are missing.
	Challenge []string `json:"challenge,omitempty"`
}

// A tokenStore holds the sign-in to one URL. It goes by the URL and not by the name, so
// that an entry which takes over a name does not get its token.
type tokenStore struct {
	path   string
	client *http.Client // for the token endpoint
	learn  func(secrets ...string)
	mu     sync.Mutex // held with the file's lock
}

func tokenPath(dataDir, address string) string {
	sum := sha256.Sum256([]byte(address))
	return filepath.Join(dataDir, "mcp", fmt.Sprintf("%x.json", sum[:16]))
}

func (h Host) tokenStore(s *Server) *tokenStore {
	return &tokenStore{path: tokenPath(h.DataDir, s.URL), client: h.authClient(s, false).Client, learn: h.Redactor.Add}
}

// load returns the zero value if there is no sign-in, or only a damaged one.
func (t *tokenStore) load() (in signIn, err error) {
	data, err := safefile.ReadHeadFollow(t.path, maxSignInBytes)
	if errors.Is(err, fs.ErrNotExist) || err == nil && json.Unmarshal(data, &in) != nil {
		return signIn{}, nil
	}
	if in.Version > signInVersion {
		return signIn{}, errors.New("a newer belay has stored its sign-in; upgrade belay")
	}
	t.learn(in.AccessToken, in.RefreshToken, in.ClientSecret)
	return in, err
}

// update changes the sign-in under a lock that other belays take too. A refresh token
// may work only once.
func (t *tokenStore) update(change func(*signIn) error) (signIn, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lock, err := safefile.TryLock(t.path+".lock", 2*refreshLimit)
	if err != nil {
		return signIn{}, err
	}
	defer lock.Unlock()
	in, err := t.load()
	if err == nil {
		err = change(&in)
	}
	if err != nil {
		return in, err
	}
	in.Version = signInVersion
	t.learn(in.AccessToken, in.RefreshToken, in.ClientSecret)
	data, err := json.Marshal(in)
	if err == nil {
		err = safefile.WriteFile(t.path, data, 0o600)
	}
	return in, err
}

// wait returns once no update is running, so that belay does not exit with a new
// refresh token unsaved.
func (t *tokenStore) wait() {
	t.mu.Lock()
	defer t.mu.Unlock()
}

// token returns the access token, or "" if there is none. It renews one that has
// expired, or that is the one which the server has rejected.
func (t *tokenStore) token(rejected string) (string, error) {
	spent := func(in signIn) bool {
		return in.RefreshToken != "" && (in.AccessToken == rejected || !in.Expiry.IsZero() && time.Until(in.Expiry) < earlyBy)
	}
	in, err := t.load()
	if seen := in.AccessToken; err == nil && spent(in) {
		in, err = t.update(func(in *signIn) error {
			if in.AccessToken != seen || !spent(*in) {
				return nil // another belay was first
			}
			return t.refresh(in)
		})
	}
	return in.AccessToken, err
}

func (t *tokenStore) refresh(in *signIn) error {
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, t.client), refreshLimit)
	defer cancel()
	// oauth2.Config cannot add the resource to a refresh, which MCP requires.
	request := clientcredentials.Config{
		ClientID: in.ClientID, ClientSecret: in.ClientSecret, TokenURL: in.TokenURL, AuthStyle: in.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {in.RefreshToken}, "resource": {in.Resource}},
	}
	token, err := request.Token(ctx)
	switch refusal, answered := errors.AsType[*oauth2.RetrieveError](err); {
	case err == nil:
		in.AccessToken, in.RefreshToken, in.Expiry = token.AccessToken, token.RefreshToken, token.Expiry
	case answered && (refusal.ErrorCode == "invalid_grant" || refusal.ErrorCode == "invalid_client"):
		in.AccessToken, in.RefreshToken = "", ""
	case answered:
		return fmt.Errorf("the sign-in could not be renewed: HTTP %d %.100s", refusal.Response.StatusCode, refusal.ErrorCode)
	default:
		return fmt.Errorf("the sign-in could not be renewed: %w", err)
	}
	return nil
}

// forget removes the stored sign-in to a URL, if there is one.
func forget(dataDir, address string) error {
	if err := os.Remove(tokenPath(dataDir, address)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
