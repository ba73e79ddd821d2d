package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
)

// Mark stands where a secret was.
const Mark = "[REDACTED]"

const (
	minLength = 8       // shorter values occur in ordinary text
	maxLength = 4096    // longer values are known by pieces of this size
	maxForms  = 1 << 18 // values kept, and spellings; past that a value is known only as it stands
)

// A Redactor replaces known secret values in text before it is sent or stored. It is a second line of defence: it
// knows a value as it stands and in its common encodings, and cannot recognise one that a program has cut up or
// enciphered. It is safe for concurrent use, and a nil Redactor changes nothing.
type Redactor struct {
	mu     sync.Mutex
	values []string       // in the order in which they came
	holds  map[string]int // how many reasons there are to redact each
	index  *index         // nil after a change
}

// NewRedactor returns a Redactor that knows no value yet.
func NewRedactor() *Redactor { return &Redactor{} }

// Add learns values that are known to be secret. Those too short or too plain to tell from ordinary text
// ("true", "3000", "postgres") are left out.
func (r *Redactor) Add(values ...string) {
	for _, v := range values {
		if v = strings.TrimSpace(v); distinctive(v) {
			r.hold([]string{v}, 1)
			// In a file of another encoding the other characters are other bytes, but the ASCII parts stay the same.
			if strings.ContainsFunc(v, beyondASCII) {
				r.Add(strings.FieldsFunc(v, beyondASCII)...)
			}
		}
	}
}

func beyondASCII(c rune) bool { return c > unicode.MaxASCII }

// hold adds n to the reasons to redact each value. A file takes its reason back if the value turns out to be public.
func (r *Redactor) hold(values []string, n int) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holds == nil {
		r.holds = map[string]int{}
	}
	for _, v := range values {
		had, known := r.holds[v]
		if !known && len(r.values) == maxForms {
			continue
		}
		if !known {
			r.values = append(r.values, v)
		}
		r.holds[v] = had + n
		if (had > 0) != (had+n > 0) {
			r.index = nil
		}
	}
}

// forms returns the spellings of the values that are redacted, sorted.
func (r *Redactor) forms() (forms []string) {
	for _, v := range r.values {
		if r.holds[v] <= 0 {
			continue
		}
		for ; v != ""; v = v[min(len(v), maxLength):] {
			if piece := v[:min(len(v), maxLength)]; len(forms) < maxForms {
				forms = append(forms, spellings(piece)...)
			} else {
				forms = append(forms, piece)
			}
		}
	}
	forms = slices.DeleteFunc(forms, func(form string) bool { return len(form) < minLength })
	slices.Sort(forms)
	return slices.Compact(forms)
}

// spellings gives the value, and what it becomes inside JSON, a URL, hex, UTF-16 and base64.
func spellings(v string) []string {
	quoted := quote(v)
	forms := []string{v, string(quoted[1 : len(quoted)-1]), url.QueryEscape(v), hex.EncodeToString([]byte(v))}
	// Text in another encoding is shown with U+FFFD for each character, or for each run of bytes, that is not UTF-8.
	forms = append(forms, strings.ToValidUTF8(v, "\ufffd"), strings.Map(func(c rune) rune {
		if beyondASCII(c) {
			return unicode.ReplacementChar
		}
		return c
	}, v))
	// Without its last NUL, little-endian text is also a part of the big-endian.
	var wide []byte
	for _, unit := range utf16.Encode([]rune(v)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	forms = append(forms, strings.TrimSuffix(string(wide), "\x00"))
	// Inside a longer text the value may start at any of three offsets in a base64 group.
	for skip := range min(3, len(v)) {
		whole := v[skip:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	}
	return forms
}

func quote(s string) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // a string always encodes
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

// current returns nil when there is nothing to look for.
func (r *Redactor) current() *index {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.index == nil && len(r.values) > 0 {
		r.index = newIndex(r.forms())
	}
	return r.index
}

// String returns s with every known value replaced by Mark. Values that overlap share one Mark.
func (r *Redactor) String(s string) string {
	x := r.current()
	if x == nil {
		return s
	}
	return replace(s, x.find(s))
}

// JSON redacts inside each string of raw, however it is escaped, and keeps every other byte, so valid JSON
// stays valid. It returns raw itself when nothing changes.
func (r *Redactor) JSON(raw []byte) []byte {
	x := r.current()
	if x == nil {
		return raw
	}
	var out []byte
	done := 0
	for i := 0; i < len(raw); i++ {
		if raw[i] != '"' {
			continue
		}
		start, escaped := i, false
		for i++; i < len(raw) && raw[i] != '"'; i++ {
			if raw[i] == '\\' {
				escaped = true
				i++
			}
		}
		end := min(i+1, len(raw))
		if end-start < minLength {
			continue
		}
		var text string
		if i < len(raw) && !escaped {
			text = string(raw[start+1 : i])
		} else if json.Unmarshal(raw[start:end], &text) != nil {
			text = string(raw[start+1 : end])
		}
		if spans := x.find(text); len(spans) > 0 {
			out = append(append(out, raw[done:start]...), quote(replace(text, spans))...)
			done = end
		}
	}
	if out == nil {
		return raw
	}
	return append(out, raw[done:]...)
}

// A Stream redacts text that arrives in pieces. It is for one goroutine.
type Stream struct {
	r       *Redactor
	held    string
	covered int // bytes at the start of held that the last Mark already stands for
}

// Stream starts a stream, which also sees values that are added later.
func (r *Redactor) Stream() *Stream { return &Stream{r: r} }

// Write returns the text that is safe to show so far. It holds back an end that may be the start of a secret.
func (s *Stream) Write(delta string) string {
	x := s.r.current()
	if x == nil {
		return delta
	}
	s.held += delta
	return s.release(x, x.openEnd(s.held))
}

// Flush returns what was held back, and leaves the stream ready for a new text.
func (s *Stream) Flush() string {
	if s.held == "" {
		return ""
	}
	return s.release(s.r.current(), len(s.held))
}

func (s *Stream) release(x *index, cut int) string {
	var b strings.Builder
	done := s.covered
	for _, sp := range x.find(s.held) {
		if sp.start >= cut {
			break
		}
		if sp.start >= done {
			b.WriteString(s.held[done:sp.start])
			b.WriteString(Mark)
		}
		done = max(done, sp.end)
	}
	if done < cut {
		b.WriteString(s.held[done:cut])
	}
	s.held, s.covered = s.held[cut:], max(done-cut, 0)
	return b.String()
}
