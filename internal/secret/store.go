package secret

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/safefile"
)

// maxStored bounds each list of a store.
const maxStored = 50_000

// A store tells later sessions what this one knew. A command can rename .kube or edit .gitignore, and the next
// session must still know the secret; a command's own file must stay ordinary. It holds no secret content.
type store struct {
	Version int                 `json:"version"`
	Files   []storedFile        `json:"files"` // newest first
	Sources map[string]source   `json:"sources,omitempty"`
	Public  map[string][]string `json:"public,omitempty"` // by digest, as Sources
}

type storedFile struct {
	Origin   string `json:"origin"`
	Name     string `json:"name"`
	Inode    uint64 `json:"inode"`
	Modified int64  `json:"modified"`
	Settings bool   `json:"settings,omitempty"`
	Found    bool   `json:"found,omitempty"`
	Path     string `json:"path,omitempty"` // version 1 has none
}

// A fileKey is what no command can change of a file under a stand-in.
type fileKey struct {
	name     string
	inode    uint64
	modified int64
}

func keyOf(path string, stamp safefile.Stamp) fileKey {
	return fileKey{filepath.Base(path), stamp.ID.Ino, stamp.Modified}
}

func (f storedFile) key() fileKey { return fileKey{f.Name, f.Inode, f.Modified} }

// earlier indexes the secret files of earlier sessions.
type earlier struct {
	byKey  map[fileKey]storedFile
	byPath map[string]storedFile
	names  map[string]bool
}

// StorePath returns the TrackerOptions.Store of the checkout at root, or "" without a data directory.
func StorePath(dataDir, root string) string {
	if dataDir == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(dataDir, "secrets", hex.EncodeToString(sum[:12])+".json")
}

func loadStore(path string) store {
	var s store
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &s) != nil || s.Version != 1 && s.Version != 2 {
		return store{}
	}
	return s
}

func (t *Tracker) load() {
	s := loadStore(t.o.Store)
	maps.Copy(t.sources, s.Sources)
	maps.Copy(t.public, s.Public)
	delete(t.sources, "")
	t.earlier = earlier{map[fileKey]storedFile{}, map[string]storedFile{}, map[string]bool{}}
	for _, f := range slices.Backward(s.Files) {
		t.earlier.byKey[f.key()], t.earlier.byPath[f.Path], t.earlier.names[f.Name] = f, f, true
	}
}

// Save adds what this session has learned to the store. A failure matters, and is returned, only if a command
// could move one of the new files.
func (t *Tracker) Save(movable func(path string) bool) error {
	var fresh []storedFile
	for _, f := range t.files {
		s := storedFile{f.Origin, filepath.Base(f.Path), f.Stamp.ID.Ino, f.Stamp.Modified, f.Kind == Settings, f.Kind == Found, f.Path}
		if !f.Open && t.o.Searched(f.Path) && t.earlier.byKey[s.key()].Path == "" {
			fresh = append(fresh, s)
		}
	}
	if t.o.Store == "" || len(fresh) == 0 && !t.unsaved {
		return nil
	}
	// The older entries stay: they may be another session's, or lie in a grant that this one lacks.
	old := loadStore(t.o.Store)
	all := slices.Concat(fresh, old.Files)
	data, err := json.Marshal(store{2, all[:min(len(all), maxStored)], joined(old.Sources, t.sources), joined(old.Public, t.public)})
	if err == nil {
		err = safefile.WriteFile(t.o.Store, data, 0o600)
	}
	if err != nil && slices.ContainsFunc(fresh, func(f storedFile) bool { return f.Found || movable(f.Path) }) {
		return err
	}
	t.unsaved = false
	for _, f := range fresh {
		t.earlier.byKey[f.key()], t.earlier.byPath[f.Path] = f, f
	}
	return nil
}

// joined returns the entries of both maps, or as many as are kept. To forget one makes nothing less secret.
func joined[V any](old, now map[string]V) map[string]V {
	all := map[string]V{}
	for _, m := range []map[string]V{now, old} {
		for key, value := range m {
			if _, has := all[key]; !has && len(all) < maxStored {
				all[key] = value
			}
		}
	}
	return all
}
