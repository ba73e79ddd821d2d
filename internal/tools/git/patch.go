package git

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"belay/internal/git"
)

// A section is one file's part of a patch, or else the text between two parts.
type section struct {
	text string
	// paths holds each name that the file had, and blobs each of its contents.
	paths, blobs []string
	hasHunks     bool
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

// sections splits git's output, which has the prefixes a/ and b/ and no colour.
// Every line of a hunk starts with a sign, so no content can pass for a header.
func sections(output string) []section {
	var all []section
	var s section
	start, at, inFile := 0, 0, false
	end := func() {
		if s.text = output[start:at]; s.text != "" {
			all = append(all, s)
		}
		s, start = section{}, at
	}
	for line := range strings.Lines(output) {
		switch {
		case hasAnyPrefix(line, "diff --git ", "diff --cc ", "diff --combined "):
			end()
			inFile = true
		case hasAnyPrefix(line, "@@ -", "@@@"):
			if !inFile {
				end() // A hunk with no header has no path, and so is hidden.
			}
			inFile, s.hasHunks = true, true
		case !inFile, s.hasHunks && strings.ContainsRune(" +-\\", rune(line[0])):
		case s.hasHunks || !s.header(strings.TrimSuffix(line, "\n")):
			end()
			inFile = false
		}
		at += len(line)
	}
	end()
	return all
}

// header takes note of a line before the hunks, and reports whether it is one.
func (s *section) header(line string) bool {
	for _, key := range []string{"--- ", "+++ ", "rename from ", "rename to ", "copy from ", "copy to "} {
		name, ok := strings.CutPrefix(line, key)
		if !ok {
			continue
		}
		name = strings.TrimSuffix(name, "\t")
		if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
			name = plain
		}
		if len(key) == len("--- ") && hasAnyPrefix(name, "a/", "b/") {
			name = name[2:]
		}
		if name != "/dev/null" && !slices.Contains(s.paths, name) {
			s.paths = append(s.paths, name)
		}
		return true
	}
	if ids, ok := strings.CutPrefix(line, "index "); ok {
		ids, _, _ = strings.Cut(ids, " ")
		for id := range strings.FieldsFuncSeq(ids, func(c rune) bool { return c == '.' || c == ',' }) {
			if git.IsHex(id) && strings.Trim(id, "0") != "" {
				s.blobs = append(s.blobs, id)
			}
		}
		return true
	}
	return hasAnyPrefix(line, "old mode ", "new mode ", "mode ", "new file mode ", "deleted file mode ", "similarity index ", "dissimilarity index ", "Binary files ")
}

const (
	secretNote = "[belay: this is a secret file, so its changes are hidden]\n"
	ruleNote   = "[belay: a rule keeps this file from being read, so its changes are hidden]\n"
)

// strip replaces the hunks of each file for which noteFor returns a note. It does
// so too where the same content stands under another name, as it does when a
// rename is shown as a removal and an addition.
func strip(output string, noteFor func(section) string) string {
	all := sections(output)
	notes, blobNotes := make([]string, len(all)), map[string]string{}
	for i, s := range all {
		switch {
		case !s.hasHunks:
		case len(s.paths) == 0:
			notes[i] = secretNote
		default:
			notes[i] = noteFor(s)
		}
		for _, id := range s.blobs {
			blobNotes[id] = cmp.Or(blobNotes[id], notes[i])
		}
	}
	var b strings.Builder
	for i, s := range all {
		for _, id := range s.blobs {
			notes[i] = cmp.Or(notes[i], blobNotes[id])
		}
		if !s.hasHunks || notes[i] == "" {
			b.WriteString(s.text)
			continue
		}
		if first, _, _ := strings.Cut(s.text, "\n"); strings.HasPrefix(first, "diff ") {
			b.WriteString(first + "\n")
		}
		b.WriteString(notes[i])
	}
	return b.String()
}
