package pack

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"belay/internal/text"
)

// maxFaults is how many faults are spelled out.
const maxFaults = 20

// A report collects what is wrong with one pack.
type report struct {
	pack             string
	files            Files
	faults, warnings []string
	more             int // the faults past maxFaults

	// The file last reported on. One with nothing to report is not parsed again.
	file   string
	root   ast.Node
	offset int
}

// fault is for a field of a file whose YAML has been decoded.
func (r *report) fault(file, field, format string, args ...any) {
	if len(r.faults) == maxFaults {
		r.more++
		return
	}
	r.faults = append(r.faults, r.line(r.at(file, field), field, format, args))
}

// unreadable is for a file that has no fields to name.
func (r *report) unreadable(file, part, format string, args ...any) {
	if len(r.faults) == maxFaults {
		r.more++
		return
	}
	r.faults = append(r.faults, r.line(file, part, format, args))
}

func (r *report) warn(file, field, format string, args ...any) {
	r.warnings = append(r.warnings, r.line(r.at(file, field), field, format, args))
}

func (r *report) line(place, field, format string, args []any) string {
	return fmt.Sprintf("pack %s: %s: %s: %s", r.pack, place, field, fmt.Sprintf(format, args...))
}

func (r *report) err() error {
	if len(r.faults) == 0 {
		return nil
	}
	text := strings.Join(r.faults, "\n")
	if r.more > 0 {
		text += fmt.Sprintf("\nand %d more", r.more)
	}
	return errors.New(text)
}

// yaml gives a file's YAML, and the number of lines above it.
func (f Files) yaml(file string) (s string, offset int) {
	if s = f[file]; file == Manifest {
		return s, 0
	}
	above, _, _ := strings.Cut(s, "---")
	s, _ = text.FrontMatter(s)
	return s, strings.Count(above, "\n") + 1
}

// at gives the file and the line of a field such as "checks[0].match.event". For
// one that is missing, it is the line of the nearest field that would hold it.
func (r *report) at(file, field string) string {
	if r.file != file {
		var text string
		text, r.offset = r.files.yaml(file)
		r.file, r.root = file, nil
		if parsed, err := parser.ParseBytes([]byte(text), 0); err == nil {
			for _, doc := range parsed.Docs {
				if _, directive := doc.Body.(*ast.DirectiveNode); r.root == nil && !directive {
					r.root = doc.Body
				}
			}
		}
	}
	line := 1
	for node := r.root; node != nil && field != ""; {
		var label ast.Node
		if label, node, field = descend(node, field); label != nil {
			line = label.GetToken().Position.Line
		}
	}
	return fmt.Sprintf("%s:%d", file, line+r.offset)
}

// descend follows the first step of field from n. label is what stands at that
// step: a key, or a list's entry. next is nil if there is no such step.
func descend(n ast.Node, field string) (label, next ast.Node, rest string) {
	switch n := n.(type) {
	case *ast.AnchorNode:
		return nil, n.Value, field
	case *ast.TagNode:
		return nil, n.Value, field
	case *ast.SequenceNode:
		index, rest, _ := strings.Cut(strings.TrimPrefix(field, "["), "]")
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(n.Values) {
			return n.Values[i], n.Values[i], strings.TrimPrefix(rest, ".")
		}
	case *ast.MappingNode:
		for _, entry := range n.Values {
			if rest, ok := strings.CutPrefix(field, entry.Key.GetToken().Value); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return entry.Key, entry.Value, strings.TrimPrefix(rest, ".")
			}
		}
	}
	return nil, nil, ""
}
