// Package gitconfig reads git's configuration syntax as git does, and remembers where each entry stands so
// that one can be cut out without disturbing the rest.
package gitconfig

import (
	"fmt"
	"strings"
)

// MaxSize is the largest configuration that Parse accepts.
const MaxSize = 4 << 20

// An Entry is one assignment. Section and Key are in lower case.
type Entry struct {
	Section, Sub, Key string
	Value             string // "true" for a key that stands alone
	Start, End        int    // the bytes of the assignment, through its line end
}

// Name returns the entry's name as `git config` takes it.
func (e Entry) Name() string {
	if e.Sub == "" {
		return e.Section + "." + e.Key
	}
	return e.Section + "." + e.Sub + "." + e.Key
}

// Includes reports whether the entry names another configuration file, whatever its condition.
func (e Entry) Includes() bool {
	return e.Key == "path" && (e.Section == "include" || e.Section == "includeif")
}

// Text returns the entry under a section header of its own, to be appended to a configuration.
func (e Entry) Text() string {
	header := e.Section
	if e.Sub != "" {
		header += ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(e.Sub) + `"`
	}
	value := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\b", `\b`).Replace(e.Value)
	if strings.ContainsAny(value, "#;\r") || strings.Trim(value, " ") != value {
		value = `"` + value + `"`
	}
	return "[" + header + "]\n\t" + e.Key + " = " + value + "\n"
}

// Without returns text with the given entries, which Parse found in it, cut out. They must be in order.
func Without(text string, entries []Entry) string {
	var b strings.Builder
	done := 0
	for _, e := range entries {
		before := strings.TrimRight(text[done:e.Start], " \t")
		b.WriteString(before)
		if before != "" && !strings.HasSuffix(before, "\n") {
			b.WriteByte('\n') // the entry shared its header's line
		}
		done = e.End
	}
	return b.String() + text[done:]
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

// Parse returns the entries of a configuration. With an error it returns those before the bad line.
func Parse(text string) ([]Entry, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("git configuration is larger than %d MiB", MaxSize>>20)
	}
	// git would cut a name or value short at a NUL, and so read something else than what was checked.
	if strings.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("git configuration holds a NUL byte")
	}
	p := parser{text: text, at: len(text) - len(strings.TrimPrefix(text, "\xef\xbb\xbf"))}
	var entries []Entry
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
			e := Entry{Section: section, Sub: sub, Start: start}
			if e.Key, e.Value, ok = p.assignment(start); ok {
				e.End = p.at
				entries = append(entries, e)
			}
		default:
			ok = false
		}
		if !ok {
			return entries, fmt.Errorf("bad git configuration on line %d", 1+strings.Count(text[:start], "\n"))
		}
	}
	return entries, nil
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
