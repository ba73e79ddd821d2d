package pack

import (
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
)

const (
	maxNumber = 1_000_000
	maxID     = 100
	maxQuery  = 1024
)

// fields is one YAML mapping under validation. Each getter reports its own
// faults and returns a zero value for them, and done reports the keys that no
// getter asked for. A null is the same as no key.
type fields struct {
	r            *report
	file, prefix string
	values       map[string]any
	known        []string
}

func (r *report) document(file string) *fields {
	v, err := DecodeYAML(r.files.yaml(file))
	if err != nil {
		r.unreadable(file, "YAML", "%v", err)
		return nil
	}
	values, ok := v.(map[string]any)
	if !ok {
		r.unreadable(file, "YAML", `must be a mapping of fields, starting with "id: NAME"`)
		return nil
	}
	return &fields{r: r, file: file, values: values}
}

func (f *fields) fault(key, format string, args ...any) {
	f.r.fault(f.file, strings.TrimSuffix(f.prefix+key, "."), format, args...)
}

func (f *fields) warn(key, format string, args ...any) {
	f.r.warn(f.file, f.prefix+key, format, args...)
}

func (f *fields) get(key string) any {
	if !slices.Contains(f.known, key) {
		f.known = append(f.known, key)
	}
	return f.values[key]
}

func (f *fields) need(key string) *fields {
	v := f.get(key)
	if s, ok := v.(string); v == nil || ok && strings.TrimSpace(s) == "" {
		f.fault(key, "is required, and is missing")
	}
	return f
}

func (f *fields) done() {
	for _, key := range slices.Sorted(maps.Keys(f.values)) {
		if !slices.Contains(f.known, key) {
			f.fault(key, "unknown field; the valid ones here are %s", strings.Join(f.known, ", "))
		}
	}
}

// scalar gives the text of a value that YAML may have read as a number or a date.
func scalar(v any) (string, bool) {
	switch v.(type) {
	case nil, []any, map[string]any:
		return "", false
	}
	return fmt.Sprint(v), true
}

func (f *fields) text(key string) string {
	v := f.get(key)
	s, ok := scalar(v)
	if !ok && v != nil {
		f.fault(key, `must be text; put quotes around a value that starts with { or [, as in "{sandbox}/file"`)
	}
	return strings.TrimSpace(s)
}

func (f *fields) id(key string) string {
	id := f.need(key).text(key)
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if id != "" && (len(id) > maxID || strings.Trim(id, alphanumeric+"-_.:") != "" || !strings.Contains(alphanumeric, id[:1])) {
		f.fault(key, "%.40q must be at most %d letters, digits and - _ . : and start with a letter or a digit", id, maxID)
		return ""
	}
	return id
}

// words takes a list of texts, or one alone.
func (f *fields) words(key string) (out []string) {
	v := f.get(key)
	items, ok := v.([]any)
	if !ok && v != nil {
		items = []any{v}
	}
	for i, item := range items {
		s, ok := scalar(item)
		if !ok {
			f.fault(fmt.Sprintf("%s[%d]", key, i), "must be text")
			continue
		}
		out = append(out, s)
	}
	return out
}

func (f *fields) flag(key string) *bool {
	switch v := f.get(key).(type) {
	case nil:
	case bool:
		return &v
	default:
		f.fault(key, "must be true or false")
	}
	return nil
}

func (f *fields) integer(key string) *int {
	var n float64
	switch v := f.get(key).(type) {
	case nil:
		return nil
	case uint64:
		n = float64(v)
	case int64:
		n = float64(v)
	case int:
		n = float64(v)
	case float64:
		n = v
	case string:
		f.fault(key, "must be an integer, without quotes")
		return nil
	default:
		n = math.NaN()
	}
	if n != math.Trunc(n) || math.Abs(n) > math.MaxInt32 {
		f.fault(key, "must be an integer")
		return nil
	}
	return new(int(n))
}

func (f *fields) whole(key string, otherwise, most int) int {
	n := f.integer(key)
	if n == nil {
		return otherwise
	}
	if *n < 0 || *n > most {
		f.fault(key, "must be from 0 to %d, not %d", most, *n)
	}
	return *n
}

func (f *fields) nested(key string, v any) *fields {
	values, ok := v.(map[string]any)
	if !ok {
		f.fault(key, "must be a mapping of fields")
		return nil
	}
	return &fields{r: f.r, file: f.file, prefix: f.prefix + key + ".", values: values}
}

func (f *fields) child(key string) *fields {
	if v := f.get(key); v != nil {
		return f.nested(key, v)
	}
	return nil
}

func (f *fields) isMapping(key string) bool {
	_, ok := f.get(key).(map[string]any)
	return ok
}

// children requires a list of one or more mappings.
func (f *fields) children(key string) (out []*fields) {
	items, _ := f.get(key).([]any)
	if len(items) == 0 {
		f.fault(key, "is required, as a list of at least one entry")
	}
	for i, item := range items {
		if c := f.nested(fmt.Sprintf("%s[%d]", key, i), item); c != nil {
			out = append(out, c)
		}
	}
	return out
}

// path takes a path that, as written, stays inside the course's root.
func (f *fields) path(key string) string {
	written := f.text(key)
	rest := written
	for _, start := range []string{"{sandbox}", "{agent_dir}", "~"} {
		if after, ok := strings.CutPrefix(written, start); ok && (after == "" || after[0] == '/') {
			rest = "." + after
		}
	}
	switch {
	case strings.HasPrefix(rest, "{"):
		f.fault(key, "%q starts with an unknown placeholder; the valid ones are {sandbox} and {agent_dir}", written)
	case path.IsAbs(rest) || strings.HasPrefix(path.Join("dir", rest)+"/", "../"):
		f.fault(key, "%q leads outside the course's root; start it with {sandbox} or {agent_dir}", written)
	}
	return written
}
