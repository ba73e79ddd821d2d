package text

import (
	"strings"
	"testing"
)

func TestHeadAndTailSurviveAnyChunking(t *testing.T) {
	for _, size := range []int{0, ClipLimit, ClipLimit + 1, 4*ClipLimit + 1, 50 * ClipLimit} {
		text := strings.Repeat("0123456", size/7+1)[:size]
		for _, chunk := range []int{13, ClipLimit, 100 * ClipLimit} {
			var b Clipper
			for rest := text; rest != ""; rest = rest[min(chunk, len(rest)):] {
				b.Add(rest[:min(chunk, len(rest))])
			}
			got := b.Text("")
			if size <= ClipLimit && got != text ||
				size > ClipLimit && (!strings.HasPrefix(got, text[:head]+"\n[") || !strings.HasSuffix(got, "]\n"+text[size-tail:]) || len(got) > ClipLimit+50) {
				t.Errorf("%d bytes in chunks of %d: wrong text of %d bytes", size, chunk, len(got))
			}
		}
	}
}
