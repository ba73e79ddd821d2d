package fetch

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html"
)

const (
	// maxAttributes bounds those of <html> and <body>, which the parser gathers
	// from every such tag and goes through again at each.
	maxAttributes = 256
	// maxLabel is how far the converter may look for the end of a "[".
	maxLabel = 256
)

func countAttributes(text string) error {
	tags, seen := html.NewTokenizer(strings.NewReader(text)), map[string]bool{}
	for kind := tags.Next(); kind != html.ErrorToken; kind = tags.Next() {
		if kind != html.StartTagToken && kind != html.SelfClosingTagToken {
			continue
		}
		name, more := tags.TagName()
		if string(name) != "html" && string(name) != "body" {
			continue
		}
		for more {
			name, _, more = tags.TagAttr()
			if seen[string(name)] = true; len(seen) > maxAttributes {
				return fmt.Errorf("its <html> and <body> have more than %d attributes", maxAttributes)
			}
		}
	}
	return nil
}

// escapeOpenBracket escapes a "[" that nothing closes soon. The converter would
// search the rest of the line for each.
func escapeOpenBracket(text []byte, i int) int {
	if text[i] != '[' || len(text)-i < maxLabel {
		return -1
	}
	if ahead := text[i : i+maxLabel]; bytes.IndexByte(ahead, ']') >= 0 || bytes.IndexByte(ahead, '\n') >= 0 {
		return -1
	}
	return 1
}

// An interruptible reader fails once ended does, which stops the parser.
type interruptible struct {
	ended func() error
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ended(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p[:min(len(p), 4096)])
}
