package wire

import (
	"fmt"
	"iter"

	"belay/internal/llm"
)

// LeastWindow is the smallest count of tokens that could be a real context window.
const LeastWindow = 1024

// cutWarning notices a server that dropped part of the prompt: it counts far
// fewer tokens than any tokenizer would make of the text. Code and prose take
// three to five bytes a token.
func cutWarning(req *llm.Request, usage llm.Usage) string {
	tokens := usage.InputTokens
	var most int // the most bytes that so many tokens could stand for
	switch {
	case tokens <= 0:
		return ""
	case tokens < LeastWindow: // The count may be a placeholder.
		most = 24 << 10
	case atWindow(tokens):
		// With this much against the server, count the schemas too, which some
		// chat templates shorten.
		most = tokens * 5
		for _, tool := range req.Tools {
			most -= len(tool.Schema)
		}
	default:
		most = tokens * 8
	}
	if !longerThan(req, most) {
		return ""
	}
	return fmt.Sprintf("the server read only %d tokens of a longer prompt, so it seems to have cut the prompt to its context window; "+
		"raise the window (llama.cpp: --ctx-size; Ollama: OLLAMA_CONTEXT_LENGTH or num_ctx; LM Studio: Context Length) and set the model's context_window to match", tokens)
}

// atWindow reports whether a count sits at one of the small default windows.
func atWindow(tokens int) bool {
	for window := 2048; window <= 32768; window *= 2 {
		if tokens >= window-4 && tokens <= window+4 {
			return true
		}
	}
	return false
}

// longerThan counts a run of one byte as one, because indentation and rules
// take few tokens. It reads the text only if the plain length is over the limit.
func longerThan(req *llm.Request, limit int) bool {
	size := 0
	for text := range texts(req) {
		size += len(text)
	}
	if size <= limit {
		return false
	}
	size = 0
	for text := range texts(req) {
		for i := range len(text) {
			if i == 0 || text[i] != text[i-1] {
				size++
			}
		}
		if size > limit {
			return true
		}
	}
	return false
}

func texts(req *llm.Request) iter.Seq[string] {
	return func(yield func(string) bool) {
		more := yield(req.System)
		for _, tool := range req.Tools {
			more = more && yield(tool.Description)
		}
		for _, m := range req.Messages {
			more = more && yield(m.Text)
			for _, call := range m.Calls {
				more = more && yield(call.Args)
			}
			for _, result := range m.Results {
				more = more && yield(result.Text)
			}
		}
	}
}
