package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"belay/internal/network"
	"belay/internal/text"
)

// OAuth is the "oauth" key of an entry, for a server that does not let clients register.
type OAuth struct {
	ClientID, ClientSecret string
	// ClientMetadataURL is the address of a document that describes the client.
	ClientMetadataURL string
	CallbackPort      int
	// Scopes, apart by spaces, replace those that the server suggests.
	Scopes string
}

// A loginError is a refusal by a server that signing in may mend.
type loginError struct {
	server    string
	status    int
	challenge []string
}

func (e *loginError) Error() string {
	return fmt.Sprintf("HTTP %d %s; sign in with `belay mcp login %s`, or give a token in \"headers\"", e.status, http.StatusText(e.status), e.server)
}

// An authClient fetches the addresses that a server names for signing in. It reaches
// only public ones, the server's own and those that the settings allow.
type authClient struct {
	*http.Client
	next  http.RoundTripper
	check func(hostport string) error
	// refused is the last refusal, which the SDK may have swallowed.
	refused atomic.Pointer[error]
}

// authClient applies the network mode too if discovering is set.
func (h Host) authClient(s *Server, discovering bool) *authClient {
	origin, _ := url.Parse(s.URL) // validate has parsed it
	own := network.HostPort(origin)
	dialer := &network.Dialer{AllowPrivate: append(slices.Clone(h.AllowPrivate), own), Proxy: network.ProxyFromEnv(h.Getenv)}
	c := &authClient{next: dialer.Transport(nil), check: func(hostport string) error {
		if !discovering || hostport == own {
			return nil
		}
		return h.Network.Authorize("the sign-in", hostport)
	}}
	c.Client = &http.Client{Transport: c, Timeout: refreshLimit}
	if !discovering {
		// A redirect would take the refresh token along.
		c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return c
}

func (c *authClient) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	if err = c.check(network.HostPort(req.URL)); err != nil {
		c.refused.Store(new(fmt.Errorf("%s was not contacted: %w", req.URL.Host, err)))
		return nil, err
	}
	resp, err = c.next.RoundTrip(req)
	if private, ok := errors.AsType[*network.AddressError](err); ok {
		err = fmt.Errorf("%w; if you trust it, add %q to web.allow_private in your settings", private, network.HostPort(req.URL))
		c.refused.Store(new(err))
	} else if err == nil {
		resp.Body = boundedBody{http.MaxBytesReader(nil, resp.Body, maxMessage)}
	}
	return resp, err
}

// Login signs in to a server with OAuth, and stores the tokens. It returns the number
// of tools that the server then offers.
func Login(ctx context.Context, s *Server, h Host, user User) (tools int, err error) {
	switch {
	case s.Err != nil:
		return 0, s.Err
	case s.URL == "":
		return 0, errors.New(`it runs on this machine, so there is nothing to sign in to; give its credentials in "env"`)
	case !s.signsIn():
		return 0, errors.New(`it has an Authorization header; remove that from "headers" to sign in instead`)
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = errors.New(text.Shorten(strings.Join(strings.Fields(h.Redactor.String(s.hide(err.Error()))), " "), 800))
		}
	}()
	store := h.tokenStore(s)
	earlier, err := store.load()
	if err != nil {
		return 0, err
	}
	// A server may show its tools to anyone, and ask for a sign-in only at a call.
	challenge := earlier.Challenge
	_, err = probe(ctx, s, h, nil)
	if refusal, ok := errors.AsType[*loginError](err); ok {
		challenge = refusal.challenge
	} else if err != nil {
		return 0, err
	}
	open := err == nil && challenge == nil

	if err := authorize(ctx, s, h, store, user, challenge, earlier); err != nil && open {
		return 0, fmt.Errorf("it works with no sign-in, and offers none that belay can use (%w)", err)
	} else if err != nil {
		return 0, err
	}
	if tools, err = probe(ctx, s, h, store); err != nil {
		return 0, fmt.Errorf("you are signed in, but it does not let belay in: %w", err)
	}
	return tools, nil
}

// probe counts a server's tools, with the tokens in store or with none.
func probe(ctx context.Context, s *Server, h Host, store *tokenStore) (int, error) {
	c := &Client{server: s, host: h, tokens: store}
	defer c.Close()
	tools, err := c.Tools(ctx)
	return len(tools), err
}

// authorize runs the SDK's flow, as an answer to the server's challenge.
func authorize(ctx context.Context, s *Server, h Host, store *tokenStore, user User, challenge []string, earlier signIn) error {
	back, err := listen(s.OAuth.CallbackPort)
	if err != nil {
		return err
	}
	defer back.close()
	client, resource := h.authClient(s, true), ""
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: back.url, Client: client.Client, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "belay", RedirectURIs: []string{back.url}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
		ScopeFilter: func(suggested []string) []string {
			if s.OAuth.Scopes != "" {
				return strings.Fields(s.OAuth.Scopes)
			}
			// A call was refused for want of a scope: ask for it, and keep what was granted.
			if missing := scopesIn(earlier.Challenge); missing != nil {
				return slices.Compact(slices.Sorted(slices.Values(slices.Concat(suggested, earlier.Scopes, missing))))
			}
			return suggested
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			page, err := url.Parse(args.URL)
			if err != nil || page.Scheme != "https" && page.Scheme != "http" {
				return nil, errors.New("its sign-in page is not a web address")
			}
			resource = page.Query().Get("resource")
			return back.await(ctx, page, user)
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, t *oauth2.Token) (oauth2.TokenSource, error) {
			_, err := store.update(func(in *signIn) error {
				*in = signIn{
					AccessToken: t.AccessToken, RefreshToken: t.RefreshToken, Expiry: t.Expiry, Resource: resource, Scopes: c.Scopes,
					TokenURL: c.Endpoint.TokenURL, AuthStyle: c.Endpoint.AuthStyle, ClientID: c.ClientID, ClientSecret: c.ClientSecret,
				}
				return nil
			})
			return oauth2.StaticTokenSource(t), err
		},
	}
	if o := s.OAuth; o.ClientMetadataURL != "" {
		config.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: o.ClientMetadataURL}
	}
	if o := s.OAuth; o.ClientID != "" {
		config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: o.ClientID}
		if o.ClientSecret != "" {
			config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
		}
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, nil)
	if err != nil {
		return err
	}
	err = handler.Authorize(ctx, req, &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{challengeHeader: challenge}, Body: http.NoBody})
	switch refused := client.refused.Load(); {
	case err == nil:
	case refused != nil:
		return cmp.Or(ctx.Err(), *refused)
	case resource == "" && s.OAuth.ClientID == "" && strings.Contains(err.Error(), "regist"):
		return fmt.Errorf(`register belay with the service yourself, and put the clientId in the entry's "oauth": %w`, err)
	}
	return err
}

func scopesIn(challenge []string) []string {
	parsed, _ := oauthex.ParseWWWAuthenticate(challenge) // one that cannot be read names none
	for _, c := range parsed {
		if scopes := strings.Fields(c.Params["scope"]); len(scopes) > 0 {
			return scopes
		}
	}
	return nil
}
