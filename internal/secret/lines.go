package secret

import (
	"strings"
	"unicode"
)

// maxValueLines is how far a quote that a line leaves open is followed.
const maxValueLines = 64

// addLines reads dotenv, INI, YAML and PEM. Loaders disagree on where a value
// ends, so it learns the value that each of them would get.
func (r *Redactor) addLines(text string) {
	inBlock, private := false, false
	var open quoted
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		begins, ends := strings.Contains(line, "-----BEGIN "), strings.Contains(line, "-----END ")
		switch {
		case begins && !ends && !isComment(line) && !strings.Contains(line, `\n`):
			inBlock, private = true, strings.Contains(line, "PRIVATE KEY")
		case ends && !begins:
			inBlock = false
		case inBlock && !strings.Contains(strings.TrimRight(line, "="), "="):
			if private {
				r.Add(line)
			}
		default:
			if !r.continueValue(&open, line) {
				if next := r.addLine(line); next.mark != "" {
					open = next
				}
			}
		}
	}
}

// cutAssignment splits "name=value" or "name: value", whichever sign comes first.
func cutAssignment(line string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(line, "=")
	if before, after, isYAML := strings.Cut(line, ": "); isYAML && len(before) < len(name) {
		return before, after, true
	}
	return name, value, ok
}

func isComment(line string) bool { return strings.IndexAny(line, "#;") == 0 }

// A quoted is a value that goes on over several lines.
type quoted struct {
	name, mark string // mark is the closing quote, or empty if no value is open
	lines      []string
}

// continueValue reports whether line closes the open value. Until a line does, the
// open quote may be a typing mistake, so each line is also read as an assignment.
func (r *Redactor) continueValue(open *quoted, line string) bool {
	if open.mark == "" {
		return false
	}
	before, after, closed := strings.Cut(line, open.mark)
	open.lines = append(open.lines, before)
	if after = strings.TrimSpace(after); closed && (after == "" || isComment(after)) && !strings.HasSuffix(before, "=") {
		for _, part := range open.lines {
			r.addPair(open.name, part)
		}
		*open = quoted{}
		return !strings.Contains(before, "=")
	}
	if closed || len(open.lines) == maxValueLines {
		*open = quoted{}
	}
	return false
}

// addLine returns the value that line leaves open, if any.
func (r *Redactor) addLine(line string) quoted {
	_, credentials := StripURLs(line)
	r.Add(credentials...)
	comment := isComment(line)
	name, value, ok := cutAssignment(line)
	if !ok || strings.Trim(value, "=") == "" && generated(name, 16) {
		if !comment && !strings.ContainsAny(line, " \t[") && !strings.HasSuffix(line, ":") && len(line) >= 12 {
			r.addNamed(line)
		}
		return quoted{}
	}
	// A commented-out assignment often holds a key that still works; prose does not.
	if comment && strings.Contains(strings.TrimPrefix(strings.Trim(name, "#; \t"), "export "), " ") {
		return quoted{}
	}
	values, mark := readings(strings.TrimSpace(value))
	for _, v := range values {
		r.addPair(name, v)
	}
	r.addFurther(value)
	if comment {
		return quoted{}
	}
	return quoted{name: name, mark: mark}
}

// addFurther learns the later assignments of a line such as "export A=1 B_KEY=x".
func (r *Redactor) addFurther(value string) {
	if !strings.ContainsFunc(value, unicode.IsSpace) {
		return
	}
	for word := range strings.FieldsSeq(value) {
		if name, value, ok := strings.Cut(word, "="); ok {
			r.addPair(name, strings.Trim(value, `"';`))
		}
	}
}

// readings returns what a value may mean, and the quote that it leaves open.
func readings(value string) (values []string, open string) {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}} {
		rest, ok := strings.CutPrefix(value, pair[0])
		if !ok {
			continue
		}
		first, _, closed := strings.Cut(rest, pair[1])
		if !closed {
			return []string{rest}, pair[1]
		}
		// An inner quote is escaped, doubled, or closed and opened again.
		q := pair[1]
		unescape := strings.NewReplacer(`\\`, `\`, `\`+q, q, `\$`, "$", q+`\`+q+q, q, q+q, q)
		end := closing(rest, q)
		if end == len(first) {
			return []string{first, unescape.Replace(first)}, ""
		}
		return []string{first, rest[:end], unescape.Replace(rest[:end])}, ""
	}
	for i := 1; i < len(value); i++ {
		if value[i] == '#' && (value[i-1] == ' ' || value[i-1] == '\t') {
			value = strings.TrimSpace(value[:i])
		}
	}
	values = []string{value}
	if i := strings.IndexAny(value, "#;"); i > 0 {
		values = append(values, strings.TrimSpace(value[:i]))
	}
	if first, rest, ok := strings.Cut(value, " "); ok && (rest == `\` || strings.Contains(rest, "=")) {
		values = append(values, first)
	}
	return values, ""
}

// closing finds the quote that ends a value: the first that is not escaped and
// that ends a word. Failing that, it is the last.
func closing(text, quote string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if rest, ok := strings.CutPrefix(text[i:], quote); ok && (rest == "" || strings.Contains(" \t#;,", rest[:1])) {
			return i
		}
	}
	return strings.LastIndex(text, quote)
}
