package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"belay/internal/config"
	"belay/internal/session"
	"belay/internal/session/transcript"
	"belay/internal/text"
)

// The error codes of the protocol.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeNotFound       = -32002
)

const sessionsPerPage = 100

// Options are for [Serve].
type Options struct {
	In      io.Reader
	Out     io.Writer
	Version string
	DataDir string
	// Session returns the options for a session in dir, with the client's MCP servers.
	Session func(dir string, servers []config.File) (session.Options, error)
}

// An agent answers one client. It implements sdk.Agent.
type agent struct {
	opts Options
	life context.Context
	conn *sdk.AgentSideConnection

	mu      sync.Mutex
	threads map[sdk.SessionId]*thread // nil once the client has gone
	opening sync.WaitGroup
}

// Serve answers a client until its input or ctx ends, and then closes every session.
func Serve(ctx context.Context, o Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a := &agent{opts: o, life: ctx, threads: map[sdk.SessionId]*thread{}}
	out := &lineWriter{w: o.Out}
	checked, pass := io.Pipe()
	a.conn = sdk.NewAgentSideConnection(a, out, checked)
	a.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would quote what the client sent
	go func() { pass.CloseWithError(screen(o.In, pass, out)) }()
	select {
	case <-a.conn.Done():
	case <-ctx.Done():
	}
	stop()
	a.mu.Lock()
	threads := slices.Collect(maps.Values(a.threads))
	a.threads = nil
	a.mu.Unlock()
	a.opening.Wait()
	var errs []error
	for _, t := range threads {
		errs = append(errs, t.close())
	}
	return errors.Join(errs...)
}

// failure puts the cause in the error's message, which is all that clients show.
func failure(code int, format string, args ...any) error {
	return sdk.NewRequestError(code, fmt.Sprintf(format, args...), nil)
}

func (a *agent) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: 1,
		AgentInfo:       &sdk.Implementation{Name: "belay", Version: a.opts.Version},
		AuthMethods:     []sdk.AuthMethod{},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    sdk.McpCapabilities{Http: true},
			PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
			},
		},
	}, nil
}

func (a *agent) NewSession(ctx context.Context, r sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	t, err := a.open(ctx, "", r.Cwd, r.McpServers)
	if err != nil {
		return sdk.NewSessionResponse{}, err
	}
	return sdk.NewSessionResponse{SessionId: t.id, Modes: t.modes()}, nil
}

func (a *agent) LoadSession(ctx context.Context, r sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	t, err := a.reopen(ctx, r.SessionId, r.Cwd, r.McpServers)
	if err != nil {
		return sdk.LoadSessionResponse{}, err
	}
	t.replay()
	return sdk.LoadSessionResponse{Modes: t.modes()}, nil
}

func (a *agent) ResumeSession(ctx context.Context, r sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	t, err := a.reopen(ctx, r.SessionId, r.Cwd, r.McpServers)
	if err != nil {
		return sdk.ResumeSessionResponse{}, err
	}
	return sdk.ResumeSessionResponse{Modes: t.modes()}, nil
}

// reopen returns the thread of a stored session, which may be open already.
func (a *agent) reopen(ctx context.Context, id sdk.SessionId, dir string, servers []sdk.McpServer) (*thread, error) {
	if t, err := a.thread(id); err == nil {
		context.AfterFunc(ctx, func() { t.offerCommands(true) })
		return t, nil
	}
	if found, _ := transcript.Store(a.opts.DataDir).Find(string(id)); found == "" || found != string(id) {
		return nil, failure(codeNotFound, "no session %.64q is stored; a session is stored from its first prompt on", id)
	}
	return a.open(ctx, id, dir, servers)
}

