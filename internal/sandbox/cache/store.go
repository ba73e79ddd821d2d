// Package cache keeps the caches that commands write in place of the host's.
//
//   - A store holds one checkout's caches, in belay's data directory. One session uses it at a time, so a
//     checkout has as many stores as it has had sessions at once.
//   - In the full tier each cache is a layer, which an overlay puts on top of the host's cache.
//   - Elsewhere the caches lie in the mirror, a tree that repeats the host's paths. There an entry of the
//     host's shows as a link to itself, until a command is about to change it. Then it is detached: a file
//     is copied, and a directory becomes a real one that holds such links.
package cache

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox/supervisor"
)

const version = 1

// A record describes a store. One that cannot be read empties the store, since a cache can be filled again.
type record struct {
	Version  int       `json:"version"`
	Checkout string    `json:"checkout"`
	Used     time.Time `json:"used"`
	Due      time.Time `json:"due"`            // when its size is next measured
	Boot     string    `json:"boot,omitempty"` // while it is open: the kernel's id of this boot
	// HostPaths says that a command has written to the mirror by a cache's usual path.
	HostPaths bool `json:"host_paths,omitempty"`
	// Detached has the change time of each directory of the host when its entries were last linked.
	Detached map[string]int64 `json:"detached,omitempty"`
}

// A Store is safe for concurrent use.
type Store struct {
	dir  string
	lock *safefile.Lock

	mu     sync.Mutex
	record record
	linked map[string]bool // the links to granted paths, which go at Close
}

// Open takes the first of the checkout's stores that no session uses. The caller must Close it.
func Open(dataDir, checkout string) (*Store, error) {
	sum := sha256.Sum256([]byte(checkout))
	for n := 0; ; n++ {
		dir := filepath.Join(dataDir, "caches", fmt.Sprintf("%x-%d", sum[:8], n))
		lock, err := safefile.TryLock(dir+".lock", 0)
		if errors.Is(err, safefile.ErrLocked) {
			continue
		}
		s := &Store{dir: dir, lock: lock, linked: map[string]bool{}}
		if err == nil {
			err = s.load(checkout)
		}
		if err != nil {
			lock.Unlock()
			return nil, fmt.Errorf("open the commands' caches: %w", err)
		}
		return s, nil
	}
}

func (s *Store) load(checkout string) error {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	s.record = readRecord(s.dir)
	// The overlays ignore fsync, so their files may be torn if the machine stopped during a session.
	if r := s.record; r.Checkout != checkout || r.Boot != "" && r.Boot != string(boot) {
		if err := empty(s.dir); err != nil {
			return err
		}
		s.record = record{Version: version, Checkout: checkout}
	}
	if s.record.Detached == nil {
		s.record.Detached = map[string]int64{}
	}
	s.record.Boot = string(boot)
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	return s.save()
}

func readRecord(dir string) (r record) {
	data, _ := os.ReadFile(dir + "/store.json")
	if json.Unmarshal(data, &r) != nil || r.Version != version {
		return record{}
	}
	return r
}

func (s *Store) save() error {
	s.record.Used = time.Now()
	data, err := json.Marshal(s.record)
	if err != nil {
		return err
	}
	// A rename over the file would wait for the disk.
	_ = os.Remove(s.dir + "/store.json")
	return os.WriteFile(s.dir+"/store.json", data, 0o600)
}

// empty removes a store. Its record goes first, so that half a cache is never used.
func empty(dir string) error {
	if _, err := os.Lstat(dir); err != nil {
		return nil
	}
	_ = os.Remove(dir + "/store.json")
	return supervisor.RemoveAll(dir)
}

// Dir returns the directory for [policy.Policy.WithCaches].
func (s *Store) Dir() string { return s.dir }

// Prepare makes p's caches. With warm, the mirror shows the host's. With borrowed, p is not the policy of the
// store's session and lacks its grants, so the links to those stay.
func (s *Store) Prepare(p *policy.Policy, warm, borrowed bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	mirror := p.CacheMirror()
	for _, c := range p.Caches() {
		if borrowed && safefile.WithinAny(c.Path, slices.Collect(maps.Keys(s.linked))) {
			continue
		}
		made, err := s.make(c)
		// One inside another is the commands' to break.
		if err != nil && !p.InCache(filepath.Dir(c.Path)) {
			return fmt.Errorf("make the commands' own %s (`belay cache prune` starts afresh): %w", c.Path, err)
		}
		if _, known := s.record.Detached[c.Path]; c.Warm && warm && mirror != "" && (made || !known) {
			s.record.Detached[c.Path] = 0
		}
	}
	if mirror == "" {
		return nil
	}
	if err := os.MkdirAll(mirror, 0o700); err != nil {
		return err
	}
	for _, path := range p.MirrorLinks() {
		s.link(path)
	}
	return nil
}

// make creates a cache, in place of whatever else a command has left there.
func (s *Store) make(c policy.Cache) (made bool, err error) {
	path := c.Own
	if c.File {
		path = filepath.Dir(path)
	}
	dir, made, err := s.directory(path)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	if c.File {
		err = createFile(dir, filepath.Base(c.Own))
	}
	return made, err
}

// directory opens a directory of the store through no link, and makes what is missing.
func (s *Store) directory(path string) (_ safefile.Dir, made bool, err error) {
	dir, err := safefile.OpenDir(path)
	if err == nil || !strings.Contains(path, "/"+filepath.Base(s.dir)+"/") {
		return dir, false, err
	}
	parent, _, err := s.directory(filepath.Dir(path))
	if err != nil {
		return dir, false, err
	}
	defer parent.Close()
	name := filepath.Base(path)
	_ = parent.Unlink(name)
	if err := parent.Mkdir(name, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return dir, false, err
	}
	dir, err = safefile.OpenDir(path)
	return dir, true, err
}

// Close is for when every command has ended. It empties the store if that has outgrown limit,
// and then returns the size that it had.
func (s *Store) Close(limit int64) (dropped int64, err error) {
	defer s.lock.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for path := range s.linked {
		_ = safefile.InParent(s.mirror()+path, func(dir safefile.Dir, name string) error { return dir.Unlink(name) })
	}
	// An overlay leaves a directory that not even its owner can list.
	layers, _ := os.ReadDir(s.dir + "/layers")
	for _, layer := range layers {
		_ = os.Chmod(filepath.Join(s.dir, "layers", layer.Name(), "work/work"), 0o700)
	}
	if began := time.Now(); began.After(s.record.Due) {
		const small = 16 << 20
		if size := sizeOf(s.dir, true); size > limit {
			return size, empty(s.dir)
		} else if size > small {
			// Measuring takes at most a hundredth of the time.
			s.record.Due = time.Now().Add(100 * time.Since(began))
		}
		_, _ = Prune(filepath.Dir(filepath.Dir(s.dir)), Info.Stale)
	}
	s.record.Boot = ""
	return 0, s.save()
}
