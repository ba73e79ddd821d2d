package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/gate/ledger"
)

const (
	defaultStartupSecs = 30
	defaultCallSecs    = 120
	maxTools           = 1000
	// handshakeVersion is the last version that begins with "initialize". It is
	// tried first because many servers hang or exit on any other first message.
	handshakeVersion = "2025-11-25"
)

// A Tool is a server's tool, with a schema that every provider accepts.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
	ReadOnly          bool

	resources bool // belay adds it, to read the server's resources
}

// A Client talks to one server, and starts it again after it has gone away. It
// is safe for concurrent use. No error of its methods holds a variable's value.
type Client struct {
	server *Server
	host   Host
	tokens *tokenStore // nil if the server is not signed in to
	stale  atomic.Bool

	mu   sync.Mutex
	link *link // nil before the first use, and after Close
}

// A link is one life of a server's connection.
type link struct {
	session *sdk.ClientSession
	process *process // nil over HTTP
	release func()
	broken  atomic.Bool
}

// NewClient returns a client that connects on first use.
func NewClient(s *Server, h Host) *Client {
	c := &Client{server: s, host: h}
	if s.signsIn() && h.DataDir != "" {
		c.tokens = h.tokenStore(s)
	}
	return c
}

// Stale reports whether the tool list may have changed since Tools last asked.
func (c *Client) Stale() bool { return c.stale.Load() }

func (c *Client) startup(ctx context.Context) (context.Context, context.CancelFunc) {
	secs := cmp.Or(c.server.StartupTimeoutSecs, defaultStartupSecs)
	return context.WithTimeoutCause(ctx, time.Duration(secs)*time.Second,
		fmt.Errorf("timed out: no answer within %d s (startup_timeout_secs)", secs))
}

func (c *Client) timed(ctx context.Context) (context.Context, context.CancelFunc) {
	secs := cmp.Or(c.server.TimeoutSecs, defaultCallSecs)
	return context.WithTimeoutCause(ctx, time.Duration(secs)*time.Second, fmt.Errorf("timed out: no result within %d s (timeout_secs)", secs))
}

func (c *Client) connection(ctx context.Context) (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.server.Err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	if c.link != nil && !c.link.broken.Load() {
		return c.link, nil
	}
	if c.link != nil {
		c.link.close()
		c.link = nil
		c.stale.Store(true)
	}
	ctx, cancel := c.startup(ctx)
	defer cancel()
	l, refused, err := c.connect(ctx, handshakeVersion)
	if refused {
		if l, _, err := c.connect(ctx, ""); err == nil {
			c.link = l
			return l, nil
		}
	}
	c.link = l
	return l, err
}

// connect reports as refused a server that answers, but not to this version.
func (c *Client) connect(ctx context.Context, version string) (_ *link, refused bool, err error) {
	l := new(link)
	changed := func() { c.stale.Store(true) }
	var transport sdk.Transport
	if c.server.URL != "" {
		transport, l.release, err = c.host.dial(c.server, c.tokens)
	} else if l.process, err = c.host.start(ctx, c.server); err == nil {
		transport, l.release = l.process.transport(changed), l.process.stop
	}
	if err != nil {
		return nil, false, err
	}
	// No roots are offered: a file server would take them in place of the
	// directories that the user gave it.
	client := sdk.NewClient(&sdk.Implementation{Name: "belay", Version: "1"}, &sdk.ClientOptions{
		Capabilities:             &sdk.ClientCapabilities{},
		ToolListChangedHandler:   func(context.Context, *sdk.ToolListChangedRequest) { changed() },
		PromptListChangedHandler: func(context.Context, *sdk.PromptListChangedRequest) { changed() },
	})
	ctx, sent := track(ctx)
	l.session, err = await(ctx, func() (*sdk.ClientSession, error) {
		return client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	})
	if err != nil {
		defer l.release()
		return nil, answered(err), c.explain(l, err, sent)
	}
	go func() {
		_ = l.session.Wait() // the next call reports why
		l.broken.Store(true)
	}()
	return l, false, nil
}

// await returns when ctx ends even if f does not, as when a server has stopped
// reading its input.
func await[T any](ctx context.Context, f func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := f()
		done <- result{value, err}
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	if r.err != nil && ctx.Err() != nil {
		r.err = context.Cause(ctx)
	}
	return r.value, r.err
}

// answered reports whether err is the server's own reply. The SDK uses the same
// type for its own failures, with codes that servers use too.
func answered(err error) bool {
	reply, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && reply.Code != -32004 && (reply.Code != -32005 || reply.Message != "rejected by transport")
}

func (c *Client) explain(l *link, err error, sent *delivery) error {
	status := int(sent.status.Load())
	switch denied := status == http.StatusUnauthorized || status == http.StatusForbidden; {
	case denied && !c.server.signsIn():
		return fmt.Errorf(`HTTP %d %s; check the credentials in "headers"`, status, http.StatusText(status))
	case denied:
		return &loginError{server: c.server.Name, status: status, challenge: *sent.challenge.Load()}
	case l.process == nil || answered(err) || errors.Is(err, context.Canceled):
		return err
	}
	return l.process.explain(err)
}