// open starts the thread of the stored session id, or of a new one.
func (a *agent) open(ctx context.Context, id sdk.SessionId, dir string, servers []sdk.McpServer) (*thread, error) {
	if !filepath.IsAbs(dir) {
		return nil, failure(codeInvalidParams, "cwd must be an absolute path, not %.200q", dir)
	}
	o, err := a.opts.Session(dir, serverFiles(servers))
	if err != nil {
		return nil, failure(codeInvalidParams, "%v", err)
	}
	o.Resume = string(id)

	a.mu.Lock()
	if a.threads == nil {
		a.mu.Unlock()
		return nil, context.Canceled
	}
	a.opening.Add(1)
	a.mu.Unlock()
	defer a.opening.Done()
	t, err := openThread(a.life, a.conn, o)
	if err != nil {
		return nil, failure(codeInternal, "%v", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.threads == nil {
		return nil, errors.Join(context.Canceled, t.close())
	}
	a.threads[t.id] = t
	// ctx ends once the response is out. Until then the client does not know the id.
	context.AfterFunc(ctx, func() {
		t.offerCommands(true)
		t.session.AwaitMCP()
		t.offerCommands(false)
	})
	return t, nil
}

func (a *agent) thread(id sdk.SessionId) (*thread, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.threads[id]; t != nil {
		return t, nil
	}
	return nil, failure(codeNotFound, "session %.64q is not open; open it with session/load", id)
}

func (a *agent) ListSessions(_ context.Context, r sdk.ListSessionsRequest) (page sdk.ListSessionsResponse, err error) {
	dir, first := "", 0
	if r.Cwd != nil {
		if dir, err = filepath.EvalSymlinks(*r.Cwd); err != nil {
			dir = *r.Cwd // a directory that is gone may still have sessions
		}
	}
	if r.Cursor != nil {
		if first, err = strconv.Atoi(*r.Cursor); err != nil || first < 0 {
			return page, failure(codeInvalidParams, "%.64q is not a cursor that belay gave", *r.Cursor)
		}
	}
	stored, err := transcript.Store(a.opts.DataDir).List(dir)
	if err != nil {
		return page, failure(codeInternal, "%v", err)
	}
	stored = stored[min(first, len(stored)):]
	if len(stored) > sessionsPerPage {
		stored, page.NextCursor = stored[:sessionsPerPage], new(strconv.Itoa(first+sessionsPerPage))
	}
	page.Sessions = []sdk.SessionInfo{}
	for _, s := range stored {
		info := sdk.SessionInfo{SessionId: sdk.SessionId(s.ID), Cwd: s.Dir, Title: new(title(s.Prompt)), UpdatedAt: new(s.Updated.UTC().Format(time.RFC3339))}
		if r.Cwd != nil {
			info.Cwd = *r.Cwd // as the client spells it
		}
		if info.Cwd != "" {
			page.Sessions = append(page.Sessions, info)
		}
	}
	return page, nil
}

func title(prompt string) string { return text.SafeLine(text.Shorten(text.FirstLine(prompt), 120)) }

func (a *agent) CloseSession(_ context.Context, r sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	t, err := a.thread(r.SessionId)
	if err != nil {
		return sdk.CloseSessionResponse{}, err
	}
	err = t.close()
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.threads, t.id)
	return sdk.CloseSessionResponse{}, err
}

func (a *agent) Prompt(ctx context.Context, r sdk.PromptRequest) (sdk.PromptResponse, error) {
	t, err := a.thread(r.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	parts, err := promptParts(r.Prompt)
	if err != nil {
		return sdk.PromptResponse{}, failure(codeInvalidParams, "%v", err)
	}
	return t.prompt(ctx, parts)
}

// Cancel has nothing left to do: the SDK has ended the prompt's context.
func (*agent) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (a *agent) SetSessionMode(_ context.Context, r sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	t, err := a.thread(r.SessionId)
	if err == nil {
		err = t.setMode(r.ModeId)
	}
	return sdk.SetSessionModeResponse{}, err
}

// The SDK requires the methods below. belay does not advertise them.

func (*agent) Authenticate(context.Context, sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return sdk.AuthenticateResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (*agent) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (*agent) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (*agent) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (sdk.SetSessionConfigOptionResponse, error) {
	return sdk.SetSessionConfigOptionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}
