package prompts

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"

	"belay/internal/textfile"
)

const maxHeader = 16 << 10

// A header is front matter, as the source text of each top-level key.
type header map[string]string

func splitHeader(text string) (h header, body string, err error) {
	front, body := textfile.FrontMatter(text)
	if len(front) > maxHeader {
		return nil, "", fmt.Errorf("its front matter is over %d KiB; move the text below it", maxHeader>>10)
	}
	h = header{}
	key := ""
	for line := range strings.Lines(front) {
		switch name, value, found := strings.Cut(line, ":"); {
		case strings.HasPrefix(line, "#"):
		case found && !strings.ContainsAny(name, " \t"):
			key = name
			h[key] = value
		default:
			h[key] += line
		}
	}
	return h, strings.TrimSpace(body), nil
}

// get gives a key's value on one line. Each value is decoded alone, and taken
// as written when it is no YAML string, because files made for other agents
// are full of lines such as "argument-hint: [file] [line]".
func (h header) get(key string) string {
	value := strings.TrimSpace(h[key])
	if value != "" && !strings.ContainsAny(value[:1], "[{&*!") {
		var decoded struct{ V string }
		if yaml.Unmarshal([]byte("v: "+strings.TrimLeft(h[key], " \t")), &decoded) == nil {
			value = decoded.V
		}
	}
	return strings.Join(strings.Fields(value), " ")
}
