package wire

import (
	"strings"
	"testing"
	"unicode"

	"belay/internal/llm"
)

func FuzzFault(f *testing.F) {
	const key = "sk-made-up-Zq81Lm04Xv77Tb"
	f.Add(`{"error":{"message":"bad key ` + key + `","code":401,"metadata":{"raw":"x"}}}`)
	f.Add(`[{"error":"\u001b[2J"}]`)
	f.Add("plain " + key[:12] + "\x00" + key[12:])
	c := &exchange{ep: llm.Endpoint{Key: key}}
	f.Fuzz(func(t *testing.T, body string) {
		fault := ParseFault([]byte(body))
		kind := fault.cause(0).kind
		said := c.quote(fault.message)
		if kind == "" || strings.Contains(said, key[8:16]) || strings.ContainsFunc(said, unicode.IsControl) || len(said) > 410 {
			t.Errorf("got %q, %q", kind, said)
		}
	})
}
