package broker

import (
	"bytes"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"belay/internal/safefile"
)

const maxRewriteSize = 16 << 20

// Rewrites are what one command has written in place of control files, which themselves never
// change. An installer that writes the same bytes again thus succeeds. The zero value is ready.
type Rewrites struct {
	mu    sync.Mutex
	files map[string]*os.File // nil for one that the command has removed
	ended bool
}

// End takes no more writes, and returns the files that the command would have left different.
func (r *Rewrites) End() (changed []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(r.files)) {
		file := r.files[path]
		if file == nil || !holdsSame(path, file) {
			changed = append(changed, path)
		}
		file.Close()
	}
	r.files, r.ended = nil, true
	return changed
}

func holdsSame(path string, file *os.File) bool {
	was, _, err := safefile.ReadHead(path, maxRewriteSize+1)
	now, failed := io.ReadAll(io.NewSectionReader(file, 0, int64(len(was))+1))
	return err == nil && failed == nil && len(was) <= maxRewriteSize && bytes.Equal(was, now)
}
