package secret

import (
	"regexp"
	"strings"
	"sync"
)

// This file redacts short texts in which a Redactor would miss something.

// nameBeforeValue matches NAME=, NAME:, --NAME or Bearer.
var nameBeforeValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)((?:api )?[\w-]+)[\\"']*\s*[:=]|(?:^|\s)--?([\w-]+)\s|\bbearer\s`)
})

// CutAtValue drops all that follows the first name of a secret, since where a value ends depends on a syntax
// that is not known here.
func CutAtValue(s string) string {
	for at := 0; ; {
		m := nameBeforeValue().FindStringSubmatchIndex(s[at:])
		if m == nil {
			return s
		}
		start, end := max(m[2], m[4]), max(m[3], m[5])
		if start < 0 || secretKey(s[at+start:at+end]) {
			return s[:at+m[1]] + Mark
		}
		at += end
	}
}

// WithoutPartsOf replaces any eight bytes in a row of key, since servers echo keys shortened or partly masked.
func WithoutPartsOf(s, key string) string {
	var spans []span
	for i := 0; i+minLength <= len(s); i++ {
		switch last := len(spans) - 1; {
		case !strings.Contains(key, s[i:i+minLength]):
		case last >= 0 && i <= spans[last].end:
			spans[last].end = i + minLength
		default:
			spans = append(spans, span{i, i + minLength})
		}
	}
	return replace(s, spans)
}
