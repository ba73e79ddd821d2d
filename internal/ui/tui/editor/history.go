package editor

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"belay/internal/safefile"
)

const (
	historyVersion = 1
	maxEntries     = 1000
	maxStored      = 16 << 10 // bytes in an entry that is stored
)

// A record is one line of a history file.
type record struct {
	Version int    `json:"v"`
	Text    string `json:"text"`
}

// A History is what was sent before, oldest first. The zero value is empty.
type History struct {
	entries []string
	back    int    // how far Move has gone from the draft
	draft   string // what was being typed before that
}

// Keep makes text the latest entry.
func (h *History) Keep(text string) {
	h.entries = append(slices.DeleteFunc(h.entries, func(e string) bool { return e == text }), text)
	h.entries = h.entries[max(len(h.entries)-maxEntries, 0):]
	h.back = 0
}

// Move returns an earlier entry if by is -1, and a later one if it is 1. After
// the latest comes the draft that current held at the first step back.
func (h *History) Move(by int, current string) (text string, ok bool) {
	back := h.back - by
	if back < 0 || back > len(h.entries) {
		return "", false
	}
	if h.back == 0 {
		h.draft = current
	}
	if h.back = back; back == 0 {
		return h.draft, true
	}
	return h.entries[len(h.entries)-back], true
}

// Find returns the latest entry that holds query in any case, after passing over skip of them.
func (h *History) Find(query string, skip int) (text string, ok bool) {
	query = strings.ToLower(query)
	for _, entry := range slices.Backward(h.entries) {
		if strings.Contains(strings.ToLower(entry), query) {
			if skip--; skip < 0 {
				return entry, true
			}
		}
	}
	return "", false
}

// Load puts the entries of the file at path before h's own. A missing file is
// an empty one, and one that has grown long is cut to its latest entries.
func (h *History) Load(path string) error {
	var stored History
	lines := 0
	_, err := safefile.ReadJournal(path, func(line []byte) error {
		var r record
		if lines++; json.Unmarshal(line, &r) == nil && r.Version == historyVersion {
			stored.Keep(r.Text)
		}
		return nil
	})
	if err == nil && lines > 2*maxEntries {
		err = stored.rewrite(path)
	}
	for _, text := range h.entries {
		stored.Keep(text)
	}
	*h = stored
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (h *History) rewrite(path string) error {
	var data []byte
	for _, text := range h.entries {
		line, err := json.Marshal(record{historyVersion, text})
		if err != nil {
			return err
		}
		data = append(append(data, line...), '\n')
	}
	return safefile.WriteFile(path, data, 0o600)
}

// Store adds text to the history file at path, unless it is very long.
func Store(path, text string) error {
	if len(text) > maxStored {
		return nil
	}
	log, err := safefile.OpenJournal(path)
	if err != nil {
		return err
	}
	return errors.Join(log.Append(record{historyVersion, text}), log.Close())
}
