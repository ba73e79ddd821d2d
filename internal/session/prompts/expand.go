package prompts

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An Expansion is a command's prompt, with its arguments in place.
type Expansion []Piece

// A Piece is words, or a shell command whose output belongs in its place.
type Piece struct {
	Text  string
	Shell bool
}

// Text joins the pieces. run gives a command's output; if it is nil, the command stays as written.
func (e Expansion) Text(run func(command string) string) string {
	var b strings.Builder
	for _, p := range e {
		switch {
		case !p.Shell:
			b.WriteString(p.Text)
		case run == nil:
			b.WriteString("!`" + p.Text + "`")
		default:
			b.WriteString(run(p.Text))
		}
	}
	return b.String()
}

// SplitCommand takes "/name arguments" apart. It reports false for any other
// input, such as a sentence that starts with a path.
func SplitCommand(input string) (name, args string, ok bool) {
	name, ok = strings.CutPrefix(strings.TrimSpace(input), "/")
	if i := strings.IndexFunc(name, unicode.IsSpace); i >= 0 {
		name, args = name[:i], strings.TrimSpace(name[i:])
	}
	if !ok || name == "" || strings.Contains(name, "/") {
		return "", "", false
	}
	return name, args, true
}

// Expand turns "/name arguments" into the command's prompt. A prompt that names no
// argument gets them at its end. Any other input comes back as it is, with false.
func (l *Library) Expand(input string) (e Expansion, c Command, ok bool) {
	name, args, _ := SplitCommand(input)
	if c, ok = l.Command(name); !ok {
		return Expansion{{Text: input}}, c, false
	}
	// The shell lines are found first, so that an argument cannot make one.
	e = Expansion{{Text: c.body}}
	if c.foreign {
		e = splitShell(c.body)
	}
	a := arguments{all: args, words: splitWords(args), names: c.names, first: 1, skill: c.skill}
	if c.foreign && (strings.Contains(c.body, "$0") || strings.Contains(c.body, "$ARGUMENTS[")) {
		a.first = 0
	}
	for i := range e {
		e[i].Text = a.substitute(e[i].Text)
	}
	if !a.used && args != "" {
		e = append(e, Piece{Text: "\n\n" + args})
	}
	return e, c, true
}

// splitShell finds each !`command` at the start of a word, and each block that opens with ```!.
func splitShell(body string) (e Expansion) {
	at := 0
	for _, m := range regexp.MustCompile("(?ms)^[ \t]*```![ \t]*\n(.*?)\n[ \t]*```|(?:^|[ \t])(!`[^`\n]+`)").FindAllStringSubmatchIndex(body, -1) {
		if m[2] >= 0 {
			e = append(e, Piece{Text: body[at:m[0]]}, Piece{body[m[2]:m[3]], true})
		} else {
			e = append(e, Piece{Text: body[at:m[4]]}, Piece{body[m[4]+2 : m[5]-1], true})
		}
		at = m[1]
	}
	return append(e, Piece{Text: body[at:]})
}

// arguments are what followed a command's name.
type arguments struct {
	all          string
	words, names []string
	// first is the digit that stands for the first word. Claude Code has used both 1 and 0.
	first int
	// skill keeps a digit that no word is given for, since a skill's text is often about code.
	skill bool
	used  bool
}

// substitute makes one pass, so that a dollar sign in an argument stays as typed.
func (a *arguments) substitute(body string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(body, "$")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		value, length := a.lookUp(after)
		if length == 0 {
			value = "$"
		}
		b.WriteString(value)
		body, a.used = after[length:], a.used || length > 0
	}
}

// lookUp returns the value of the placeholder that s starts with and its length, which is 0 if there is none.
func (a *arguments) lookUp(s string) (value string, length int) {
	word := func(i int) string {
		if i < len(a.words) {
			return a.words[i]
		}
		return ""
	}
	if rest, ok := strings.CutPrefix(s, "ARGUMENTS"); ok {
		if len(rest) >= 3 && rest[0] == '[' && rest[2] == ']' && '0' <= rest[1] && rest[1] <= '9' {
			return word(int(rest[1] - '0')), len("ARGUMENTS[0]")
		}
		return a.all, len("ARGUMENTS")
	}
	if digits := len(s) - len(strings.TrimLeft(s, "0123456789")); digits == 1 {
		if n, _ := strconv.Atoi(s[:1]); n >= a.first && (!a.skill || n-a.first < len(a.words)) {
			return word(n - a.first), 1
		}
	}
	name := s[:len(s)-len(strings.TrimLeftFunc(s, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }))]
	if i := slices.Index(a.names, name); i >= 0 {
		return word(i), len(name)
	}
	return "", 0
}

// uses counts at least the places where substitute puts an argument.
func uses(body string, names []string) (n int) {
	for _, name := range append(strings.Fields("ARGUMENTS 0 1 2 3 4 5 6 7 8 9"), names...) {
		n += strings.Count(body, "$"+name)
	}
	return n
}

// splitWords gives the first ten words of s. A quote groups words only where
// it starts one and is closed, so that an apostrophe needs no escaping.
func splitWords(s string) []string {
	var words []string
	for s = strings.TrimSpace(s); s != "" && len(words) < 10; s = strings.TrimSpace(s) {
		if s[0] == '"' || s[0] == '\'' {
			if word, rest, closed := strings.Cut(s[1:], s[:1]); closed {
				words, s = append(words, word), rest
				continue
			}
		}
		end := strings.IndexFunc(s, unicode.IsSpace)
		if end < 0 {
			end = len(s)
		}
		words, s = append(words, s[:end]), s[end:]
	}
	return words
}
