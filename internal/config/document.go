package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	// maxKeyDepth bounds the parts of a key; the deepest real one has six.
	maxKeyDepth = 16
	// maxKeys bounds the different keys of a file, since the decoder compares each
	// with all before it. The entries of a list share theirs.
	maxKeys = 2000
)

// A document is one settings file, checked but not yet applied.
type document struct {
	path     string
	origin   Origin
	lines    map[string]int // by dotted key, with an index for each entry of a list
	base     []entry
	profiles map[string][]entry
	warnings []string
}

// An entry is one value for one field of Settings.
type entry struct {
	key    string
	field  reflect.StructField // Index leads from Settings
	value  reflect.Value
	source string
	// items gives the source of each of a list of models.
	items []string
}

func parseDocument(path, text string, origin Origin) (*document, error) {
	d := &document{path: path, origin: origin, lines: map[string]int{}, profiles: map[string][]entry{}}
	if err := d.index(text); err != nil {
		return nil, err
	}
	var tree map[string]any
	if err := toml.Unmarshal([]byte(text), &tree); err != nil {
		return nil, d.syntaxError(text, err)
	}
	profiles, ok := tree["profiles"].(map[string]any)
	if !ok && tree["profiles"] != nil {
		return nil, d.errorf("profiles", "must be a table, as in [profiles.review]")
	}
	delete(tree, "profiles")
	var err error
	if d.base, err = d.entries(tree, ""); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		if d.profiles[name], err = d.entries(profiles[name], "profiles."+name); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// syntaxError never quotes the file, which may hold a key.
func (d *document) syntaxError(text string, err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: not valid TOML: %s", d.path, cause)
	}
	row, _ := bad.Position()
	lines := strings.Split(text, "\n")
	line := lines[min(row, len(lines))-1]
	key, _, _ := strings.Cut(line, "=")
	switch lower := strings.ToLower(line); {
	case isLiteralKey(strings.Trim(key, " \t\"'")):
		return d.literalKeyError(row, "api_key")
	case strings.ContainsAny(line, "“”‘’"):
		cause = `use straight quotes (")`
	case strings.HasPrefix(line, "```"):
		cause = "remove the Markdown fence"
	case strings.Contains(line, "\u00a0"):
		cause = "replace the no-break space with a plain one"
	case slices.ContainsFunc([]string{"key", "token", "auth", "header"}, func(w string) bool { return strings.Contains(lower, w) }):
		cause = "check the quotes on this line, and that its key is given only once"
	}
	return fmt.Errorf("%s:%d: not valid TOML: %s", d.path, row, cause)
}

func isLiteralKey(name string) bool {
	return slices.Contains([]string{"api_key", "api-key", "apikey", "token"}, strings.ToLower(name))
}

func (d *document) literalKeyError(line int, name string) error {
	use := `api_key_env = "NAME"`
	if strings.EqualFold(name, "token") {
		use = `token_env = "NAME"`
	}
	return fmt.Errorf("%s:%d: %s is not allowed: belay stores no keys. Put the key in an environment variable, and name that with %s",
		d.path, line, name, use)
}

// index finds the line of every key, and refuses a literal key wherever it
// stands. It leaves syntax errors to the decoder, which locates them.
func (d *document) index(text string) error {
	var starts []int
	at := 0
	for line := range strings.Lines(text) {
		starts = append(starts, at)
		at += len(line)
	}
	x := indexer{document: d, starts: starts, counts: map[string]int{}, keys: map[string]bool{}}
	var p unstable.Parser
	p.Reset([]byte(text))
	var table place
	for x.err == nil && p.NextExpression() {
		switch n := p.Expression(); n.Kind {
		case unstable.Table, unstable.ArrayTable:
			table = x.key(place{}, n)
		case unstable.KeyValue:
			x.value(x.key(table, n), n.Value())
		}
	}
	return x.err
}

type indexer struct {
	*document
	starts []int           // the offset of each line
	counts map[string]int  // the entries so far of each [[list]]
	keys   map[string]bool // by place.names
	err    error
}

// A place is where a value stands in the document.
type place struct {
	dotted, names string // with and without the indexes of lists
	depth         int
	inHeaders     bool
}

func (p place) key(name string) place {
	return place{join(p.dotted, name), p.names + "." + name, p.depth + 1, p.inHeaders || name == "headers"}
}

func (p place) entry(i int) place {
	return place{p.dotted + "." + strconv.Itoa(i), p.names, p.depth + 1, p.inHeaders}
}

func (x *indexer) key(at place, n *unstable.Node) place {
	for it := n.Key(); it.Next() && x.err == nil; {
		name, line := string(it.Node().Data), sort.SearchInts(x.starts, int(it.Node().Raw.Offset)+1)
		switch {
		case at.depth >= maxKeyDepth || len(name) > 256:
			x.err = fmt.Errorf("%s:%d: a key has at most %d parts of 256 bytes", x.path, line, maxKeyDepth)
		case n.Kind == unstable.KeyValue && isLiteralKey(name) && !at.inHeaders:
			x.err = x.literalKeyError(line, name)
		}
		at = at.key(name)
		if x.keys[at.names] = true; len(x.keys) > maxKeys {
			x.err = fmt.Errorf("%s:%d: a file has at most %d different keys; remove those that are not needed", x.path, line, maxKeys)
		}
		x.note(at, line)
		if n.Kind == unstable.ArrayTable && it.IsLast() {
			x.counts[at.dotted]++
		}
		if count := x.counts[at.dotted]; count > 0 {
			at = at.entry(count - 1)
			x.note(at, line)
		}
	}
	return at
}

func (x *indexer) note(at place, line int) {
	if x.lines[at.dotted] == 0 {
		x.lines[at.dotted] = line
	}
}

func (x *indexer) value(at place, n *unstable.Node) {
	if at.depth > maxKeyDepth {
		return
	}
	i := 0
	for it := n.Children(); it.Next() && x.err == nil; i++ {
		switch child := it.Node(); n.Kind {
		case unstable.InlineTable:
			x.value(x.key(at, child), child.Value())
		case unstable.Array:
			x.value(at.entry(i), child)
		}
	}
}

// source gives the file and line of key, or of the nearest table that holds it.
func (d *document) source(key string) string {
	for d.lines[key] == 0 && strings.Contains(key, ".") {
		key = key[:strings.LastIndexByte(key, '.')]
	}
	return d.path + ":" + strconv.Itoa(max(d.lines[key], 1))
}

func (d *document) errorf(key, format string, args ...any) error {
	return fmt.Errorf("%s: %s %s", d.source(key), display(key), fmt.Sprintf(format, args...))
}

// display drops the indexes from a dotted key, and makes it safe to print.
func display(key string) string {
	parts := slices.DeleteFunc(strings.Split(key, "."), func(part string) bool {
		return part != "" && strings.Trim(part, "0123456789") == ""
	})
	return printable(strings.Join(parts, "."))
}

// printable escapes what a repository could use to drive the terminal.
func printable(s string) string {
	if strings.IndexFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) < 0 {
		return s
	}
	return strconv.Quote(s)
}

// all lists every entry of the document, those of its profiles too.
func (d *document) all() []entry {
	all := slices.Clone(d.base)
	for _, name := range slices.Sorted(maps.Keys(d.profiles)) {
		all = append(all, d.profiles[name]...)
	}
	return all
}
