package mcp

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"belay/internal/config"
	"belay/internal/sandbox"
	"belay/internal/secret"
	"belay/internal/tool"
)

// patience is how long the first request waits for a server that has no
// startup_timeout_secs of its own. A slower one joins when it is ready.
const patience = 15 * time.Second

// A Set is a session's MCP servers. It is safe for concurrent use.
type Set struct {
	ctx     context.Context
	stop    context.CancelFunc
	red     *secret.Redactor
	notify  func(string)
	servers []*server
	began   time.Time

	loaded sync.Map // the names of the deferred tools that the model has asked for

	mu    sync.Mutex
	tools []tool.Tool
}

type server struct {
	*Server
	client *Client
	ready  chan struct{} // closed when the first offer is in
	offer  atomic.Pointer[offer]
	// introduced is set once a search has given the model the server's instructions.
	introduced atomic.Bool

	joined, late bool
}

// Start starts the configured servers side by side, and returns at once. Their
// secrets are given to red first. They run until ctx ends or Close is called.
// notify is called only from within Start and Tools.
func Start(ctx context.Context, cfg *config.Config, sb *sandbox.Sandbox, red *secret.Redactor, notify func(string)) *Set {
	s := &Set{red: red, notify: notify, began: time.Now()}
	s.ctx, s.stop = context.WithCancel(ctx)
	configured, warnings := Servers(cfg)
	for _, warning := range warnings {
		s.tell("%s", warning)
	}
	if len(configured) == 0 {
		return s
	}
	host := NewHost(cfg, sb)
	host.Redactor = red
	for i := range configured {
		srv := &server{Server: &configured[i], client: NewClient(&configured[i], host), ready: make(chan struct{})}
		srv.offer.Store(new(offer))
		red.Add(srv.Secrets()...)
		red.AddEnv(srv.Given(), nil)
		s.servers = append(s.servers, srv)
		go func() {
			defer close(srv.ready)
			if srv.offer.Store(srv.client.offer(s.ctx)); srv.offer.Load().err != nil {
				srv.client.Close()
			}
		}()
	}
	return s
}

func (s *Set) tell(format string, args ...any) {
	if s.notify != nil && s.ctx.Err() == nil {
		s.notify(s.red.String(fmt.Sprintf(format, args...)))
	}
}

// Tools returns the current tools, in a stable order. The first call waits for
// the handshakes. The caller must not change the slice.
func (s *Set) Tools() []tool.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := false
	for _, srv := range s.servers {
		if !srv.joined {
			changed = s.join(srv) || changed
		}
		if srv.joined && srv.offer.Load().err == nil && srv.client.Stale() {
			changed = s.refresh(srv) || changed
		}
	}
	if changed {
		s.tools = s.build()
	}
	if tooMany(s.tools) {
		return s.withSearch(s.tools)
	}
	return s.tools
}

// join reports whether the server's start has ended, one way or the other.
func (s *Set) join(srv *server) bool {
	var enough <-chan time.Time
	if srv.StartupTimeoutSecs == 0 {
		enough = time.After(patience - time.Since(s.began))
	}
	select {
	case <-srv.ready:
	case <-enough:
	}
	select {
	case <-srv.ready:
	default:
		if !srv.late {
			s.tell("MCP server %q has not answered yet; going on without it until it does", srv.Name)
		}
		srv.late = true
		return false
	}
	if err := srv.offer.Load().err; err != nil {
		s.tell("MCP server %q is skipped: %v", srv.Name, err)
	}
	srv.joined = true
	return true
}

func (s *Set) refresh(srv *server) bool {
	now := srv.client.offer(s.ctx)
	if now.err != nil {
		s.tell("MCP server %q keeps its earlier tools: %v", srv.Name, now.err)
		return false
	}
	srv.offer.Store(now)
	return true
}

// Close ends every server, and waits for that.
func (s *Set) Close() {
	s.stop()
	var wg sync.WaitGroup
	for _, srv := range s.servers {
		wg.Go(func() {
			<-srv.ready
			srv.client.Close()
		})
	}
	wg.Wait()
}
