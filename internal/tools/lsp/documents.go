package lsp

import (
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"belay/internal/safefile"
	"belay/internal/workspace"
)

// maxDocuments bounds the documents that stay open from earlier edits.
const maxDocuments = 64

// The kinds of change to a file, as the protocol numbers them.
const (
	created = iota + 1
	changed
	deleted
)

type document struct {
	text    string
	version int
	// opened is set while the text is the one that the document was opened with.
	opened bool
	// due is when to stop waiting for the server's report, or zero once that has come.
	due time.Time
	// unseen is set if the baseline had to be taken without that report.
	unseen bool
}

func (d *document) content() content {
	if d == nil {
		return content{}
	}
	return content{d.text, true}
}

func newestFirst(docs map[string]*document) []string {
	return slices.SortedFunc(maps.Keys(docs), func(a, b string) int { return docs[b].version - docs[a].version })
}

func event(path string, kind int) object { return object{"uri": uriOf(path), "type": kind} }

// send opens, changes or closes documents so that they have these texts, and then
// tells the server of events on disk.
func (s *server) send(texts map[string]content, events []object) {
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		s.sendText(path, texts[path])
	}
	if len(events) > 0 {
		s.mu.Lock()
		s.heard = time.Now()
		s.mu.Unlock()
		s.notify("workspace/didChangeWatchedFiles", object{"changes": events})
	}
	if s.asked.Load() && len(texts)+len(events) > 0 {
		s.pull()
	}
}

func (s *server) sendText(path string, now content) {
	s.mu.Lock()
	defer s.mu.Unlock()
	doc, uri := s.docs[path], uriOf(path)
	if doc.content() == now {
		return
	}
	s.version++
	s.heard = time.Now()
	switch {
	case !now.exists:
		delete(s.docs, path)
		s.notify("textDocument/didClose", object{"textDocument": object{"uri": uri}})
	case doc == nil:
		s.docs[path] = &document{text: now.text, version: s.version, opened: true, due: time.Now().Add(settleLimit / 2)}
		s.notify("textDocument/didOpen", object{"textDocument": object{"uri": uri, "languageId": language(path), "version": s.version, "text": now.text}})
	default:
		s.docs[path] = &document{text: now.text, version: s.version, unseen: doc.unseen, due: time.Now().Add(changeLimit)}
		s.notify("textDocument/didChange", object{"textDocument": object{"uri": uri, "version": s.version}, "contentChanges": []object{{"text": now.text}}})
		if s.wantsSave {
			s.notify("textDocument/didSave", object{"textDocument": object{"uri": uri}})
		}
	}
}

// editEvents returns the events on disk that the edits were.
func (s *server) editEvents(edits map[string]change) (events []object) {
	for path, c := range edits {
		kind := changed
		if !c.after.exists {
			kind = deleted
			delete(s.stamps, path)
		} else if !c.before.exists {
			kind = created
		}
		events = append(events, event(path, kind))
	}
	return events
}

// otherChanges finds what commands, undo and the user have changed: the documents' new
// texts, and the events for all files. It closes the oldest documents if there are too many.
func (s *server) otherChanges(edits map[string]change, docs map[string]*document) (texts map[string]content, events []object) {
	texts = map[string]content{}
	for i, path := range newestFirst(docs) {
		if _, edited := edits[path]; edited {
			continue
		}
		switch now := s.set.read(path); {
		case !now.exists:
			texts[path], events = now, append(events, event(path, deleted))
		case i >= maxDocuments:
			texts[path], events = content{}, append(events, event(path, changed))
		case now.text != docs[path].text:
			texts[path], events = now, append(events, event(path, changed))
		}
	}
	if !s.stale.Swap(false) {
		return texts, events
	}
	was := s.stamps
	s.stamps = s.survey()
	note := func(path string, kind int) {
		if _, edited := edits[path]; !edited && docs[path] == nil {
			events = append(events, event(path, kind))
		}
	}
	for path, stamp := range s.stamps {
		if earlier, ok := was[path]; !ok {
			note(path, created)
		} else if earlier != stamp {
			note(path, changed)
		}
		delete(was, path)
	}
	for path := range was {
		note(path, deleted)
	}
	return texts, events
}

// survey stamps the files that the server may care about, other than those that git ignores.
func (s *server) survey() map[string]safefile.Stamp {
	var mu sync.Mutex
	stamps := map[string]safefile.Stamp{}
	ws := s.set.Workspace
	if root, err := ws.ForRead(ws.Dir()); err == nil {
		_, _ = ws.Walk(s.life, root, workspace.Visitor{File: func(e workspace.Entry) error { // what cannot be listed, the server cannot read
			if !e.Regular || !s.watches(e.Path) {
				return nil
			}
			if info, err := os.Lstat(e.Path); err == nil {
				mu.Lock()
				defer mu.Unlock()
				stamps[e.Path] = safefile.StampOf(info)
			}
			return nil
		}})
	}
	return stamps
}
