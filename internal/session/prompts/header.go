package prompts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"belay/internal/text"
)

const maxHeader = 16 << 10

// A header is front matter, as the source text of each top-level key.
type header map[string]string

func splitHeader(s string) (h header, body string, err error) {
	front, body := text.FrontMatter(s)
	if len(front) > maxHeader {
		return nil, "", fmt.Errorf("its front matter is over %d KiB; move the text below it", maxHeader>>10)
	}
	lines, key := map[string][]string{}, ""
	for line := range strings.Lines(front) {
		switch name, value, found := strings.Cut(line, ":"); {
		case strings.HasPrefix(line, "#"):
		case found && !strings.ContainsAny(name, " \t"):
			key, lines[name] = name, []string{value}
		default:
			lines[key] = append(lines[key], line)
		}
	}
	h = header{}
	for key, value := range lines {
		h[key] = strings.Join(value, "")
	}
	return h, strings.TrimSpace(body), nil
}

// get gives a key's value on one line. Each value is decoded alone, and taken
// as written when it is no YAML string, because files made for other agents
// are full of lines such as "argument-hint: [file] [line]".
func (h header) get(key string) string {
	value := strings.TrimSpace(h[key])
	if inner, ok := plainlyQuoted(value); ok {
		value = inner
	} else if source := "v: " + strings.TrimLeft(h[key], " \t"); !isPlain(value) && isScalar(source) {
		var decoded struct{ V string }
		if yaml.Unmarshal([]byte(source), &decoded) == nil {
			value = decoded.V
		}
	}
	return strings.Join(strings.Fields(value), " ")
}

// isPlain reports whether YAML would read value as it is written, which spares most files the parser.
func isPlain(value string) bool {
	return value == "" || !strings.ContainsAny(value[:1], `"'|>~`) && !strings.Contains(value, "#") && !strings.EqualFold(value, "null")
}

// plainlyQuoted returns the text of a block, or of a quoted string with no escape in it.
func plainlyQuoted(value string) (string, bool) {
	if first, rest, _ := strings.Cut(value, "\n"); slices.Contains([]string{">", "|", ">-", "|-"}, first) {
		return rest, true
	}
	if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		return value[1 : n-1], !strings.ContainsAny(value[1:n-1], `\`+value[:1])
	}
	return "", false
}

// is reports whether a key has one of the values, in any case.
func (h header) is(key string, values ...string) bool {
	return slices.Contains(values, strings.ToLower(h.get(key)))
}

// list gives the items of a YAML list, or of a string that separators divide. What is
// in parentheses or braces stays whole, as in "Bash(git add *)" and "*.{ts,tsx}".
func (h header) list(key, separators string) (items []string) {
	for line := range strings.Lines(h[key]) {
		line, _, _ = strings.Cut(" "+line, " #")
		line = strings.TrimPrefix(strings.TrimSpace(line), "- ")
		depth := 0
		for item := range strings.FieldsFuncSeq(strings.TrimSuffix(strings.TrimPrefix(line, "["), "]"), func(r rune) bool {
			depth += strings.Count("({", string(r)) - strings.Count(")}", string(r))
			return depth <= 0 && strings.ContainsRune(separators, r)
		}) {
			if item = strings.Trim(item, `"' `); strings.Trim(item, "|>-") != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// ignored names those of keys that the header has, for a note.
func (h header) ignored(keys ...string) string {
	keys = slices.DeleteFunc(keys, func(key string) bool { return h[key] == "" })
	if len(keys) == 0 {
		return ""
	}
	return "without its " + strings.Join(keys, ", ")
}

// isScalar reports whether "v: …" has no structure, whose parsing would cost more
// than its length.
func isScalar(source string) bool {
	tokens := lexer.Tokenize(source)
	return !slices.ContainsFunc(tokens[min(2, len(tokens)):], func(t *token.Token) bool {
		return slices.Contains([]token.Indicator{token.BlockStructureIndicator, token.FlowCollectionIndicator, token.NodePropertyIndicator}, t.Indicator)
	})
}
