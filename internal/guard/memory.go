package guard

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// A memory carries over to later sessions the files that are secret only because of where they lie. A command
// can rename .kube, and the next session must still know the config in it. It stores no content.
type memory struct {
	path  string
	files []remembered
	names map[string]bool
}

type remembered struct {
	Origin   string `json:"origin"`
	Name     string `json:"name"`
	Inode    uint64 `json:"inode"`
	Modified int64  `json:"modified"`
	Settings bool   `json:"settings,omitempty"`
}

type memoryFile struct {
	Version int          `json:"version"`
	Files   []remembered `json:"files"`
}

func (m *memory) load(p *policy.Policy) {
	if p.DataDir() == "" {
		return
	}
	sum := sha256.Sum256([]byte(p.Root()))
	m.path = filepath.Join(p.DataDir(), "secrets", hex.EncodeToString(sum[:12])+".json")
	var stored memoryFile
	if data, err := os.ReadFile(m.path); err != nil || json.Unmarshal(data, &stored) != nil || stored.Version != 1 {
		return
	}
	m.files, m.names = stored.Files, map[string]bool{}
	for _, f := range m.files {
		m.names[f.Name] = true
	}
}

// recall knows a masked file by what no command can change: its base name, inode and time.
func (m *memory) recall(path string, info fs.FileInfo) (remembered, bool) {
	for _, f := range m.files {
		if f.Origin != path && f.Inode == idOf(info).ino && f.Modified == info.ModTime().UnixNano() && f.Name == info.Name() {
			return f, true
		}
	}
	return remembered{}, false
}

// remember stores the secrets that a move could disguise, if they are not stored already.
func (g *Guard) remember() error {
	m := &g.memory
	var files []remembered
	for _, path := range slices.Sorted(maps.Keys(g.secrets)) {
		s, name := g.secrets[path], filepath.Base(path)
		if in := g.inodes[s.stamp.id]; in != nil && g.p.Writable(path) && filepath.Dir(path) != g.p.Root() {
			files = append(files, remembered{in.origin, name, s.stamp.id.ino, s.stamp.mtime, s.kind == secret.Settings})
		}
	}
	// Keep the others too: they may lie in a grant that this session lacks.
	fresh := slices.DeleteFunc(files, func(f remembered) bool { return slices.Contains(m.files, f) })
	if m.path == "" || len(fresh) == 0 {
		return nil
	}
	all := slices.Concat(fresh, m.files)
	all = all[:min(len(all), 2*maxSecrets)]
	data, err := json.Marshal(memoryFile{1, all})
	if err == nil {
		err = safefile.WriteFile(m.path, data, 0o600)
	}
	if err == nil {
		m.files = all
	}
	return err
}
