package clip

import (
	"strings"
	"testing"
)

func TestHeadAndTailSurviveAnyChunking(t *testing.T) {
	for _, size := range []int{0, Limit, Limit + 1, 4*Limit + 1, 50 * Limit} {
		text := strings.Repeat("0123456", size/7+1)[:size]
		for _, chunk := range []int{13, Limit, 100 * Limit} {
			var b Buffer
			for rest := text; rest != ""; rest = rest[min(chunk, len(rest)):] {
				b.Add(rest[:min(chunk, len(rest))])
			}
			got := b.Text("")
			if size <= Limit && got != text ||
				size > Limit && (!strings.HasPrefix(got, text[:head]+"\n[") || !strings.HasSuffix(got, "]\n"+text[size-tail:]) || len(got) > Limit+50) {
				t.Errorf("%d bytes in chunks of %d: wrong text of %d bytes", size, chunk, len(got))
			}
		}
	}
}
