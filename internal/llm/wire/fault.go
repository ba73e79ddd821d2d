package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Fault is a failure in the server's own words. Its text may hold a key, so
// it never leaves a Client as it is.
type Fault struct {
	status  int    // the HTTP status that the server says it amounts to, or 0
	labels  string // its details, type, code and parameter
	message string
	wait    time.Duration // how long it says to wait, or 0
}

func (f *Fault) Error() string { return f.message }

// IsSet reports whether an optional JSON field holds anything.
func IsSet(field json.RawMessage) bool {
	switch string(field) {
	case "", "null", `""`, "{}", "[]", "false":
		return false
	}
	return true
}

// ParseFault reads an error in any of the shapes that servers use: an object,
// an object under "error" or in a list, a string, or plain text.
func ParseFault(data []byte) *Fault {
	data = data[:min(len(data), maxErrorBytes)]
	f := &Fault{wait: waitIn(data)}
	var value any
	if json.Unmarshal(data, &value) != nil {
		f.message = string(bytes.TrimSpace(data))
		return f
	}
	f.read(value)
	if f.message == "" {
		f.message = cmp.Or(strings.TrimSpace(f.labels), string(bytes.TrimSpace(data)))
	}
	return f
}

func (f *Fault) read(value any) {
	switch v := value.(type) {
	case string:
		f.message = v
	case []any:
		if len(v) > 0 {
			f.read(v[0])
		}
	case map[string]any:
		for _, key := range []string{"details", "type", "code", "status", "param"} {
			label := fmt.Sprint(v[key])
			if n, err := strconv.Atoi(label); err == nil && n >= 400 && n < 600 {
				f.status = n
			} else if v[key] != nil {
				f.labels += " " + label
			}
		}
		f.read(v["error"])
		for _, key := range []string{"message", "detail"} {
			if text, ok := v[key].(string); ok {
				f.message = text
			}
		}
		// OpenRouter passes on the upstream provider's own words here.
		if metadata, ok := v["metadata"].(map[string]any); ok && metadata["raw"] != nil {
			f.message += ": " + fmt.Sprint(metadata["raw"])
		}
	}
}

// mentions reports whether the fault holds one of the phrases, which are in
// lower case and separated by "|".
func (f *Fault) mentions(phrases string) bool {
	text := strings.ToLower(f.labels + " " + f.message)
	for phrase := range strings.SplitSeq(phrases, "|") {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
