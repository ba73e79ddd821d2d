package acp

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

// Each line gets to the SDK as valid JSON, is answered with valid JSON, or is dropped.
func FuzzScreen(f *testing.F) {
	for _, seed := range []string{`{"jsonrpc":"2.0","id":1,"method":"a"}`, `{"id":1,"result":`, "\ufeff[]\r\n\n", `{"id":{},"error":1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		var out bytes.Buffer
		_ = screen(bytes.NewReader(in), &out, &out)
		for line := range bytes.Lines(out.Bytes()) {
			if !json.Valid(line) {
				t.Errorf("wrote %q", line)
			}
		}
	})
}

// Replacing each hunk's old text by its new one gives the new file.
func FuzzHunks(f *testing.F) {
	f.Add("a\nb", "a\nc\n")
	f.Add("-- a/x\n++ b/y\nz\n", "++ b/y\n-- a/x\n@@ z")
	f.Add("", "\\ new\n")
	f.Add("1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n", "0\n2\n3\n4\n5\n6\n7\n8\n9\n")
	f.Fuzz(func(t *testing.T, was, now string) {
		hunks(was)
		all := hunks(udiff.Unified("a/f", "b/f", was, now))
		size := len(was)
		for _, h := range all {
			size += len(h.now) - len(h.old)
			if h.name != "f" || !strings.Contains(was, h.old) || !strings.Contains(now, h.now) {
				t.Errorf("got %+v", h)
			}
		}
		if size != len(now) || (all == nil) != (was == now) {
			t.Errorf("%d hunks give %d bytes, want %d", len(all), size, len(now))
		}
	})
}
