package lsp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"belay/internal/safefile"
)

const (
	// usualPause is the silence after which a server is taken to have said all.
	usualPause = 80 * time.Millisecond
	// A server may say nothing about a change that made no difference, so the wait for
	// that is short. Each reports on a document that it has just been given.
	changeLimit = 5 * time.Second
	settleLimit = time.Minute
)

var errReplaced = errors.New("packages were installed, so it was started again")

// A server is one language server, from its first use on. One that fails is not restarted.
type server struct {
	kind
	set  *Set
	life context.Context
	stop context.CancelCauseFunc
	// first is the file that it was started for, and packages what was installed then.
	first, packages string
	// Both are set when files may have changed other than by an edit. stale is for
	// otherChanges to clear, and recheck for outdated.
	stale, recheck atomic.Bool
	// asked is set if belay asks the server for errors. What it publishes is then left
	// out, since the two lists would replace each other.
	asked atomic.Bool

	// turn holds a token while one goroutine talks to the server. It guards this group.
	turn      chan struct{}
	conn      *jsonrpc2.Conn
	wantsSave bool
	stamps    map[string]safefile.Stamp
	version   int

	mu       sync.Mutex
	waiting  map[string]change // the edits that have not been sent
	docs     map[string]*document
	tasks    map[string]bool
	heard    time.Time // the last message in either direction that matters
	problems map[string][]problem
	count    int
	baseline map[string][]problem
	fresh    []problem
	// edited are the last edits that were sent. It is nil while a baseline is taken.
	edited map[string]change
	// unsettled is set if the server was still at work when the baseline was taken.
	// Then only the problems of edited files can be told from old ones.
	unsettled bool
}

// A content is a file's text, if it has one that belay may read.
type content struct {
	text   string
	exists bool
}

type change struct{ before, after content }

// launch returns a server that is starting.
func launch(set *Set, k kind, first string) *server {
	s := &server{
		kind: k, set: set, first: first, turn: make(chan struct{}, 1), docs: map[string]*document{}, waiting: map[string]change{},
		tasks: map[string]bool{}, problems: map[string][]problem{}, baseline: map[string][]problem{},
	}
	s.life, s.stop = context.WithCancelCause(set.life)
	s.turn <- struct{}{}
	s.packages = s.installed()
	set.work.Go(s.run)
	return s
}

// run lasts as long as the server and its sandbox.
func (s *server) run() {
	box, err := s.set.OpenSandbox()
	if err == nil {
		defer box.Close()
		s.stamps = s.survey()
		err = s.start(box)
	}
	if err != nil {
		s.stop(err)
	} else {
		<-s.turn
	}
	<-s.life.Done()
	if why := context.Cause(s.life); !errors.Is(why, errReplaced) {
		s.tell("off", fmt.Sprintf("is off for this session: %v. Mend or replace it under [[language_servers]], or set diagnostics = false", why))
	}
}

func (s *server) name() string { return filepath.Base(s.Command[0]) }

// tell warns the user, once for each topic.
func (s *server) tell(topic, what string) {
	if _, again := s.set.told.LoadOrStore(s.name()+" "+topic, true); !again && s.set.life.Err() == nil {
		s.set.Warn("the language server " + s.name() + " " + what)
	}
}

// alone calls do once nothing else talks to the server, unless the server or ctx ends first.
func (s *server) alone(ctx context.Context, do func()) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		do()
	case <-ctx.Done():
	case <-s.life.Done():
	}
}

// prepare has the server look at a file that may soon be edited. Once edits have
// been made it does nothing, or the file's old problems would count as theirs.
func (s *server) prepare(path string) {
	s.set.work.Go(func() {
		s.alone(s.life, func() {
			s.mu.Lock()
			idle := s.edited == nil && len(s.waiting) == 0 && s.docs[path] == nil && len(s.docs) < maxDocuments
			s.mu.Unlock()
			if idle {
				s.send(map[string]content{path: s.set.read(path)}, nil)
			}
		})
	})
}

// submit tells the server of edits. The channel is closed when it has had its say.
func (s *server) submit(edits map[string]change) <-chan struct{} {
	s.mu.Lock()
	for path, c := range edits {
		if earlier, ok := s.waiting[path]; ok {
			c.before = earlier.before
		}
		s.waiting[path] = c
	}
	s.mu.Unlock()
	done := make(chan struct{})
	s.set.work.Go(func() {
		defer close(done)
		s.alone(s.life, func() {
			if s.busy() {
				s.catchUp("")
			}
		})
		s.settle(usualPause)
	})
	return done
}

// busy reports whether edits are waiting to be sent.
func (s *server) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting) > 0
}

// catchUp makes the server's view that of the disk, in two steps: first all that is
// not the model's edits, which gives the baseline, and then the edits. If also names
// a file, that becomes a document too.
func (s *server) catchUp(also string) {
	s.mu.Lock()
	edits, docs, last := s.waiting, maps.Clone(s.docs), s.edited
	s.waiting = map[string]change{}
	s.mu.Unlock()

	texts, events := s.otherChanges(edits, docs)
	if also != "" && docs[also] == nil {
		texts[also] = s.set.read(also)
	}
	after := map[string]content{}
	for path, c := range edits {
		after[path] = c.after
		if delete(texts, path); docs[path].content() != c.before {
			texts[path] = c.before
		}
	}
	if len(texts)+len(events) > 0 || last == nil {
		s.rebase(texts, events, last != nil)
	}
	s.mu.Lock()
	for path, c := range edits {
		if !c.before.exists {
			delete(s.baseline, path) // a server that starts late has found the file on disk
		}
	}
	if len(edits) > 0 {
		s.edited = edits
	} else if last != nil {
		s.edited = last
	}
	s.mu.Unlock()
	s.send(after, s.editEvents(edits))
}

// rebase sends changes that are not the model's edits, and takes a new baseline.
func (s *server) rebase(texts map[string]content, events []object, afterEdits bool) {
	if afterEdits {
		s.settle(usualPause)
	}
	s.mu.Lock()
	s.harvest()
	s.edited = nil
	s.mu.Unlock()
	s.send(texts, events)
	settled := s.settle(max(s.pause, usualPause))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.baseline, s.unsettled = maps.Clone(s.problems), s.unsettled || !settled
	for path, doc := range s.docs {
		doc.unseen = doc.unseen || doc.opened && !doc.due.IsZero() && (!afterEdits || texts[path].exists)
	}
}

// settle waits until the server has answered for each document, has no task left and
// has been silent for pause. It reports false if it gave up.
func (s *server) settle(pause time.Duration) bool {
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for began := time.Now(); time.Since(began) < settleLimit; {
		s.mu.Lock()
		quiet := (len(s.tasks) == 0 || s.unsettled) && time.Since(s.heard) >= pause
		for _, doc := range s.docs {
			quiet = quiet && time.Now().After(doc.due)
		}
		s.mu.Unlock()
		if quiet {
			return true
		}
		select {
		case <-tick.C:
		case <-s.life.Done():
			return false
		}
	}
	return false
}
