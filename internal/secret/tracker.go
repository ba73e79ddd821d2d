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

// MaxHeld bounds the descriptors that a Tracker holds open. It finds further files again by their names.
const MaxHeld = 256

// A File is one name of a secret file.
type File struct {
	Path   string
	Origin string // the path that made it secret
	Kind   Kind   // of Origin
	Stamp  safefile.Stamp
	Open   bool     // it is committed, so commands see it as it is; the file tools still refuse it
	Public []string // the values and lines in it that are public

	digest string
}

// TrackerOptions connect a Tracker to the search that feeds it.
type TrackerOptions struct {
	Kind     func(path string) Kind // by its path alone
	Names    func() Names
	Ignored  func(path string) bool // git ignores the file, and it is worth reading
	Searched func(path string) bool // a secret is followed only to such paths
	Control  func(path string) bool // a link cannot make such a file secret, since the host depends on it
	Changed  func(f File)           // f has become secret, has changed, or is gone
	Redactor *Redactor              // learns the values in each file; it may be nil
	Store    string                 // the file that Save writes for later sessions, or ""
}

// A Tracker decides which of the files that it is shown are secret, and follows those by inode. It lists no
// directory itself. IsSecretFile, IsFixture, KindOf, Opening and Renaming may be called at any time. The other methods are
// for one goroutine at a time, though Suspects changes nothing.
type Tracker struct {
	Writes Writes

	o            TrackerOptions
	files        map[string]File
	earlier      earlier
	unsaved      bool
	authored     map[string]bool // by digest, as are learned, questions, public and sources
	learned      map[string]bool
	questions    map[string]question
	public       map[string][]string
	unproven     map[string]source  // the files that only a live command's claim frees
	wasCommitted map[string]bool    // the paths at which a file was Open
	links        map[string]string  // the link that leads to a file, by the file's path
	harmless     map[string]reading // the files that were read in vain

	mu       sync.RWMutex // held to change what follows, and to read it at any time
	inodes   map[safefile.FileID]*inode
	open     map[safefile.FileID]safefile.Stamp // of the files that are Open
	verdicts map[string]verdict
	sources  map[string]source
}

// A verdict is what a Tracker has found out about a path, beyond what the path says.
type verdict struct {
	hidden  bool // from commands
	fixture bool
	kind    Kind
	stamp   safefile.Stamp
}

func (v verdict) open() bool { return v.kind != Ordinary && !v.hidden }

// A reading is one version of a file, and what it was searched for.
type reading struct {
	stamp   safefile.Stamp
	kind    Kind
	suspect bool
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
	t := &Tracker{
		o: o, files: map[string]File{}, authored: map[string]bool{}, learned: map[string]bool{}, questions: map[string]question{},
		public: map[string][]string{}, unproven: map[string]source{}, wasCommitted: map[string]bool{},
		links: map[string]string{}, harmless: map[string]reading{},
		inodes: map[safefile.FileID]*inode{}, open: map[safefile.FileID]safefile.Stamp{}, verdicts: map[string]verdict{}, sources: map[string]source{},
	}
	t.load()
	return t
}

// Files returns the secret files, sorted by path.
func (t *Tracker) Files() (files []File) {
	for _, path := range slices.Sorted(maps.Keys(t.files)) {
		files = append(files, t.files[path])
	}
	return files
}

// Has reports whether path is among the Files.
func (t *Tracker) Has(path string) bool { return t.files[path].Path != "" }

// IsSecretFile reports whether info describes a secret file, under whatever name.
func (t *Tracker) IsSecretFile(info fs.FileInfo) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	open, known := t.open[safefile.IDOf(info)]
	return t.inodes[safefile.IDOf(info)] != nil || known && open.Modified == info.ModTime().UnixNano()
}

// KindOf corrects the kind that its path gives a file. It is Ordinary if its source frees it, and Always if it
// was found to hold a credential.
func (t *Tracker) KindOf(path string, named Kind) Kind {
	t.mu.RLock()
	v, known := t.verdicts[path]
	t.mu.RUnlock()
	switch {
	case known && v.kind == Found:
		return Always
	case known && v.kind == Ordinary:
		if info, err := os.Lstat(path); err == nil && safefile.StampOf(info) == v.stamp {
			return Ordinary
		}
	}
	return named
}

// IsFixture reports whether the file at path is a command's edit of a committed one. The tools refuse it, yet it
// holds nothing that git and the model did not have.
func (t *Tracker) IsFixture(path string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	info, err := os.Lstat(path)
	return err == nil && t.verdicts[path].fixture && t.verdicts[path].stamp == safefile.StampOf(info)
}

// Suspects reports from names alone whether path is worth a call of Examine. A path that has just been created
// may be a new name for any secret.
func (t *Tracker) Suspects(path string, created bool) bool {
	return created && len(t.inodes) > 0 || t.Has(path) || t.links[path] != "" || t.earlier.names[filepath.Base(path)] || t.o.Kind(path) != Ordinary || conventional(path)
}

// Examine brings what is known of one path up to date.
func (t *Tracker) Examine(path string) {
	info, err := os.Lstat(path)
	if v, known := t.verdicts[path]; err == nil && known && v.stamp == safefile.StampOf(info) {
		return
	}
	t.drop(path)
	switch {
	case err != nil || info.IsDir():
	case info.Mode()&fs.ModeSymlink != 0:
		t.examineLink(path)
	default:
		t.examineFile(t.nameOf(path), path, info)
	}
}

