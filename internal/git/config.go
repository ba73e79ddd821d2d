package git

import (
	"fmt"
	"strings"

	"belay/internal/safefile"
)

// MaxConfigSize is the largest configuration that ParseConfig accepts.
const MaxConfigSize = 4 << 20

// A Setting is one assignment. Section and Key are in lower case.
type Setting struct {
	Section, Sub, Key string
	Value             string // "true" for a key that stands alone
	Start, End        int    // the bytes of the assignment, through its line end
}

// Name returns the setting's name as `git config` takes it.
func (s Setting) Name() string {
	if s.Sub == "" {
		return s.Section + "." + s.Key
	}
	return s.Section + "." + s.Sub + "." + s.Key
}

// Includes reports whether the setting names another configuration file, whatever its condition.
func (s Setting) Includes() bool {
	return s.Key == "path" && (s.Section == "include" || s.Section == "includeif")
}

// Text returns the setting under a section header of its own, to be appended to a configuration.
func (s Setting) Text() string {
	header := s.Section
	if s.Sub != "" {
		header += ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s.Sub) + `"`
	}
	value := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\b", `\b`).Replace(s.Value)
	if strings.ContainsAny(value, "#;\r") || strings.Trim(value, " ") != value {
		value = `"` + value + `"`
	}
	return "[" + header + "]\n\t" + s.Key + " = " + value + "\n"
}

// CutSettings returns text with the given settings, which ParseConfig found in it, cut out. They must be in order.
func CutSettings(text string, settings []Setting) string {
	var b strings.Builder
	done := 0
	for _, s := range settings {
		before := strings.TrimRight(text[done:s.Start], " \t")
		b.WriteString(before)
		if before != "" && !strings.HasSuffix(before, "\n") {
			b.WriteByte('\n') // the setting shared its header's line
		}
		done = s.End
	}
	return b.String() + text[done:]
}

// ReadConfig returns the settings in a file, up to its first bad line. Git itself reports a file
// that is unreadable or malformed.
func ReadConfig(path string) []Setting {
	data, _ := safefile.ReadHeadFollow(path, MaxConfigSize)
	settings, _ := ParseConfig(string(data))
	return settings
}

type parser struct {
	text string
	at   int
}

// next returns a line end at the end of the text, and for CRLF.
func (p *parser) next() byte {
	if p.at >= len(p.text) {
		return '\n'
	}
	c := p.text[p.at]
	p.at++
	if c == '\r' && strings.HasPrefix(p.text[p.at:], "\n") {
		p.at++
		return '\n'
	}
	return c
}

func isSpace(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isWord(c byte) bool   { return isLetter(c) || c >= '0' && c <= '9' || c == '-' }

// ParseConfig reads git's syntax as git does. With an error it returns the settings before the bad line.
func ParseConfig(text string) ([]Setting, error) {
	if len(text) > MaxConfigSize {
		return nil, fmt.Errorf("git configuration is larger than %d MiB", MaxConfigSize>>20)
	}
	// git would cut a name or value short at a NUL, and so read something else than what was checked.
	if strings.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("git configuration holds a NUL byte")
	}
	p := parser{text: text, at: len(text) - len(strings.TrimPrefix(text, "\xef\xbb\xbf"))}
	var settings []Setting
	var section, sub string
	for p.at < len(text) {
		start, ok := p.at, true
		switch c := p.next(); {
		case c == '\n' || isSpace(c):
		case c == '#' || c == ';':
			for c != '\n' {
				c = p.next()
			}
		case c == '[':
			section, sub, ok = p.header()
		case isLetter(c) && section != "":
			s := Setting{Section: section, Sub: sub, Start: start}
			if s.Key, s.Value, ok = p.assignment(start); ok {
				s.End = p.at
				settings = append(settings, s)
			}
		default:
			ok = false
		}
		if !ok {
			return settings, fmt.Errorf("bad git configuration on line %d", 1+strings.Count(text[:start], "\n"))
		}
	}
	return settings, nil
}

func (p *parser) header() (section, sub string, ok bool) {
	start := p.at
	for p.at < len(p.text) && (isWord(p.text[p.at]) || p.text[p.at] == '.') {
		p.at++
	}
	section, sub, dotted := strings.Cut(strings.ToLower(p.text[start:p.at]), ".")
	c := p.next()
	if c == ']' || !isSpace(c) {
		return section, sub, c == ']' && section != "" && (!dotted || sub != "")
	}
	for isSpace(c) {
		c = p.next()
	}
	if c != '"' {
		return "", "", false
	}
	name := []byte(sub)
	if dotted {
		name = append(name, '.')
	}
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", "", false
		}
		name = append(name, c)
	}
	return section, string(name), p.next() == ']' && section != ""
}

func (p *parser) assignment(start int) (key, value string, ok bool) {
	for p.at < len(p.text) && isWord(p.text[p.at]) {
		p.at++
	}
	key = strings.ToLower(p.text[start:p.at])
	c := p.next()
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	if c != '=' {
		return key, "true", c == '\n'
	}
	value, ok = p.value()
	return key, value, ok
}

func (p *parser) value() (string, bool) {
	var b, spaces []byte
	quoted, comment := false, false
	for {
		c := p.next()
		switch {
		case c == '\n':
			return string(b), !quoted
		case comment:
			continue
		case isSpace(c) && !quoted:
			if len(b) > 0 {
				spaces = append(spaces, c)
			}
			continue
		case (c == '#' || c == ';') && !quoted:
			comment = true
			continue
		}
		b, spaces = append(b, spaces...), spaces[:0]
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			if c = p.next(); c != '\n' {
				i := strings.IndexByte(`ntb\"`, c)
				if i < 0 {
					return "", false
				}
				b = append(b, "\n\t\b\\\""[i])
			}
		default:
			b = append(b, c)
		}
	}
}
