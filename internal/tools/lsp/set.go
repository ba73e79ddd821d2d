package lsp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/internal/config"
	"belay/internal/safefile"
	"belay/internal/sandbox"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const (
	// patience is how long an edit waits, so that with belay's own work it stays under a second.
	patience     = 900 * time.Millisecond
	maxFileBytes = 2 << 20
	maxReported  = 20
)

// Options are for [New].
type Options struct {
	Config    *config.Config
	Workspace *workspace.Workspace
	// Hide reports whether a rule keeps the model from reading a file.
	Hide func(path string) bool
	// OpenSandbox is called for each server. Caches lists where commands download packages to.
	OpenSandbox func() (*sandbox.Sandbox, error)
	Caches      func() []string
	Warn        func(string)
}

// A Set is a session's language servers. It does nothing until a tool uses a file
// that has one. It is safe for concurrent use.
type Set struct {
	Options
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup
	told sync.Map // of which servers and topics the user has heard

	mu      sync.Mutex
	byExt   map[string]int // an index in servers, or -1
	servers []*server
}

// New returns a set with no server running. The caller must Close it.
func New(o Options) *Set {
	s := &Set{Options: o, byExt: map[string]int{}}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close ends the servers. No tool may be running.
func (s *Set) Close() error {
	s.end()
	s.work.Wait()
	return nil
}

// serverFor returns the live server for a file, which it starts on first use, or nil.
func (s *Set) serverFor(path string) *server {
	if !safefile.Within(path, s.Workspace.Dir()) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	extension := filepath.Ext(path)
	i, asked := s.byExt[extension]
	if !asked {
		i = -1
		if k, ok := kindFor(s.Config, extension); ok {
			if i = slices.IndexFunc(s.servers, func(other *server) bool { return slices.Equal(other.Command, k.Command) }); i < 0 {
				i, s.servers = len(s.servers), append(s.servers, launch(s, k, path))
			}
		}
		s.byExt[extension] = i
	}
	if i < 0 || s.servers[i].life.Err() != nil {
		return nil
	}
	if srv := s.servers[i]; srv.outdated() {
		srv.stop(errReplaced)
		s.servers[i] = launch(s, srv.kind, srv.first)
	}
	return s.servers[i]
}

func (s *Set) running() []*server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.servers), func(srv *server) bool { return srv.life.Err() != nil })
}

// MarkStale says that files may have changed other than through a tool.
func (s *Set) MarkStale() {
	for _, srv := range s.running() {
		srv.stale.Store(true)
		srv.recheck.Store(true)
	}
}

// load returns what the file tools would find at path. ok is false for a file that is
// there, but is not text that a server may be sent.
func (s *Set) load(path string) (_ content, ok bool) {
	data, err := s.Workspace.ReadFile(path, maxFileBytes)
	if err != nil || s.Hide(path) {
		return content{}, errors.Is(err, fs.ErrNotExist)
	}
	return content{text.Valid(text.FromBytes(data)), true}, true
}

func (s *Set) read(path string) content {
	c, _ := s.load(path)
	return c
}

// Attach returns tools that add new errors to their results, and Symbol if a server runs.
func (s *Set) Attach(tools []tool.Tool) []tool.Tool {
	if !s.Config.Diagnostics {
		return tools
	}
	if tools = slices.Clone(tools); len(s.running()) > 0 {
		tools = append(tools, s.symbolTool())
	}
	for i, def := range tools {
		tools[i].Plan = func(call tool.Call) (tool.Action, error) {
			action, err := def.Plan(call)
			if run := action.Run; err == nil {
				action.Run = func(ctx context.Context, p tool.Permit) (tool.Result, error) {
					res, err := s.follow(ctx, action.Effect, p, run)
					if err == nil && !call.InCell {
						res.Text = s.withNews(res.Text)
					}
					return res, err
				}
			}
			return action, err
		}
	}
	return tools
}

// follow runs a call, and tells the servers what it did.
func (s *Set) follow(ctx context.Context, e tool.Effect, p tool.Permit, run func(context.Context, tool.Permit) (tool.Result, error)) (tool.Result, error) {
	before := map[string]content{}
	for _, path := range e.Writes {
		if s.isReal(path) && s.serverFor(path) != nil {
			if c, ok := s.load(path); ok {
				before[path] = c
			}
		}
	}
	res, err := run(ctx, p)
	if e.Command != "" || e.Opaque || len(before) < len(e.Writes) {
		s.MarkStale()
	}
	if err != nil {
		return res, err
	}
	s.check(ctx, before)
	for _, path := range e.Reads {
		if s.isReal(path) {
			if srv := s.serverFor(path); srv != nil {
				srv.prepare(path)
			}
		}
	}
	return res, nil
}

// isReal reports whether path may be a source file, and is spelled with no link.
func (s *Set) isReal(path string) bool {
	if filepath.Ext(path) == "" {
		return false
	}
	p, err := s.Workspace.ForRead(path)
	return err == nil && p.Real() == path && !p.IsDir()
}

// check sends the files that a call changed to their servers, and waits a moment for them.
func (s *Set) check(ctx context.Context, before map[string]content) {
	if len(before) == 0 {
		return
	}
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	edits := map[*server]map[string]change{}
	for path, was := range before {
		srv := s.serverFor(path)
		if now, ok := s.load(path); srv != nil && ok && now != was {
			if edits[srv] == nil {
				edits[srv] = map[string]change{}
			}
			edits[srv][path] = change{was, now}
		}
	}
	answers := map[*server]<-chan struct{}{}
	for srv, changes := range edits {
		behind := srv.busy()
		if done := srv.submit(changes); !behind {
			answers[srv] = done
		}
	}
	for srv, done := range answers {
		select {
		case <-done:
		case <-wait.Done():
			if ctx.Err() == nil {
				srv.tell("slow", "took over a second; what it finds late goes to the model with a later result")
			}
		}
	}
}

// withNews adds the errors that the model has not heard of to a result.
func (s *Set) withNews(result string) string {
	byPath := map[string][]problem{}
	for _, srv := range s.running() {
		for _, p := range srv.news() {
			byPath[p.path] = append(byPath[p.path], p)
		}
	}
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if !s.read(path).exists { // an error may quote a file that the model must not read
			continue
		}
		slices.SortStableFunc(byPath[path], func(a, b problem) int { return cmp.Compare(a.at.Line, b.at.Line) })
		for _, p := range byPath[path] {
			lines = append(lines, p.line(s.Workspace.Rel(path)))
		}
	}
	if lines == nil {
		return result
	}
	return strings.TrimRight(result, "\n") + "\n\nNew errors since your edits, from the language server:\n" + firstOf(lines, maxReported)
}

func firstOf(lines []string, limit int) string {
	if more := len(lines) - limit; more > 0 {
		lines = append(lines[:limit:limit], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}
