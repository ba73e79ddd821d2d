package secret

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/text"
)

// signature ends each stand-in that could otherwise equal somebody's file, so that git can be kept from storing
// it. Unlike a comment, a line of spaces is valid in every format, and in `export $(cat .env)`.
const signature = "\n             \n"

// StandIn returns what commands see in place of f, which has this content. A tool's settings lose their
// credentials. Other settings keep their names and harmless values, and get dummies for the rest. Any other
// file becomes a Placeholder.
func StandIn(f File, content []byte, dummies *Dummies) []byte {
	if f.Kind == Settings && CanScrub(content) {
		clean, _ := Scrub(string(content))
		return []byte(strings.TrimSuffix(clean, "\n") + signature)
	}
	source, found := withheldIn(f, content)
	if source == "" {
		return Placeholder(f.Path)
	}
	var b strings.Builder
	done := 0
	for _, w := range found {
		value := source[w.start:w.end]
		b.WriteString(source[done:w.start])
		switch done = w.end; {
		case w.drop:
		case slices.Contains(f.Public, value), slices.Contains(f.Public, lineAround(source, w.span)):
			b.WriteString(value)
		default:
			b.WriteString(dummies.For(w.name, value))
		}
	}
	b.WriteString(source[done:])
	return text.ToBytes(strings.TrimSuffix(b.String(), "\n")+signature, content)
}

// withheldIn returns the text of f and what its stand-in withholds, in order and apart. The text is empty if
// nothing of the file can be shown.
func withheldIn(f File, content []byte) (source string, found []finding) {
	if text.IsBinary(content) || f.Stamp.Size > MaxFile {
		return "", nil
	}
	source = text.FromBytes(content)
	switch {
	case IsDotenv(f.Origin):
		return source, withheldInDotenv(source)
	case f.Kind != Found:
		return "", nil
	case isSettings(f.Origin):
		for at, line := range pieces(source) {
			for _, a := range assignedIn(at, line) {
				// An unquoted value is a password to the end of its line, whatever it holds.
				if rest := strings.TrimRight(source[a.start:at+len(line)], " \t,"); private(a.name) && !isSwitch(source[a.start:a.end]) && !strings.Contains(`"'`, source[a.start-1:a.start]) {
					a.end = a.start + len(rest)
				}
				found = append(found, withheld(source, a)...)
			}
		}
	}
	return source, merged(slices.Concat(found, credentialsOf(f.Origin, source), generatedIn(source)))
}

func merged(found []finding) (apart []finding) {
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(a.start, b.start) })
	for _, f := range found {
		if last := len(apart) - 1; last >= 0 && f.start < apart[last].end {
			apart[last].end, apart[last].name = max(apart[last].end, f.end), cmp.Or(apart[last].name, f.name)
		} else {
			apart = append(apart, f)
		}
	}
	return apart
}

// lineAround returns the line that holds s, or "" if that is too long to be worth comparing.
func lineAround(source string, s span) string {
	const longest = 512
	from := max(0, s.start-longest)
	from += strings.LastIndexAny(source[from:s.start], "\r\n") + 1
	if line := source[from:lineEnd(source[:min(len(source), s.end+longest)], s.end)]; len(line) < longest {
		return strings.TrimSpace(line)
	}
	return ""
}

// Placeholder says that a file is hidden. It is valid in the file's format, so that a program that loads it still starts.
func Placeholder(path string) []byte {
	const note = "This file is hidden by belay's sandbox because it may hold secrets. The real file is unchanged."
	if strings.EqualFold(filepath.Ext(path), ".json") {
		return []byte(`{"belay": "` + note + `"}` + "\n")
	}
	return []byte("# " + note + "\n")
}
