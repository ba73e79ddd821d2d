package undo

import (
	"bytes"
	"slices"

	"belay/internal/safefile"
	"belay/internal/secret"
)

// cacheSignature starts the CACHEDIR.TAG with which a tool says that it can make a directory's content again.
const cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55"

// isInstalled reports whether a directory of this name usually holds packages or build output. That decides
// only when its files are copied and how they are listed, never whether they can be restored.
func isInstalled(base string) bool {
	return base == "node_modules" || base == "target" || base == ".venv"
}

// deferral returns the reason to leave a file unread for now, or covered if there is none.
func (s *scan) deferral(path string, was, now state, kind secret.Kind) gap {
	_, seenBefore := s.known[now.identity()] // an inode that is used again must not pass for what was kept
	own := safefile.Within(path, string(s.layout.Root)) || safefile.Within(path, string(s.layout.CommonDir))
	switch {
	case s.planned != nil:
		return s.planned(was, now)
	case s.sparse || seenBefore || now.Size == 0 || kind != secret.Ordinary || slices.Contains(s.edited, path):
		return covered
	case s.layout.inGit(path) && (own || objectRepo(path, regular) == ""):
		return covered
	case was.stored() && (now.Size < looseSize || was.identity() == now.identity()):
		return covered
	}
	switch place := s.place(parentOf(path)); {
	case place == regenerable && (was.Gap != deferred || was.identity() != now.identity()):
		return regenerable
	case !s.onDemand:
		return covered
	case place != covered || !own && s.baseline || now.Size > largeFile:
		return deferred
	case now.Size >= looseSize && !s.baseline && !s.final: // a later command may well replace it
		return deferred
	}
	return covered
}

// place says whether a directory lies in a cache, or among what is installed, with nothing that git tracks.
func (s *scan) place(dir string) gap {
	if !safefile.WithinAny(parentOf(dir), s.layout.Scopes) || dir == "/" {
		return covered
	}
	g, ok := s.places[dir]
	if ok {
		return g
	}
	if g = s.place(parentOf(dir)); g != regenerable {
		tag, _ := s.cursor.read(dir+"/CACHEDIR.TAG", blockSize)
		if _, base := split(dir); bytes.HasPrefix(tag, []byte(cacheSignature)) && !s.tracked(dir) {
			g = regenerable
		} else if g == covered && isInstalled(base) && !s.tracked(dir) {
			g = deferred
		}
	}
	if s.places == nil {
		s.places = map[string]gap{}
	}
	s.places[dir] = g
	return g
}
