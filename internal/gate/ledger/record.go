package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"belay/internal/safefile"
)

const version = 1

// A record is one file: open/KEY-TIME.json until the call ends, and then
// done/SESSION/CALL.json. Finding unfinished calls therefore costs nothing for
// the finished ones.
type record struct {
	Version int `json:"version"`
	Entry
	Key     string   `json:"key"`
	Outcome *outcome `json:"outcome,omitempty"`
}

type outcome struct {
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// callKey is equal for calls that differ only in how they are written.
func callKey(tool string, args json.RawMessage) string {
	dec := json.NewDecoder(bytes.NewReader(args))
	dec.UseNumber()
	var value any
	if dec.Decode(&value) == nil {
		if canonical, err := json.Marshal(essence(value)); err == nil {
			args = canonical
		}
	}
	return digest(tool + "\x00" + string(args))
}

func essence(value any) any {
	switch v := value.(type) {
	case string:
		return strings.TrimSpace(v)
	case json.Number:
		// 7.0 is 7, but a large id must keep all its digits.
		if f, err := v.Float64(); err == nil && math.Abs(f) < 1<<53 {
			return f
		}
	case []any:
		for i := range v {
			v[i] = essence(v[i])
		}
	case map[string]any:
		for name := range v {
			if v[name] = essence(v[name]); v[name] == nil || v[name] == "" {
				delete(v, name)
			}
		}
	}
	return value
}

func list(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a ledger that was never written has no directories
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, prefix) && strings.HasSuffix(name, ".json") {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func read(path string) (record, error) {
	var r record
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	if r.Version != version {
		return r, fmt.Errorf("%s has version %d, and this belay reads version %d", path, r.Version, version)
	}
	r.path = path
	return r, nil
}

// write returns once the record would survive a loss of power.
func (r record) write(path string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return safefile.WriteFile(path, append(data, '\n'), 0o600)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
