package pack

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

const (
	maxTokens = 20000
	maxValues = 100000
	maxDepth  = 64
	maxKey    = 256 // bytes; each value holds a copy of the keys above it
	maxKeys   = 500 // in one mapping
)

// DecodeYAML returns a document's value. It refuses one that is nested deeply,
// or whose aliases expand without measure. offset is added to line numbers.
func DecodeYAML(text string, offset int) (v any, err error) {
	defer func() {
		if recover() != nil { // the library panics on some malformed tags
			v, err = nil, errors.New("it is not valid YAML")
		}
	}()
	if err := measure(text, offset); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal([]byte(text), &v); err != nil {
		if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
			line := e.GetToken().Position.Line
			return nil, fmt.Errorf("line %d: %s%s", line+offset, e.GetMessage(), advice(text, line))
		}
		first, _, _ := strings.Cut(err.Error(), "\n")
		return nil, errors.New(first)
	}
	if budget := maxValues; !within(v, 0, &budget) {
		return nil, fmt.Errorf("it holds more than %d values or %d levels of nesting", maxValues, maxDepth)
	}
	return v, nil
}

// advice names the fix for the slips whose errors say least.
func advice(text string, line int) string {
	lines := strings.Split(text, "\n")
	if line < 1 || line > len(lines) {
		return ""
	}
	_, value, _ := strings.Cut(lines[line-1], ": ")
	unquoted := value
	if quote := strings.IndexAny(value, `"'`); quote >= 0 {
		unquoted = value[:quote]
	}
	switch {
	case strings.HasPrefix(lines[line-1], "```"):
		return "; remove the Markdown fence"
	case strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t"):
		return "; indent with spaces, not tabs"
	case strings.Contains(lines[line-1], "\u00a0"):
		return "; replace the no-break space with a plain one"
	case strings.Contains(unquoted, "{sandbox}"), strings.Contains(unquoted, "{agent_dir}"):
		return `; a value with a placeholder needs quotes, as in "{sandbox}/file"`
	case strings.Contains(value, ": ") && !strings.ContainsAny(value, "{["):
		return `; a value with ": " in it needs quotes`
	}
	return ""
}

// measure bounds the parser's work, which grows faster than its input.
func measure(text string, offset int) error {
	tokens, depth := lexer.Tokenize(text), 0
	if len(tokens) > maxTokens {
		return fmt.Errorf("it holds more than %d YAML tokens", maxTokens)
	}
	type block struct{ column, keys int }
	var open []block
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			if key := keyOf(t); len(key.Value) > maxKey {
				return fmt.Errorf("line %d: a key is over %d bytes", key.Position.Line+offset, maxKey)
			}
			if depth > 0 {
				continue
			}
			column := keyOf(t).Position.Column
			open = slices.DeleteFunc(open, func(b block) bool { return b.column > column })
			if len(open) == 0 || open[len(open)-1].column < column {
				open = append(open, block{column: column})
			}
			if inner := &open[len(open)-1]; t.Type == token.MappingValueType {
				if inner.keys++; inner.keys > maxKeys {
					return fmt.Errorf("line %d: a mapping has more than %d keys", t.Position.Line+offset, maxKeys)
				}
			}
		}
		if depth+len(open) > maxDepth {
			return fmt.Errorf("line %d: it has more than %d levels of nesting", t.Position.Line+offset, maxDepth)
		}
	}
	return nil
}

// keyOf returns the key before a colon, and any other token itself.
func keyOf(t *token.Token) *token.Token {
	if t.Type == token.MappingValueType && t.Prev != nil {
		return t.Prev
	}
	return t
}

// within counts a long text as several values, since aliases repeat it for nothing.
func within(v any, depth int, budget *int) bool {
	if *budget--; *budget < 0 || depth > maxDepth {
		return false
	}
	switch v := v.(type) {
	case string:
		*budget -= len(v) / 64
	case []any:
		for _, item := range v {
			if !within(item, depth+1, budget) {
				return false
			}
		}
	case map[string]any:
		for _, item := range v {
			if !within(item, depth+1, budget) {
				return false
			}
		}
	}
	return true
}
