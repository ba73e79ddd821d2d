package checkpoint

import (
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// pried remembers the directories that their owner had closed, as with
// `chmod 0`, and that are open for the time of one look.
type pried struct {
	bounds []name
	mu     sync.Mutex
	modes  map[string]uint32
}

func (p *pried) open(dir int, base, path string) {
	var st unix.Stat_t
	if p == nil || !safefile.WithinAny(path, p.bounds) || lstatat(dir, base, &st) != nil {
		return
	}
	if s := stateOf(&st); s.Kind == directory && s.Mode&0o500 != 0o500 && os.Geteuid() != 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		if chmodat(dir, base, s.Mode|0o500) == nil {
			p.modes[path] = s.Mode
		}
	}
}

func (p *pried) mode(path string, seen uint32) uint32 {
	if p == nil {
		return seen
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if mode, ok := p.modes[path]; ok {
		return mode
	}
	return seen
}

// shut gives the directories their modes back, the deepest first.
func (p *pried) shut() {
	var c cursor
	defer c.close()
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(p.modes))) {
		_ = c.at(path, func(dir int, base string) error { return chmodat(dir, base, p.modes[path]) }) // it may be gone
	}
	clear(p.modes)
}
