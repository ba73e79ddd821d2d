package undo

import (
	"fmt"
	"time"

	"belay/internal/text"
)

// A meter shows the progress of a snapshot that is large enough to be noticed.
type meter struct {
	notify          func(string)
	files, allFiles int
	bytes, allBytes int64
	shown           time.Time
}

func (s *scan) newMeter() *meter {
	m := &meter{notify: func(string) {}, allFiles: len(s.jobs)}
	for _, j := range s.jobs {
		m.allBytes += j.node.Size
	}
	if s.baseline && (m.allFiles >= 10_000 || m.allBytes >= 200<<20) {
		m.notify = s.Notify
		m.add(0, 0)
	}
	return m
}

func (m *meter) add(files int, bytes int64) {
	m.files, m.bytes = m.files+files, m.bytes+bytes
	if time.Since(m.shown) >= 2*time.Second {
		m.shown = time.Now()
		m.notify(fmt.Sprintf("checkpoint: snapshot at %d of %d files, %s of %s", m.files, m.allFiles, text.Size(m.bytes), text.Size(m.allBytes)))
	}
}

func (m *meter) done(err error) {
	if err == nil {
		m.notify(fmt.Sprintf("checkpoint: snapshot of %d files done; later turns store only what changes", m.allFiles))
	}
}
