package wire

import (
	"strings"
	"unicode/utf8"

	"belay/internal/llm"
)

// A tagReader follows text that may start with reasoning in one of the thinkTags.
type tagReader struct {
	read      int    // how much of the text has been returned or skipped
	closing   string // the tag that is awaited
	thought   bool   // the closing tag has come
	answering bool
}

// next is given all the text so far, and returns what is new in it. Until the
// end, it holds back what could be the start of a tag.
func (r *tagReader) next(text string, end bool) (reasoning, answer string) {
	const space, longestWait = " \t\r\n", 64
	rest := text[min(r.read, len(text)):]
	defer func() { r.read = len(text) - len(rest) }()
	if !r.answering && !r.thought && r.closing == "" {
		start := strings.TrimLeft(rest, space)
		for _, tag := range thinkTags {
			if inner, ok := strings.CutPrefix(start, tag[0]); ok {
				rest, r.closing = inner, tag[1]
			} else if !end && len(rest) < longestWait && strings.HasPrefix(tag[0], start) {
				return "", ""
			}
		}
	}
	if r.closing != "" {
		if reasoning, rest, r.thought = strings.Cut(rest, r.closing); !r.thought && !end {
			n := max(0, len(reasoning)-len(r.closing))
			for n > 0 && !utf8.RuneStart(reasoning[n]) {
				n--
			}
			reasoning, rest = reasoning[:n], reasoning[n:]
			return reasoning, ""
		}
		r.closing = ""
	}
	if r.thought && !r.answering {
		rest = strings.TrimLeft(rest, space)
	}
	answer, rest = rest, ""
	r.answering = r.answering || answer != ""
	return reasoning, answer
}

// withoutThinking returns the answer in a reply's text. The first closing tag
// counts, so a tag that the reasoning quotes leaves text before the answer, and
// cannot pass for it.
func withoutThinking(text string, req *llm.Request) string {
	_, answer := new(tagReader).next(text, true)
	// Some chat templates write the opening tag themselves. A lone closing tag
	// counts only if the model cannot have copied it from the request.
	_, rest, closed := strings.Cut(answer+"\n", "\n</think>\n")
	if !closed || strings.Contains(text, "<think>") {
		return answer
	}
	for given := range texts(req) {
		if strings.Contains(given, "/think") {
			return answer
		}
	}
	return strings.TrimSpace(rest)
}
