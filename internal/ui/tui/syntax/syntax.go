// Package syntax colours source code a line at a time, so that a code block can
// go into the scrollback while it streams. Its chroma lexers are built on first
// use from a small table: importing chroma's own would slow every start of belay.
package syntax

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v2"

	"belay/internal/ui/tui/paint"
)

//go:embed languages.txt
var languages string

// maxLine is the longest line that is coloured, in bytes.
const maxLine = 1000

// A Highlighter colours the lines of one piece of code, in order.
type Highlighter struct {
	lexer chroma.Lexer
	state string // the lexer's state at the start of the next line
}

// New returns a Highlighter for a code fence's language. One for an unknown
// language leaves text as it is.
func New(language string) *Highlighter {
	h := &Highlighter{state: "root"}
	for paragraph := range strings.SplitSeq(languages, "\n\n") {
		names, spec, _ := strings.Cut(paragraph, "\n")
		if !strings.HasPrefix(names, "#") && slices.Contains(strings.Fields(names), strings.ToLower(language)) {
			h.lexer = newLexer(spec)
		}
	}
	return h
}

// Line colours the next line, which must be safe and have no newline.
func (h *Highlighter) Line(line string) string {
	if h.lexer == nil || len(line) > maxLine {
		return line
	}
	tokens, err := h.lexer.Tokenise(&chroma.TokeniseOptions{State: h.state}, line+"\n")
	if err != nil {
		return line
	}
	var b strings.Builder
	for token := range tokens.Stdlib() {
		if token.Type == chroma.Other {
			h.state = token.Value
		} else {
			b.WriteString(style(token.Type).On(token.Value))
		}
	}
	return b.String()
}

func style(t chroma.TokenType) paint.Style {
	switch t {
	case chroma.Comment:
		return paint.Grey
	case chroma.Keyword:
		return paint.Purple
	case chroma.String, chroma.GenericInserted:
		return paint.Green
	case chroma.GenericDeleted:
		return paint.Red
	case chroma.Number, chroma.KeywordConstant:
		return paint.Amber
	case chroma.NameFunction, chroma.NameTag:
		return paint.Blue
	case chroma.NameVariable:
		return paint.Teal
	}
	return paint.Plain
}

func newLexer(spec string) chroma.Lexer {
	fields := map[string]string{}
	for line := range strings.Lines(spec) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		fields[key] = value
	}
	_, fold := fields["fold"]
	// The error is for a bad filename pattern, and there is none.
	lexer, _ := chroma.NewLexer(&chroma.Config{CaseInsensitive: fold}, func() chroma.Rules { return rules(fields) })
	return lexer
}

func rules(fields map[string]string) chroma.Rules {
	// A line ends with a token that names the state in which the next one starts.
	newline := chroma.Rule{Pattern: `\n`, Type: chroma.EmitterFunc(func(_ []string, s *chroma.LexerState) chroma.Iterator {
		return chroma.Literator(chroma.Token{Type: chroma.Other, Value: s.State})
	})}
	goTo := func(state string) chroma.Mutator {
		return chroma.MutatorFunc(func(s *chroma.LexerState) error { s.Stack = []string{state}; return nil })
	}
	all := chroma.Rules{"root": {newline}}
	add := func(pattern string, t chroma.TokenType) {
		if pattern != "" {
			all["root"] = append(all["root"], chroma.Rule{Pattern: pattern, Type: t})
		}
	}
	spans := func(pairs string, t chroma.TokenType) {
		for pair := range slices.Chunk(strings.Fields(pairs), 2) {
			open, end := regexp.QuoteMeta(pair[0]), regexp.QuoteMeta(pair[1])
			all["root"] = append(all["root"], chroma.Rule{Pattern: open, Type: t, Mutator: goTo(open)})
			all[open] = []chroma.Rule{newline, {Pattern: end, Type: t, Mutator: goTo("root")}, {Pattern: `(?:(?!` + end + `).)+`, Type: t}}
		}
	}
	words := func(list string, t chroma.TokenType) {
		if list != "" {
			add(chroma.Words(``, `(?![\w-])`, strings.Fields(list)...), t)
		}
	}

	add(fields["inserted"], chroma.GenericInserted)
	add(fields["deleted"], chroma.GenericDeleted)
	add(` +`, chroma.Text)
	spans(fields["block"], chroma.Comment)
	spans(fields["string"], chroma.String)
	for start := range strings.FieldsSeq(fields["comment"]) {
		add(`(?<![^\s;])`+regexp.QuoteMeta(start)+`.*`, chroma.Comment)
	}
	add(fields["key"], chroma.NameTag)
	add(fields["variable"], chroma.NameVariable)
	for q := range strings.FieldsSeq(fields["quote"]) {
		add(q+`(?:[^`+q+`\\\n]|\\.)*`+q, chroma.String)
	}
	words(fields["keyword"], chroma.Keyword)
	words(fields["constant"], chroma.KeywordConstant)
	if fields["quote"] != "" {
		add(`\d[\w.]*`, chroma.Number)
		add(`\w+(?=\()`, chroma.NameFunction)
	}
	add(`\w+|.`, chroma.Text)
	return all
}
