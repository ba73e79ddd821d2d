package files

import (
	"fmt"
	"strings"
)

const (
	// nearestProbes bounds the lines of old_string that are compared with every
	// line of the file, which keeps the search linear.
	nearestProbes = 6
	nearestLines  = 30
	nearestPlaces = 5
	// maxNearestBytes is the size of the largest file that gets a hint.
	maxNearestBytes = 8 << 20
)

// explain shows where old_string matched, or what in the file is most like it.
func (m *mismatch) explain(old string, show func(string) string) string {
	if len(m.starts) == 0 || len(m.text) > maxNearestBytes {
		return nearest(m.text, old, show)
	}
	lines := strings.Split(toLF(m.text), "\n")
	var b strings.Builder
	b.WriteString("The first matches start here:\n")
	line, done := 0, 0
	for i, at := range m.starts[:min(len(m.starts), nearestPlaces)] {
		line += strings.Count(m.text[done:at], "\n")
		done = at
		if i > 0 {
			b.WriteString("    --\n")
		}
		excerpt(&b, lines, line-1, line+2, show)
	}
	return b.String()
}

// nearest shows the lines of text that are most like old.
func nearest(text, old string, show func(string) string) string {
	if len(text) > maxNearestBytes {
		return "Find the place with Grep."
	}
	lines := strings.Split(strings.TrimSuffix(toLF(text), "\n"), "\n")
	want := strings.Split(strings.TrimSuffix(toLF(old), "\n"), "\n")
	scores := make([]float32, len(lines))
	probes := 0
	for j, w := range want {
		w = strings.TrimSpace(w)
		if w == "" {
			continue
		}
		var pairs pairSet
		pairs.fill(w)
		for i := j; i < len(lines); i++ {
			scores[i-j] += pairs.likeness(w, strings.TrimSpace(lines[i]))
		}
		if probes++; probes == nearestProbes {
			break
		}
	}
	best := 0
	for i, s := range scores {
		if s > scores[best] {
			best = i
		}
	}
	var b strings.Builder
	end := min(best+len(want), len(lines))
	switch {
	case text == "":
		return "The file is empty."
	case scores[best] == 0:
		b.WriteString("Nothing in the file is like it. The file begins:\n")
	case old != "" && squeeze(strings.Join(lines[best:end], "\n")) == squeeze(old) && !strings.Contains(toLF(text), toLF(old)):
		b.WriteString("The nearest text differs only in spaces or tabs:\n")
	default:
		b.WriteString("The nearest text is:\n")
	}
	excerpt(&b, lines, best-2, min(end, best+nearestLines)+2, show)
	return b.String()
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), "") }

func excerpt(b *strings.Builder, lines []string, from, to int, show func(string) string) {
	for i := max(from, 0); i < min(to, len(lines)); i++ {
		fmt.Fprintf(b, "%6d\t%s\n", i+1, show(lines[i]))
	}
}

// A pairSet holds the pairs of neighbouring bytes in a line.
type pairSet [1 << 16 / 64]uint64

func (p *pairSet) fill(s string) {
	for i := 1; i < len(s); i++ {
		pair := uint(s[i-1])<<8 | uint(s[i])
		p[pair/64] |= 1 << (pair % 64)
	}
}

// likeness runs from 0 to 1 as line shares more pairs with want, which filled p.
func (p *pairSet) likeness(want, line string) float32 {
	if strings.Contains(line, want) {
		return 1
	}
	shared := 0
	for i := 1; i < len(line); i++ {
		pair := uint(line[i-1])<<8 | uint(line[i])
		shared += int(p[pair/64] >> (pair % 64) & 1)
	}
	return float32(2*min(shared, len(want)-1)) / float32(len(want)+len(line))
}
