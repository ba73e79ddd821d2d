package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gh "github.com/google/go-github/v93/github"

	"belay/internal/gate/ledger"
	"belay/internal/network"
)

const (
	requestTimeout = 30 * time.Second
	maxResponse    = 32 << 20
	maxRedirects   = 5
	maxAttempts    = 3
	// maxWait is the longest rate limit that is waited out and not reported.
	maxWait = 15 * time.Second
	// maxItems and maxPages bound one listing.
	maxItems = 2000
	maxPages = 100
)

var errInsecure = errors.New("[github] api_url must be https, or the token would cross the network in the clear")

// A Client uses the REST API for one repository. It is safe for concurrent use.
type Client struct {
	site  Site
	repo  Remote
	creds *Credentials
	api   func() (*gh.Client, error)

	// notBefore is the end of the last rate limit, and skew how far the server's
	// clock is ahead, both in nanoseconds.
	notBefore, skew atomic.Int64
}

// NewClient returns a client for repo. It does no work until it is used.
func NewClient(site Site, repo Remote, creds *Credentials) *Client {
	return &Client{site: site, repo: repo, creds: creds, api: sync.OnceValues(func() (*gh.Client, error) {
		if site.API.Scheme != "https" && !site.loopback() {
			return nil, errInsecure
		}
		return gh.NewClient(
			gh.WithURLs(new(site.API.String()), nil), gh.WithUserAgent("belay"), gh.WithDisableRateLimitCheck(),
			gh.WithHTTPClient(&http.Client{
				Transport: &authorizer{site, creds, network.NewTransport(creds.cfg.Getenv)}, Timeout: requestTimeout, CheckRedirect: site.checkRedirect,
			}))
	})}
}

// checkRedirect follows a repository that was renamed, and leaves any other
// redirect to be reported.
func (s Site) checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects || req.Method != via[0].Method || !sameOrigin(req.URL, s.API) {
		return http.ErrUseLastResponse
	}
	return nil
}

// An authorizer sends requests, with the token, to the API's origin and no other.
type authorizer struct {
	site  Site
	creds *Credentials
	next  http.RoundTripper
}

func (a *authorizer) RoundTrip(req *http.Request) (*http.Response, error) {
	if !sameOrigin(req.URL, a.site.API) {
		return nil, fmt.Errorf("not following a link to %s, which is not the API's host", req.URL.Host)
	}
	if token, _ := a.creds.get(req.Context()); token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := a.next.RoundTrip(req)
	if err == nil {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(resp.Body, maxResponse), resp.Body}
	}
	return resp, err
}

// An apiError is a request that GitHub turned down.
type apiError struct {
	status  int
	message string
}

func (e *apiError) Error() string { return e.message }

func notFound(err error) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.status == http.StatusNotFound
}

func (c *Client) path(format string, args ...any) string {
	return "repos/" + c.repo.FullName() + fmt.Sprintf(format, args...)
}

func (c *Client) get(ctx context.Context, path string, v any) error {
	_, err := c.do(ctx, http.MethodGet, path, nil, v)
	return err
}

// post's error wraps ledger.ErrUnknown if GitHub may have acted on the request.
func (c *Client) post(ctx context.Context, path string, body, v any) error {
	if token, _ := c.creds.get(ctx); token == "" {
		return fmt.Errorf("there is no GitHub token, so nothing was sent; %s", c.creds.hint())
	}
	_, err := c.do(ctx, http.MethodPost, path, body, v)
	return err
}

// do makes a request, and returns the link to the next page. It repeats a POST
// only after a rate limit, which GitHub applies before it acts.
func (c *Client) do(ctx context.Context, method, path string, body, v any) (next string, err error) {
	api, err := c.api()
	if err != nil {
		return "", err
	}
	for attempt := 1; ; attempt++ {
		if err := c.awaitLimit(ctx); err != nil {
			return "", err
		}
		var connected atomic.Bool
		req, err := api.NewRequest(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
		}), method, path, body)
		if err != nil {
			return "", err
		}
		resp, err := api.Do(req, v)
		status := 0
		if resp != nil && resp.Response != nil {
			status = resp.StatusCode
			if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
				c.skew.Store(int64(time.Until(date)))
			}
		}
		if err == nil {
			return nextLink(resp.Header.Get("Link")), nil
		}
		switch wait, limited := c.rateLimit(resp, err); {
		case limited:
			if c.notBefore.Store(time.Now().Add(wait).UnixNano()); attempt == maxAttempts {
				return "", c.limitError()
			}
		case status/100 == 3 || status/100 == 4:
			return "", c.explain(ctx, status, err)
		case method == http.MethodPost && connected.Load():
			return "", fmt.Errorf("GitHub gave no clear answer (%w), so %w", err, ledger.ErrUnknown)
		case status < 500 || attempt > 1:
			return "", fmt.Errorf("the request to GitHub failed: %w", err)
		}
	}
}

// rateLimit follows GitHub's documented order: Retry-After, then the reset time
// of an exhausted limit, then a minute.
func (c *Client) rateLimit(resp *gh.Response, err error) (wait time.Duration, limited bool) {
	if resp == nil || resp.Response == nil || resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if secs, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31); err == nil {
		return time.Duration(secs) * time.Second, true
	}
	if primary, ok := errors.AsType[*gh.RateLimitError](err); ok && !primary.Rate.Reset.IsZero() {
		return max(time.Until(primary.Rate.Reset.Time)-time.Duration(c.skew.Load()), time.Second), true
	}
	return time.Minute, resp.StatusCode == http.StatusTooManyRequests || strings.Contains(strings.ToLower(err.Error()), "rate limit")
}

// awaitLimit makes no request during a rate limit, for which GitHub may ban a client.
func (c *Client) awaitLimit(ctx context.Context) error {
	wait := time.Until(time.Unix(0, c.notBefore.Load()))
	if wait > maxWait {
		return c.limitError()
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) limitError() error {
	end := time.Unix(0, c.notBefore.Load())
	return fmt.Errorf("GitHub's rate limit is reached, and the request was not carried out. It resets at %s, in %s; do not retry before then",
		end.UTC().Format("15:04:05 MST"), max(time.Until(end), 0).Round(time.Second))
}

func (c *Client) explain(ctx context.Context, status int, err error) error {
	message := http.StatusText(status)
	if reply, ok := errors.AsType[*gh.ErrorResponse](err); ok {
		message = cmp.Or(reply.Message, message)
		for _, detail := range reply.Errors {
			message += "; " + cmp.Or(detail.Message, detail.Field+" is "+detail.Code)
		}
	}
	message = fmt.Sprintf("GitHub answered %d: %.1000s", status, message)
	switch token := c.creds.describe(ctx); {
	case status == http.StatusUnauthorized:
		message += fmt.Sprintf(". It did not accept %s; %s", token, c.creds.hint())
	case status == http.StatusForbidden:
		message += fmt.Sprintf(". This is not permitted to %s", token)
	case status == http.StatusNotFound:
		message += fmt.Sprintf(". Either %s has no such thing, or it is private and hidden from %s", c.repo.FullName(), token)
	case status/100 == 3:
		message += ". The redirect was not followed; if the repository has moved, the user must update the remote"
	}
	return &apiError{status, message}
}
