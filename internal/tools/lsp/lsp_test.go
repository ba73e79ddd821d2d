package lsp

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/sourcegraph/jsonrpc2"
)

func TestAdded(t *testing.T) {
	at := func(line int, key, source string) problem {
		return problem{at: position{Line: line}, key: key, source: source}
	}
	was := []problem{at(1, "undefined: x", "f(x)"), at(2, "unused", "a := 1")}
	now := []problem{at(1, "undefined: x", "g(x)"), at(5, "undefined: x", "f(x)"), at(6, "unused", "a := 2")}
	if got := added(was, now); !slices.Equal(got, now[:1]) {
		t.Errorf("got %v, want the error on the new line alone", got)
	}
}

// Whatever comes before it, a stream ends with its input, and answers each fault once.
func FuzzStream(f *testing.F) {
	for _, seed := range []string{"Content-Length: 2\r\n\r\n{}", "log\ncontent-length:-1\n\n", "Content-Length: 99999999999\r\n\r\nx", "Content-Length: 1\n\n{"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		faults := 0
		s := newStream(bytes.NewReader(in), func(string) { faults++ })
		for s.ReadObject(new(jsonrpc2.Request)) == nil {
			continue
		}
		if len(s.queue) != min(faults, maxQueued) || faults > 0 && !json.Valid(<-s.queue) {
			t.Errorf("%d faults were not each answered", faults)
		}
	})
}
