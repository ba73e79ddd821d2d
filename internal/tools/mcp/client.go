package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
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
}

// A Client talks to one server, and starts it again after it has gone away. It
// is safe for concurrent use. No error of its methods holds a variable's value.
type Client struct {
	server *Server
	host   Host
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
func NewClient(s *Server, h Host) *Client { return &Client{server: s, host: h} }

// Stale reports whether the tool list may have changed since Tools last asked.
func (c *Client) Stale() bool { return c.stale.Load() }

func (c *Client) startup(ctx context.Context) (context.Context, context.CancelFunc) {
	secs := cmp.Or(c.server.StartupTimeoutSecs, defaultStartupSecs)
	return context.WithTimeoutCause(ctx, time.Duration(secs)*time.Second,
		fmt.Errorf("timed out: no answer within %d s (startup_timeout_secs)", secs))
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
		transport, l.release, err = c.host.dial(c.server)
	} else if l.process, err = c.host.start(ctx, c.server); err == nil {
		transport, l.release = l.process.transport(changed), l.process.stop
	}
	if err != nil {
		return nil, false, err
	}
	// No roots are offered: a file server would take them in place of the
	// directories that the user gave it.
	client := sdk.NewClient(&sdk.Implementation{Name: "belay", Version: "1"}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed() },
	})
	ctx, sent := track(ctx)
	l.session, err = await(ctx, func() (*sdk.ClientSession, error) {
		return client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	})
	if err != nil {
		defer l.release()
		return nil, answered(err), l.explain(err, sent)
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

func (l *link) explain(err error, sent *delivery) error {
	switch status := int(sent.status.Load()); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf(`HTTP %d %s; check the credentials in "headers"`, status, http.StatusText(status))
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
}

func (c *Client) hide(err error) error {
	if err == nil {
		return nil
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
			return nil, fmt.Errorf("listing its tools: %w", l.explain(err, sent))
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
	secs := cmp.Or(c.server.TimeoutSecs, defaultCallSecs)
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(secs)*time.Second,
		fmt.Errorf("timed out: no result within %d s (timeout_secs)", secs))
	defer cancel()
	ctx, sent := track(ctx)
	reply, err := await(ctx, func() (*sdk.CallToolResult, error) {
		return l.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: args})
	})
	switch {
	case err == nil:
		return resultOf(reply), false, nil
	case answered(err) && sent.status.Load() < 500 && sent.status.Load() != http.StatusNotFound:
		return Result{}, false, c.hide(l.explain(err, sent))
	case ctx.Err() == nil:
		l.broken.Store(true)
	}
	if sent.turnedAway() {
		return Result{}, sent.status.Load() == http.StatusNotFound, c.hide(l.explain(err, sent))
	}
	return Result{}, false, fmt.Errorf("%w, so %w", c.hide(l.explain(err, sent)), ledger.ErrUnknown)
}
