package files

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"belay/internal/text"
)

const (
	// maxDiffInput is the size of the largest file whose diff is worked out.
	maxDiffInput = 4 << 20
	maxDiffBytes = 256 << 10
)

// diff returns the unified diff of the drafts, for a person.
func (t *toolset) diff(drafts []*draft) string {
	var b strings.Builder
	for _, d := range drafts {
		if d.unchanged() {
			continue
		}
		content := ""
		if b.Len() < maxDiffBytes {
			content = t.w.Redact(d.diff())
		}
		// Every file is named, however long those before it are.
		if room := max(maxDiffBytes-b.Len(), 0); content == "" || len(content) > room {
			content = content[:strings.LastIndexByte(text.Head(content, room), '\n')+1] + fmt.Sprintf("[The diff is cut here. %s]\n", d.report())
		}
		b.WriteString(content)
	}
	return b.String()
}

func (d *draft) diff() string {
	name := strings.TrimPrefix(d.name, "/")
	from, to := "a/"+name, "b/"+name
	if !d.Before.Exists {
		from = "/dev/null"
	}
	if d.Delete {
		to = "/dev/null"
	}
	header := "--- " + from + "\n+++ " + to + "\n"
	if max(len(d.Before.Data), len(d.Data)) > maxDiffInput {
		return header + "[The file is too large for a diff.]\n"
	}
	was, errWas := d.codec.decode(d.Before.Data)
	now, errNow := d.codec.decode(d.Data)
	if errWas != nil || errNow != nil {
		return header + "[The file is binary.]\n"
	}
	if diff := udiff.Unified(from, to, toLF(text.Valid(was)), toLF(text.Valid(now))); diff != "" {
		return diff
	}
	if was+now == "" {
		return header
	}
	return header + "[Only line ends or the encoding differ.]\n"
}
