package secret

import (
	"maps"
	"path/filepath"
	"sync"
	"time"

	"belay/internal/safefile"
)

// settleTime is how long after a reported call its effect may show. It matters only where no watcher says when
// the file was closed: in a directory that has just been made, and after a call that failed.
const settleTime = 3 * time.Second

// Writes knows which files were last written by a command that is still live and holds no credential. The broker
// says who opens a file, and the watcher how often it was closed: one close more than the opens is somebody else's.
// The zero value is ready, and safe for concurrent use.
type Writes struct {
	mu     sync.Mutex
	claims map[string]*claim
	moves  map[string]move // by the new path, which may be a directory's
}

// A claim is a command's reported change to one path.
type claim struct {
	command        uint32
	opens, renames int       // those whose end the watcher has not yet shown
	writing        bool      // the watcher has shown the file being written, and not yet closed
	until          time.Time // otherwise, a later change is not the command's
}

type move struct {
	command uint32
	from    string
}

func (w *Writes) claim(command uint32, path string) *claim {
	if w.claims == nil {
		w.claims, w.moves = map[string]*claim{}, map[string]move{}
	}
	if w.claims[path] == nil {
		w.claims[path] = &claim{}
	}
	c := w.claims[path]
	c.command, c.until = command, time.Now().Add(settleTime)
	return c
}

func (w *Writes) opening(command uint32, path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.claim(command, path).opens++
}

func (w *Writes) renaming(command uint32, from, to string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.claim(command, to).renames++
	w.moves[to] = move{command, from}
}

// Disclaim says that whatever is at path next is of unknown origin.
func (w *Writes) Disclaim(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.claims, path)
}

// See takes in an event of the watcher's.
func (w *Writes) See(e safefile.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c, now := w.claims[e.Path], time.Now()
	switch {
	case c == nil, !e.Created && !e.Written && !e.Closed:
	case e.Created && c.renames > 0:
		c.renames--
	case c.opens == 0:
		delete(w.claims, e.Path)
	case e.Closed:
		c.opens--
		c.closed(now)
	case now.Before(c.until):
		c.writing = true
	}
}

// Missed says that events were lost, among them perhaps a close.
func (w *Writes) Missed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.claims {
		c.closed(time.Now())
	}
}

func (c *claim) closed(now time.Time) {
	if c.writing && now.After(c.until) {
		c.until = now
	}
	c.writing = false
}

// End forgets a command, of which no process is left. Its files must have been examined.
func (w *Writes) End(command uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.claims, func(_ string, c *claim) bool { return c.command == command })
	maps.DeleteFunc(w.moves, func(_ string, m move) bool { return m.command == command })
}

// claimed reports whether the file at path, which has this stamp, is a command's work.
func (w *Writes) claimed(path string, stamp safefile.Stamp) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	const maxMoves = 8
	for range maxMoves {
		if c := w.claims[path]; c != nil {
			return c.writing || stamp.Changed <= c.until.UnixNano()
		}
		dir := filepath.Dir(path)
		for dir != "/" && w.moves[dir].from == "" {
			dir = filepath.Dir(dir)
		}
		if dir == "/" {
			break
		}
		path = w.moves[dir].from + path[len(dir):]
	}
	return false
}
