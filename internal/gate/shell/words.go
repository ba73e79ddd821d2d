package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxBraces bounds the words that one word's braces are expanded to. Past it,
// the word is a Hole.
const maxBraces = 64

// variables holds the values that are certain: those of a variable that the
// script sets once, unconditionally, and otherwise only expands.
type variables struct {
	src      string
	given    map[string]string
	values   map[string]Word
	mentions map[string]int // of each name, other than after a $
}

func newVariables(src string, given map[string]string) *variables {
	return &variables{src: src, given: given, values: map[string]Word{}}
}

func (v *variables) mentioned(name string) int {
	if v.mentions == nil {
		v.mentions = map[string]int{}
		inName := func(b byte) bool { return b == '_' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' }
		for i := 0; i < len(v.src); i++ {
			start := i
			for i < len(v.src) && inName(v.src[i]) {
				i++
			}
			before := v.src[:start]
			expanded := strings.HasSuffix(before, "$") || strings.HasSuffix(before, "${") && strings.HasPrefix(v.src[i:], "}")
			if i > start && !expanded {
				v.mentions[v.src[start:i]]++
			}
		}
	}
	return v.mentions[name]
}

func (v *variables) set(name string, value Word) { v.values[name] = value }

func (v *variables) get(name string) Word {
	if value, ok := v.values[name]; ok && v.mentioned(name) == 1 && v.mentioned("IFS") == 0 {
		return value
	}
	if value, ok := v.given[name]; ok && v.mentioned(name) == 0 {
		return Word{Text: value}
	}
	return Word{Text: Hole}
}

// word expands a word where the shell does not split it.
func (w *walker) word(word *syntax.Word, sc scope) Word {
	if word == nil {
		return Word{}
	}
	x := expansion{walker: w, scope: sc}
	x.word(word.Parts)
	return x.end()
}

// fields expands an argument, which braces and variables may turn into several.
func (w *walker) fields(word *syntax.Word, sc scope) []Word {
	spellings := [][]syntax.WordPart{word.Parts}
	if split := (&syntax.Word{Parts: slices.Clone(word.Parts)}); syntax.SplitBraces(split) {
		if spellings = braces(split.Parts, 0); spellings == nil {
			return []Word{{Text: Hole, from: w.nested(word, sc)}}
		}
	}
	x := expansion{walker: w, scope: sc, split: true}
	for _, parts := range spellings {
		x.word(parts)
		x.next()
	}
	return x.fields
}

// braces returns each spelling of parts, or nil if there are too many.
func braces(parts []syntax.WordPart, depth int) [][]syntax.WordPart {
	if len(parts) > maxBraces || depth > 4 {
		return nil
	}
	all := [][]syntax.WordPart{{}}
	for _, part := range parts {
		endings := [][]syntax.WordPart{{part}}
		if b, ok := part.(*syntax.BraceExp); ok && !b.Sequence {
			endings = nil
			for _, elem := range b.Elems {
				inner := braces(elem.Parts, depth+1)
				if endings = append(endings, inner...); inner == nil || len(endings)*len(all) > maxBraces {
					return nil
				}
			}
		}
		var longer [][]syntax.WordPart
		for _, start := range all {
			for _, ending := range endings {
				longer = append(longer, slices.Concat(start, ending))
			}
		}
		all = longer
	}
	return all
}

// heredoc gives a here-document's text. A quoted delimiter keeps it literal.
func (w *walker) heredoc(r *syntax.Redirect, sc scope) Word {
	if r.Hdoc == nil {
		return Word{}
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return Word{Text: r.Hdoc.Lit()}
	}
	x := expansion{walker: w, scope: sc}
	x.parts(r.Hdoc.Parts, "$`\\")
	return x.end()
}

// An expansion builds the fields of one word.
type expansion struct {
	*walker
	scope
	split  bool
	fields []Word

	text    strings.Builder
	current Word
	quoted  bool // the current field exists even if it is empty
}

func (x *expansion) add(text string) {
	if x.spend(len(text) + 1) {
		x.text.WriteString(text)
	}
}

func (x *expansion) end() Word {
	word := x.current
	word.Text = x.text.String()
	x.text.Reset()
	x.current, x.quoted = Word{}, false
	return word
}

func (x *expansion) next() {
	if (x.text.Len() > 0 || x.quoted) && x.spend(16) {
		x.fields = append(x.fields, x.end())
	}
}

func (x *expansion) word(parts []syntax.WordPart) {
	if len(parts) > 0 {
		if lit, ok := parts[0].(*syntax.Lit); ok && (lit.Value == "~" || strings.HasPrefix(lit.Value, "~/")) {
			x.add(x.vars.get("HOME").Text)
			x.literal(lit.Value[1:], "")
			parts = parts[1:]
		}
	}
	x.parts(parts, "")
}

// parts expands parts. Inside quotes, escapes lists what a backslash escapes.
func (x *expansion) parts(parts []syntax.WordPart, escapes string) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			x.literal(p.Value, escapes)
		case *syntax.SglQuoted:
			if x.quoted = true; p.Dollar {
				x.add(unescape(p.Value))
			} else {
				x.add(p.Value)
			}
		case *syntax.DblQuoted:
			x.quoted = true
			x.parts(p.Parts, "$`\\\"")
		case *syntax.BraceExp: // a sequence
			x.add(Hole)
		case *syntax.ExtGlob:
			x.current.Glob = true
			x.add("*")
		default:
			x.substitute(x.value(part), x.split && escapes == "")
		}
	}
}

func (x *expansion) value(part syntax.WordPart) Word {
	if p, ok := part.(*syntax.ParamExp); ok && p.Param != nil {
		from, to := int(p.Pos().Offset()), int(p.End().Offset())
		if name := p.Param.Value; p.Short && to-from == len(name)+1 || !p.Short && to-from == len(name)+3 {
			return x.vars.get(name)
		}
	}
	dir := x.dir
	defer func() { x.dir = dir }()
	return Word{Text: Hole, from: x.nested(part, x.scope)}
}

func (x *expansion) substitute(value Word, split bool) {
	x.current.from = x.current.from.with(value.from)
	for split && !x.over {
		x.current.Glob = x.current.Glob || strings.ContainsAny(value.Text[:min(len(value.Text), 256)], "*?[")
		i := strings.IndexAny(value.Text, " \t\n")
		if i < 0 {
			break
		}
		x.add(value.Text[:i])
		x.next()
		value.Text = value.Text[i+1:]
	}
	x.add(value.Text)
}

func (x *expansion) literal(text, escapes string) {
	for {
		plain, rest, escaped := strings.Cut(text, `\`)
		x.current.Glob = x.current.Glob || escapes == "" && strings.ContainsAny(plain, "*?[")
		if x.add(plain); !escaped {
			return
		}
		if rest == "" || escapes != "" && !strings.Contains(escapes, rest[:1]) {
			x.add(`\`)
			text = rest
			continue
		}
		x.add(rest[:1])
		text = rest[1:]
	}
}

// unescape decodes the inside of $'…'. A form that Go does not share with Bash
// leaves the rest unknown.
func unescape(s string) string {
	var b []byte
	for s != "" {
		if s[0] != '\\' {
			b, s = append(b, s[0]), s[1:]
			continue
		}
		r, multibyte, rest, err := strconv.UnquoteChar(s, '\'')
		switch {
		case err != nil:
			return string(b) + Hole
		case r == 0:
			return string(b) // Bash ends the text at a NUL.
		case multibyte:
			b = append(b, string(r)...)
		default:
			b = append(b, byte(r))
		}
		s = rest
	}
	return string(b)
}
