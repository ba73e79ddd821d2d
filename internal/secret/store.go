package secret

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/safefile"
)

// A store tells later sessions of the files that are secret only because of where they lie. A command can
// rename .kube, and the next session must still know the config in it. It holds no content.
type store struct {
	Version int          `json:"version"`
	Files   []storedFile `json:"files"`

	names map[string]bool // the base names of Files, as loaded
}

type storedFile struct {
	Origin   string `json:"origin"`
	Name     string `json:"name"`
	Inode    uint64 `json:"inode"`
	Modified int64  `json:"modified"`
	Settings bool   `json:"settings,omitempty"`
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
	s := store{names: map[string]bool{}}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &s) != nil || s.Version != 1 {
		return store{}
	}
	for _, f := range s.Files {
		s.names[f.Name] = true
	}
	return s
}

// recall returns the origin and kind that an earlier session stored for a file that has moved since. It knows the
// file by what no command can change under a stand-in: its base name, inode and time.
func (t *Tracker) recall(path string, info fs.FileInfo) (origin string, kind Kind) {
	for _, f := range t.stored.Files {
		switch {
		case f.Origin == path || f.Name != info.Name() || f.Inode != safefile.IDOf(info).Ino || f.Modified != info.ModTime().UnixNano():
		case f.Settings:
			return f.Origin, Settings
		default:
			return f.Origin, t.judge(f.Origin, path)
		}
	}
	return path, Ordinary
}

// Save adds to the store the files whose directory a command could move.
func (t *Tracker) Save(movable func(path string) bool) error {
	var fresh []storedFile
	for _, f := range t.Files() {
		s := storedFile{f.Origin, filepath.Base(f.Path), f.Stamp.ID.Ino, f.Stamp.Modified, f.Kind == Settings}
		if movable(f.Path) && !slices.Contains(t.stored.Files, s) {
			fresh = append(fresh, s)
		}
	}
	if t.o.Store == "" || len(fresh) == 0 {
		return nil
	}
	// The older entries stay: their files may lie in a grant that this session lacks.
	all := slices.Concat(fresh, t.stored.Files)
	all = all[:min(len(all), 2*MaxTracked)]
	data, err := json.Marshal(store{Version: 1, Files: all})
	if err == nil {
		err = safefile.WriteFile(t.o.Store, data, 0o600)
	}
	if err == nil {
		t.stored.Files = all
	}
	return err
}
