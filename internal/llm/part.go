package llm

import (
	"fmt"
	"strings"
)

// A Part is one piece of a prompt or of a tool's result: words, an attached text,
// or media such as an image.
type Part struct {
	// Name says what an attachment is, as in "stdin" or "image". Words have none.
	Name string
	Text string
	// MediaType and Data are set for media.
	MediaType string
	Data      []byte
}

// PartsText returns parts as the model reads them. Media is only named.
func PartsText(parts []Part) string {
	texts := make([]string, len(parts))
	for i, p := range parts {
		switch {
		case p.Data != nil:
			texts[i] = fmt.Sprintf("[%s left out: %s, %d bytes]", p.Name, p.MediaType, len(p.Data))
		case p.Name != "":
			texts[i] = fmt.Sprintf("<%s>\n%s\n</%[1]s>", p.Name, strings.TrimRight(p.Text, "\n"))
		default:
			texts[i] = p.Text
		}
	}
	return strings.Join(texts, "\n\n")
}
