package lsp

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/internal/safefile"
	"belay/internal/text"
)

const (
	maxProblems = 200_000 // of one server
	maxTasks    = 1000
)

type position struct{ Line, Character int }

type span struct{ Start position }

// A diagnostic is as the server sends it.
type diagnostic struct {
	Range    span
	Severity int
	Message  string
}

type problem struct {
	path    string
	at      position
	message string
	// key is the message without the places that it names, since those move.
	key string
	// source is the text of its line, in a document.
	source string
}

var places = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(:|\bline )\d+`) })

// published takes in what the server now says of a file. version is 0 if it gave none.
func (s *server) published(path string, version int, diagnostics []diagnostic) {
	if !safefile.Within(path, s.set.Workspace.Dir()) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = time.Now()
	doc := s.docs[path]
	if doc != nil && version != 0 && version < doc.version && !doc.unseen {
		return
	}
	var lines []string
	if doc != nil {
		lines = strings.Split(doc.text, "\n")
	}
	var list []problem
	s.count -= len(s.problems[path])
	for _, d := range diagnostics {
		if d.Severity > 1 || s.count+len(list) >= maxProblems {
			continue
		}
		// Redacted before it is cut, since half a secret would not be recognised.
		message := text.Shorten(strings.Join(strings.Fields(s.set.Workspace.Redact(text.Head(d.Message, 8<<10))), " "), 400)
		p := problem{path: path, at: d.Range.Start, message: message, key: places().ReplaceAllString(message, "")}
		if 0 <= p.at.Line && p.at.Line < len(lines) {
			p.source = strings.TrimSpace(lines[p.at.Line])
		}
		list = append(list, p)
	}
	if s.count += len(list); list == nil {
		delete(s.problems, path)
	} else {
		s.problems[path] = list
	}
	if doc != nil {
		if doc.unseen {
			s.baseline[path] = list
		}
		doc.unseen, doc.due = false, time.Time{}
	}
}

// pull asks for the problems of each document, the last one changed first.
func (s *server) pull() {
	ctx, cancel := context.WithTimeout(s.life, settleLimit/2)
	defer cancel()
	s.mu.Lock()
	docs := maps.Clone(s.docs)
	s.mu.Unlock()
	for _, path := range newestFirst(docs) {
		var report struct{ Items []diagnostic }
		if err := s.conn.Call(ctx, "textDocument/diagnostic", object{"textDocument": object{"uri": uriOf(path)}}, &report); err == nil {
			s.published(path, 0, report.Items)
		}
	}
}

// progressed keeps track of the tasks that the server says it is working on.
func (s *server) progressed(token, step string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case step == "begin" && len(s.tasks) < maxTasks:
		s.tasks[token], s.heard = true, time.Now()
	case step == "end":
		delete(s.tasks, token)
		s.heard = time.Now()
	}
}

// harvest moves the problems that the model's edits introduced to s.fresh.
// The caller holds s.mu.
func (s *server) harvest() {
	if s.edited == nil {
		return
	}
	for path := range s.baseline {
		if s.problems[path] == nil {
			delete(s.baseline, path)
		}
	}
	for path, now := range s.problems {
		if _, edited := s.edited[path]; edited || !s.unsettled {
			s.fresh = append(s.fresh, added(s.baseline[path], now)...)
		}
		s.baseline[path] = now
	}
}

// added returns the problems of now that was lacks. Of several with one message, those
// on a line that has not changed are the old ones.
func added(was, now []problem) []problem {
	type place struct{ key, source string }
	exact, loose := map[place]int{}, map[string]int{}
	for _, p := range was {
		exact[place{p.key, p.source}]++
		loose[p.key]++
	}
	now = slices.DeleteFunc(slices.Clone(now), func(p problem) bool {
		old := exact[place{p.key, p.source}] > 0
		if old {
			exact[place{p.key, p.source}]--
			loose[p.key]--
		}
		return old
	})
	return slices.DeleteFunc(now, func(p problem) bool {
		loose[p.key]--
		return loose[p.key] >= 0
	})
}

// news returns, once, each problem that an edit introduced and that still stands. It
// holds them back while the server sees other text than the disk has.
func (s *server) news() (standing []problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.harvest(); s.edited == nil || s.fresh == nil {
		return nil
	}
	for path, c := range s.edited {
		if s.set.read(path) != c.after {
			return nil
		}
	}
	byPath := map[string][]problem{}
	for _, p := range s.fresh {
		byPath[p.path] = append(byPath[p.path], p)
	}
	for path, fresh := range byPath {
		// Taken from what the server says now, so that the lines are right.
		others := added(fresh, s.problems[path])
		standing = append(standing, added(others, s.problems[path])...)
	}
	s.fresh = nil
	return standing
}

func (p problem) line(name string) string {
	return fmt.Sprintf("%s:%d:%d: %s", name, p.at.Line+1, p.at.Character+1, p.message)
}