func (l *link) close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = l.session.Close() // the server is being left either way
	}()
	within(exitGrace, closed)
	l.release()
}

// Close ends the connection, and the server's processes.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != nil {
		c.link.close()
		c.link = nil
	}
	if c.tokens != nil {
		c.tokens.wait()
	}
}

// hide takes variables' values out of an error. A refusal's challenge is kept for the next sign-in.
func (c *Client) hide(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*loginError](err); ok {
		if c.tokens != nil && refusal.challenge != nil {
			_, _ = c.tokens.update(func(in *signIn) error { // without it, the sign-in asks for the usual scopes
				in.Challenge = refusal.challenge
				return nil
			})
		}
		return refusal
	}
	return errors.New(c.server.hide(err.Error()))
}

// Tools connects if need be, and lists all pages of the server's tools.
func (c *Client) Tools(ctx context.Context) (_ []Tool, err error) {
	defer func() { err = c.hide(err) }()
	ctx, cancel := c.startup(ctx)
	defer cancel()
	l, err := c.connection(ctx)
	c.stale.Store(false)
	if err != nil {
		return nil, err
	}
	var tools []Tool
	seen := map[string]bool{}
	for cursor, pages := "", 0; ; pages++ {
		ctx, sent := track(ctx)
		page, err := await(ctx, func() (*sdk.ListToolsResult, error) {
			return l.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		})
		if can := l.session.InitializeResult().Capabilities; answered(err) && (can == nil || can.Tools == nil) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("listing its tools: %w", c.explain(l, err, sent))
		}
		for _, t := range page.Tools {
			if t != nil && t.Name != "" && !seen[t.Name] {
				seen[t.Name] = true
				tools = append(tools, describe(t))
			}
		}
		if max(len(tools), pages) > maxTools {
			return nil, fmt.Errorf("it lists more than %d tools or pages", maxTools)
		}
		if page.NextCursor == "" || page.NextCursor == cursor {
			return tools, nil
		}
		cursor = page.NextCursor
	}
}

// Call calls a tool once. The error wraps ledger.ErrUnknown if the server may
// have acted on the call.
func (c *Client) Call(ctx context.Context, tool string, args json.RawMessage) (Result, error) {
	res, expired, err := c.call(ctx, tool, args)
	if expired {
		res, _, err = c.call(ctx, tool, args)
	}
	return res, err
}

// call reports as expired a call that the server turned away because it had
// forgotten the session.
func (c *Client) call(ctx context.Context, tool string, args json.RawMessage) (_ Result, expired bool, err error) {
	l, err := c.connection(ctx)
	if err != nil {
		return Result{}, false, c.hide(err)
	}
	ctx, cancel := c.timed(ctx)
	defer cancel()
	ctx, sent := track(ctx)
	reply, err := await(ctx, func() (*sdk.CallToolResult, error) {
		return l.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: args})
	})
	switch {
	case err == nil:
		return resultOf(reply), false, nil
	case strings.HasSuffix(err.Error(), unreadable):
		return Result{}, false, fmt.Errorf("%s, so %w", unreadable, ledger.ErrUnknown)
	case answered(err) && strings.HasSuffix(err.Error(), errTooLarge.Error()):
		return Result{}, false, fmt.Errorf("%w, so %w", errTooLarge, ledger.ErrUnknown)
	case answered(err) && sent.status.Load() < 500 && sent.status.Load() != http.StatusNotFound:
		return Result{}, false, c.hide(c.explain(l, err, sent))
	case ctx.Err() == nil:
		l.broken.Store(true)
	}
	if sent.turnedAway() {
		return Result{}, sent.status.Load() == http.StatusNotFound, c.hide(c.explain(l, err, sent))
	}
	return Result{}, false, fmt.Errorf("%w, so %w", c.hide(c.explain(l, err, sent)), ledger.ErrUnknown)
}

// ask makes requests that change nothing, so it repeats them if the server had forgotten the session.
func ask[T any](ctx context.Context, c *Client, f func(context.Context, *sdk.ClientSession) (T, error)) (reply T, err error) {
	ctx, cancel := c.timed(ctx)
	defer cancel()
	for again := true; ; again = false {
		l, err := c.connection(ctx)
		if err != nil {
			return reply, c.hide(err)
		}
		ctx, sent := track(ctx)
		if reply, err = await(ctx, func() (T, error) { return f(ctx, l.session) }); err == nil {
			return reply, nil
		}
		forgotten := sent.status.Load() == http.StatusNotFound
		if forgotten || !answered(err) && ctx.Err() == nil {
			l.broken.Store(true)
		}
		if !forgotten || !again {
			return reply, c.hide(c.explain(l, err, sent))
		}
	}
}

// pages collects up to limit entries of a list.
func pages[T any](limit int, page func(cursor string) (entries []*T, next string, err error)) (all []*T, err error) {
	for cursor, n := "", 0; len(all) < limit && n < limit; n++ {
		entries, next, err := page(cursor)
		if err != nil {
			return all, err
		}
		if all = append(all, slices.DeleteFunc(slices.Clone(entries), func(e *T) bool { return e == nil })...); next == "" || next == cursor {
			break
		}
		cursor = next
	}
	return all[:min(len(all), limit)], nil
}
