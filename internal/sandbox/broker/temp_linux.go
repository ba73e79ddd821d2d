package broker

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// ownTemp remembers what a session's commands have made at the top of the host's /tmp
// and /dev/shm. Those entries, and all below them, are theirs; the rest is closed.
type ownTemp struct {
	mu   sync.Mutex
	made map[string]fileID
	open sync.Map // the entries that ReachesTemp last found open to the session
}

// allows reports whether t is in an entry of dir that is the session's, or is a new entry.
func (o *ownTemp) allows(dir string, t *target) bool {
	rest, ok := strings.CutPrefix(t.path, dir+"/")
	if !ok {
		return false
	}
	top, _, deeper := strings.Cut(rest, "/")
	if !deeper && !t.exists() {
		return true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	id, made := o.made[dir+"/"+top]
	if !deeper {
		return made && id == idOf(&t.stat)
	}
	return made && isAt(dir+"/"+top, id)
}

func isAt(path string, id fileID) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil && idOf(&st) == id
}

// note records what is at t's place after a change, if that is the top of one of dirs.
func (o *ownTemp) note(dirs []string, t *target) {
	for _, dir := range dirs {
		if filepath.Dir(t.path) != dir {
			continue
		}
		o.mu.Lock()
		var st unix.Stat_t
		if unix.Lstat(t.path, &st) != nil {
			delete(o.made, t.path)
		} else {
			o.made[t.path] = idOf(&st)
		}
		o.mu.Unlock()
	}
}

func (o *ownTemp) paths() (paths []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for path, id := range o.made {
		if isAt(path, id) {
			paths = append(paths, path)
		}
	}
	return paths
}

// SharedMemory returns what commands have made in the host's /dev/shm.
func (b *Broker) SharedMemory() []string {
	return slices.DeleteFunc(b.temp.paths(), func(path string) bool { return filepath.Dir(path) != "/dev/shm" })
}

// ReachesTemp reports whether the entry at top, directly in a temporary directory, is the session's or is absent.
func (b *Broker) ReachesTemp(top string) bool {
	b.temp.mu.Lock()
	defer b.temp.mu.Unlock()
	id, made := b.temp.made[top]
	reaches := made && isAt(top, id) || errors.Is(unix.Lstat(top, new(unix.Stat_t)), unix.ENOENT)
	if reaches {
		b.temp.open.Store(top, true)
	} else {
		b.temp.open.Delete(top)
	}
	return reaches
}

// AdoptTemp makes the entry at top the session's, after belay has made or replaced it. The session's
// entries are removed when it ends, so it takes none for which ReachesTemp did not hold.
func (b *Broker) AdoptTemp(top string) {
	if _, open := b.temp.open.Load(top); open {
		b.temp.note([]string{filepath.Dir(top)}, &target{path: top})
	}
}
