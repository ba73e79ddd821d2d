package files

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/internal/text"
	"belay/internal/tool"
)

// result words what was found, in about room bytes.
func (g *grep) result(room int) (res tool.Result) {
	limit := cmp.Or(*cmp.Or(g.args.Limit, new(shownMatches)), maxMatches) // 0 is no limit
	names := slices.Sorted(maps.Keys(g.counts))
	switch g.args.Mode {
	case "files_with_matches":
		res.Data = append([]string{}, names...)
		res.Text = listing(names, len(names), g.args.Offset, limit, room, "files", 0)
	case "count":
		total := 0
		for i, name := range names {
			names[i], total = fmt.Sprintf("%s:%d", name, g.counts[name]), total+g.counts[name]
		}
		res.Data = g.counts
		if total > 0 {
			res.Text = listing(names, len(names), g.args.Offset, limit, room, "files", 0) +
				fmt.Sprintf("[%s in %s.]\n", text.Count(total, "matching line"), text.Count(len(names), "file"))
		}
	default:
		slices.SortStableFunc(g.matches, func(a, b Match) int { return cmp.Or(cmp.Compare(a.Path, b.Path), a.Line-b.Line) })
		res.Data = g.matches
		res.Text = listing(g.lines(limit, room), len(g.matches), g.args.Offset, limit, room, "matches", 0)
	}
	switch {
	case len(g.matches) == maxMatches:
		res.Text += fmt.Sprintf("[The search stopped at %d matches. Narrow the pattern or the path.]\n", maxMatches)
	case res.Text != "":
	case g.picked.Load() == 0 && g.args.Glob+g.args.Type != "":
		res.Text = "No matches: no file passes the glob or the type.\n"
	case strings.Contains(g.args.Pattern, `\n`) && !g.args.Multiline:
		res.Text = "No matches. Lines are searched one at a time; to span them, set multiline.\n"
	default:
		res.Text = "No matches.\n"
	}
	res.Text += g.left.note(int(g.unread.Load()))
	return res
}

// lines has an entry for each match up to the last that can be shown, with its context as grep prints it.
func (g *grep) lines(limit, room int) []string {
	first := min(g.args.Offset, len(g.matches))
	entries := make([]string, first)
	var file lineReader
	defer func() { file.close() }()
	for i := first; i < len(g.matches) && i-first < limit && room > 0; i++ {
		m := g.matches[i]
		var entry []string
		around := func(from, to int) {
			for n := max(from, file.number+1); n <= to; n++ {
				if line, ok := file.at(n); ok {
					entry = append(entry, fmt.Sprintf("%s-%d-%s", m.Path, n, text.Valid(text.Shorten(g.w.RedactAround(line, 0, maxMatchLength), maxMatchLength))))
				}
			}
		}
		if g.before+g.after > 0 {
			if i > first && (m.Path != file.path || m.Line-g.before > file.number+1) {
				entry = append(entry, "--")
			}
			if m.Path != file.path {
				file.close()
				file = g.open(m.Path)
			}
			around(m.Line-g.before, m.Line-1)
			file.at(m.Line)
		}
		entry = append(entry, fmt.Sprintf("%s:%d:%s", m.Path, m.Line, m.Text))
		last := m.Line + g.after
		if i+1 < len(g.matches) && g.matches[i+1].Path == m.Path {
			last = min(last, g.matches[i+1].Line-1)
		}
		around(m.Line+1, last)
		entries = append(entries, strings.Join(entry, "\n"))
		room -= len(entries[i])
	}
	return entries
}

// A lineReader gives the lines of a file in order. The zero value has none.
type lineReader struct {
	path   string
	number int // of the last line that was read
	r      *bufio.Reader
	done   func() error
}

func (g *grep) open(path string) lineReader {
	if p, err := g.w.ForRead(path); err == nil {
		if f, err := g.w.OpenFile(p); err == nil {
			return lineReader{path: path, r: bufio.NewReader(text.NewReader(f)), done: f.Close}
		}
	}
	return lineReader{path: path}
}

func (l *lineReader) at(number int) (line string, ok bool) {
	for ; l.number < number && l.r != nil; l.number++ {
		if line, _ = readLine(l.r); line == "" {
			l.r = nil
		}
	}
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), line != ""
}

func (l *lineReader) close() {
	if l.done != nil {
		_ = l.done()
	}
}
