package secret

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"belay/internal/safefile"
)

// MaxTracked bounds the descriptors that a Tracker holds open. Files past it are known by name only.
const MaxTracked = 2000

// A File is one name of a secret file.
type File struct {
	Path   string
	Origin string // the path that made it secret
	Kind   Kind   // of Origin
	Stamp  safefile.Stamp
}

// TrackerOptions connect a Tracker to the search that feeds it.
type TrackerOptions struct {
	Kind     func(path string) Kind
	Searched func(path string) bool // a secret is followed only to such paths
	Control  func(path string) bool // a link cannot make such a file secret, since the host depends on it
	Changed  func(f File)           // f has become secret, has changed, or is gone
	Redactor *Redactor              // learns the values in each file; it may be nil
	Store    string                 // the file that Save writes for later sessions, or ""
}

// A Tracker decides which of the files that it is shown are secret, and follows those by inode. It lists no
// directory itself. IsSecretFile may be called at any time, and the other methods by one goroutine at a time.
type Tracker struct {
	o      TrackerOptions
	files  map[string]File
	stored store

	mu     sync.RWMutex // held to change inodes, and by IsSecretFile
	inodes map[safefile.FileID]*inode
}

// An inode stays secret under any name for as long as it exists.
type inode struct {
	held    *os.File // keeps its number from being reused
	origin  string
	kind    Kind
	unfound int // how many of its names the last search did not find
}

// NewTracker returns a tracker that knows what earlier sessions saved.
func NewTracker(o TrackerOptions) *Tracker {
	return &Tracker{o: o, files: map[string]File{}, inodes: map[safefile.FileID]*inode{}, stored: loadStore(o.Store)}
}

// Files returns the secret files, sorted by path.
func (t *Tracker) Files() (files []File) {
	for _, path := range slices.Sorted(maps.Keys(t.files)) {
		files = append(files, t.files[path])
	}
	return files
}

// Len returns the number of Files.
func (t *Tracker) Len() int { return len(t.files) }

// Has reports whether path is among the Files.
func (t *Tracker) Has(path string) bool { return t.files[path].Path != "" }

// IsSecretFile reports whether info describes a secret file, under whatever name.
func (t *Tracker) IsSecretFile(info fs.FileInfo) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.inodes[safefile.IDOf(info)] != nil
}

// Suspects reports from names alone whether path is worth a call of Examine. A path that has just been created
// may be a new name for any secret.
func (t *Tracker) Suspects(path string, created bool) bool {
	return created && len(t.inodes) > 0 || t.Has(path) || t.stored.names[filepath.Base(path)] || t.o.Kind(path) != Ordinary
}

// Examine brings what is known of one path up to date.
func (t *Tracker) Examine(path string) {
	info, err := os.Lstat(path)
	if err == nil && t.Has(path) && t.files[path].Stamp == safefile.StampOf(info) {
		return
	}
	t.drop(path)
	switch {
	case err != nil || info.IsDir():
	case info.Mode()&fs.ModeSymlink != 0:
		t.examineLink(path)
	default:
		t.examineFile(path, path, info)
	}
}

// examineLink makes the target of a link such as .env -> config/local secret.
func (t *Tracker) examineLink(path string) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !t.o.Searched(target) || t.o.Control(target) || IsTemplate(target) || t.Has(target) {
		return
	}
	if info, err := os.Lstat(target); err == nil && !info.IsDir() {
		t.examineFile(path, target, info)
	}
}

// examineFile examines the file at path, which was reached as name.
func (t *Tracker) examineFile(name, path string, info fs.FileInfo) {
	id := safefile.IDOf(info)
	in := t.inodes[id]
	kind := t.judge(name, path)
	if kind == Ordinary && in == nil {
		name, kind = t.recall(path, info)
	}
	switch {
	case kind != Ordinary && in == nil:
		in = &inode{origin: name, kind: kind}
		if len(t.inodes) <= MaxTracked {
			in.held = safefile.Hold(path)
		}
		t.mu.Lock()
		t.inodes[id] = in
		t.mu.Unlock()
	case kind != Ordinary:
	case in == nil:
		return
	case in.origin == path && name == path: // it was rewritten, and no longer holds a secret
		t.forget(id)
		return
	}
	t.files[path] = File{Path: path, Origin: in.origin, Kind: in.kind, Stamp: safefile.StampOf(info)}
	t.o.Redactor.ReadFile(path, in.origin, in.kind)
	t.o.Changed(t.files[path])
}

// judge returns the kind of secret that the file at path would be if it were called name, or Ordinary.
func (t *Tracker) judge(name, path string) Kind {
	kind := t.o.Kind(name)
	if !kind.NeedsContent() {
		return kind
	}
	content, err := safefile.ReadHeadFollow(path, MaxFile)
	switch {
	case os.IsPermission(err): // a command could make it readable
		return Always
	case kind.IsSecret(content):
		return kind
	}
	return Ordinary
}

// Follow drops the names that are gone, and finds each secret under its new names. Only a further hard link
// takes a search: then it calls searchAll, which must Examine every file. A search that failed is not repeated
// if watched says that new names are reported.
func (t *Tracker) Follow(watched bool, searchAll func()) {
	for path := range t.files {
		if real, err := filepath.EvalSymlinks(path); err != nil || real != path {
			t.drop(path)
		} else {
			t.Examine(path)
		}
	}
	for in, unfound := range t.countUnfound() {
		if unfound == 0 {
			continue
		}
		if path := safefile.PathOf(in.held); t.o.Searched(path) {
			t.Examine(path)
		}
	}
	for in, unfound := range t.countUnfound() {
		if unfound > in.unfound || unfound > 0 && !watched {
			searchAll()
			break
		}
	}
	for in, unfound := range t.countUnfound() {
		in.unfound = unfound
	}
}

// countUnfound returns how many names of each inode are not among the Files. It forgets deleted inodes.
func (t *Tracker) countUnfound() map[*inode]int {
	found := map[safefile.FileID]int{}
	for _, f := range t.files {
		found[f.Stamp.ID]++
	}
	unfound := map[*inode]int{}
	for id, in := range t.inodes {
		names := found[id]
		if info, err := in.held.Stat(); err == nil {
			names = max(names, safefile.Links(info))
		}
		if names == 0 {
			t.forget(id)
		} else {
			unfound[in] = names - found[id]
		}
	}
	return unfound
}

func (t *Tracker) drop(path string) {
	if f, ok := t.files[path]; ok {
		delete(t.files, path)
		t.o.Changed(f)
	}
}

func (t *Tracker) forget(id safefile.FileID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inodes[id].held.Close()
	delete(t.inodes, id)
}

// Close closes the files that the tracker holds open. IsSecretFile still answers.
func (t *Tracker) Close() {
	for _, in := range t.inodes {
		in.held.Close()
	}
}
