package secret

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"belay/internal/safefile"
)

// settleTime is how long after a reported call its effect may show. It matters only where no watcher says when
// the file was closed: with the watches used up, and after a call that failed.
const settleTime = 3 * time.Second

// maxMade bounds the files that are remembered after their command. One that is forgotten counts as a person's.
const maxMade = 20_000

// Writes knows which files were last written by a command that is still live and holds no credential. The broker
// says who opens a file, and the watcher how often it was closed: one close more than the opens is somebody else's.
// The watcher's word comes late, so a claim can be taken back until its command ends.
// The zero value is ready, and safe for concurrent use.
type Writes struct {
	mu     sync.Mutex
	claims map[string]*claim
	moves  map[string]move   // by the new path, which may be a directory's
	others map[string]uint32 // the paths that live commands have changed with no claim
	made   map[string]int64  // the files that ended commands made, with the time of their last change at the latest
}

// A claim is a command's reported change to one path.
type claim struct {
	command  uint32
	opens    int       // those whose close the watcher has not yet shown
	arrivals int       // the same for the creations of the file, and the renames to it
	writing  bool      // the watcher has shown the file being written, and not yet closed
	made     bool      // commands made the file, in place of none of the person's
	until    time.Time // otherwise, a later change is not the command's
}

type move struct {
	command uint32
	from    string
}

func (w *Writes) claim(command uint32, path string) *claim {
	if w.claims == nil {
		w.claims, w.moves, w.made = map[string]*claim{}, map[string]move{}, map[string]int64{}
	}
	if w.claims[path] == nil {
		w.claims[path] = &claim{}
	}
	c := w.claims[path]
	c.command, c.until = command, time.Now().Add(settleTime)
	return c
}

func (w *Writes) opening(command uint32, path string) {
	absent, made := w.before(path)
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.claim(command, path)
	c.opens, c.made = c.opens+1, absent || made
	if absent {
		c.arrivals++
	}
}

func (w *Writes) renaming(command uint32, from, to string) {
	_, made := w.before(from)
	if made {
		absent, toMade := w.before(to) // sed -i renames its own copy over a person's file
		made = absent || toMade
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.claim(command, to)
	c.arrivals, c.made = c.arrivals+1, made
	w.moves[to] = move{command, from}
}

func (w *Writes) before(path string) (absent, made bool) {
	info, err := os.Lstat(path)
	return err != nil, err == nil && w.hasMade(path, safefile.StampOf(info))
}

// hasMade reports whether commands made the file at path, and nobody else has written it since.
func (w *Writes) hasMade(path string, stamp safefile.Stamp) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, c := w.find(path); c != nil {
		return c.made && c.covers(stamp)
	}
	return stamp.Changed <= w.made[path]
}

// Disclaim says that a command is about to put something at path that may be secret.
func (w *Writes) Disclaim(command uint32, path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.others == nil {
		w.others = map[string]uint32{}
	}
	w.others[path] = command
	w.disclaim(path)
}

// Touched reports whether the file at path may be a live command's work, secret or not.
func (w *Writes) Touched(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for at := path; len(at) > 1; at = filepath.Dir(at) {
		if w.others[at] != 0 {
			return true
		}
	}
	_, c := w.find(path)
	return c != nil
}

func (w *Writes) disclaim(path string) {
	at, c := w.find(path)
	if c == nil {
		return
	}
	delete(w.claims, at)
	// A rename that the watcher has yet to show takes the other writer's content along.
	for to, m := range w.moves {
		if next := w.claims[to]; m.from == path && next != nil && next.arrivals > 0 {
			w.disclaim(to)
		}
	}
	w.disclaim(path) // an older claim may lie behind this one
}

// See takes in an event of the watcher's.
func (w *Writes) See(e safefile.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, c := w.find(e.Path)
	switch now := time.Now(); {
	case c == nil, !e.Created && !e.Written && !e.Closed:
	case e.Created && c.arrivals > 0:
		c.arrivals--
	case e.Created, c.opens == 0:
		w.disclaim(e.Path)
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

func (c *claim) covers(stamp safefile.Stamp) bool {
	return c.writing || stamp.Changed <= c.until.UnixNano()
}

func (w *Writes) end(command uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now().UnixNano()
	for path, c := range w.claims {
		if c.command != command {
			continue
		}
		delete(w.claims, path)
		delete(w.made, path)
		if c.made && len(w.made) < maxMade && !strings.Contains(path, "/node_modules/") {
			w.made[path] = min(now, c.until.UnixNano())
		}
	}
	maps.DeleteFunc(w.moves, func(_ string, m move) bool { return m.command == command })
	maps.DeleteFunc(w.others, func(_ string, by uint32) bool { return by == command })
}

// writer returns the command whose work the file at path is, given its stamp, or 0.
func (w *Writes) writer(path string, stamp safefile.Stamp) uint32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, c := w.find(path); c != nil && c.covers(stamp) {
		return c.command
	}
	return 0
}

// find returns the claim on a file, and the path that the file had before its directories were moved.
func (w *Writes) find(path string) (string, *claim) {
	const maxMoves = 8
	for range maxMoves {
		if c := w.claims[path]; c != nil || len(w.moves) == 0 {
			return path, c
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
	return "", nil
}