// reexamine is Examine for a file that has not changed, when what is known of its source has.
func (t *Tracker) reexamine(path string) {
	t.drop(path)
	t.Examine(path)
}

// nameOf returns the link with a secret's name that still leads to path, or else path.
func (t *Tracker) nameOf(path string) string {
	if link := t.links[path]; link != "" && t.o.Kind(path) != Always {
		if target, _ := filepath.EvalSymlinks(link); target == path {
			return link
		}
	}
	return path
}

// examineLink makes the target of a link such as .env -> config/local secret.
func (t *Tracker) examineLink(path string) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !t.o.Searched(target) || t.o.Control(target) || IsTemplate(target) || t.Has(target) {
		return
	}
	if info, err := os.Lstat(target); err == nil && !info.IsDir() {
		if t.o.Kind(path) != Ordinary {
			t.links[target] = path
		}
		t.examineFile(path, target, info)
	}
}

// examineFile examines the file at path, which was reached as name.
func (t *Tracker) examineFile(name, path string, info fs.FileInfo) {
	f := File{Path: path, Origin: name, Stamp: safefile.StampOf(info)}
	in := t.inodes[f.Stamp.ID]
	stored, recalled := t.earlier.byKey[keyOf(path, f.Stamp)]
	recalled = recalled && (stored.Path != "" || stored.Origin != path) // version 1 also lists what packages ship
	var content []byte
	f.Kind, content = t.judge(f, t.earlier.byPath[path].Found || in != nil && in.kind == Found)
	if in == nil && recalled && f.Kind == Ordinary && stored.Origin != path {
		f.Origin = stored.Origin
		if f.Kind, content = t.judge(f, stored.Found); stored.Settings {
			f.Kind = Settings
		}
	}
	switch {
	case f.Kind == Ordinary && in == nil:
		return
	case f.Kind == Ordinary && in.origin == path && name == path: // it was rewritten, and no longer holds a secret
		t.forget(f.Stamp.ID)
		return
	case in != nil:
		f.Origin, f.Kind = in.origin, in.kind
	case recalled && !t.o.Names().Allows(stored.Origin):
		f.Origin = stored.Origin
	}
	wasSecret := in != nil || recalled
	if !wasSecret && t.earlier.byPath[path].Path == "" && !t.o.Names().Denies(name) && inPackage(name, t.o.Searched) {
		t.setVerdict(path, verdict{stamp: f.Stamp})
		return
	}
	if content == nil {
		content, _ = safefile.ReadHeadFollow(path, MaxFile) // what belay cannot read, it cannot redact
	}
	f.digest = digestOf(content, f.Stamp.Size)
	t.admit(f, content, t.sourceOf(f, content, wasSecret))
}

// admit records a file that its name or content makes secret, unless its source frees it.
func (t *Tracker) admit(f File, content []byte, from source) {
	_, followed := t.inodes[f.Stamp.ID]
	if f.Open = from != ""; f.Open && followed {
		t.forget(f.Stamp.ID)
	}
	if from == own || f.Open && !staysRefused(f, content) && !t.o.Names().Denies(f.Origin) {
		t.setVerdict(f.Path, verdict{stamp: f.Stamp})
		return
	}
	if f.Open {
		t.wasCommitted[f.Path] = true
	} else if !followed {
		in := &inode{origin: f.Origin, kind: f.Kind}
		if len(t.inodes) < MaxHeld {
			in.held = safefile.Hold(f.Path)
		}
		t.mu.Lock()
		t.inodes[f.Stamp.ID] = in
		t.mu.Unlock()
	}
	t.learn(&f, content)
	t.files[f.Path] = f
	t.setVerdict(f.Path, verdict{hidden: !f.Open, fixture: from == fixture, kind: f.Kind, stamp: f.Stamp})
	t.o.Changed(f)
}

func (t *Tracker) setVerdict(path string, v verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.verdicts[path] = v
	if v.open() {
		t.open[v.stamp.ID] = v.stamp
	}
}

// judge returns the kind of secret that f is under the name of its origin, or Ordinary, and its content if that
// had to be read. With suspect it is read whatever its name.
func (t *Tracker) judge(f File, suspect bool) (Kind, []byte) {
	kind := t.o.Kind(f.Origin)
	if kind == Always {
		return kind, nil
	}
	suspect = (suspect || conventional(f.Origin) || f.Stamp.Size <= maxIgnoredFile && t.o.Ignored(f.Origin)) && !t.o.Names().Allows(f.Origin)
	now := reading{f.Stamp, kind, suspect}
	if kind == Ordinary && !suspect || t.harmless[f.Path] == now && f.Origin == f.Path {
		return Ordinary, nil
	}
	settled := f.Stamp.Settled() // before the read, which a change within the same tick could follow
	content, err := safefile.ReadHeadFollow(f.Path, MaxFile)
	switch {
	case os.IsPermission(err) && kind != Ordinary: // a command could make it readable
		return Always, nil
	case kind.IsSecret(content):
		return kind, content
	case suspect && kind != Settings && HoldsCredential(f.Origin, content):
		return Found, content
	case f.Origin == f.Path && settled && (err == nil || kind == Ordinary):
		t.harmless[f.Path] = now
	}
	return Ordinary, nil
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
	t.mu.Lock()
	if v := t.verdicts[path]; v.open() {
		delete(t.open, v.stamp.ID)
	}
	delete(t.verdicts, path)
	t.mu.Unlock()
	delete(t.unproven, path)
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
