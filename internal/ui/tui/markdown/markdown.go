// Package markdown renders a model's Markdown as styled terminal lines, whole
// or as it streams. Its input is untrusted; its output is safe.
package markdown

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"belay/internal/ui/tui/paint"
	"belay/internal/ui/tui/syntax"
)

// maxDepth is how deep blocks and emphasis may nest before text is shown as written.
const maxDepth = 24

// Render lays out a whole text. Prose is wrapped to width. Code is not, so that
// it can be copied from the terminal as it was written.
func Render(source string, width int) []string {
	var s Stream
	return append(s.Write(source, width), s.Flush(width)...)
}

type renderer struct {
	source []byte
	parser parser.Parser
}

// renderChunk lays out safe Markdown. Link definitions are not parsed, since
// they would vanish from a text that arrives in pieces.
func renderChunk(source string, width int) []string {
	r := renderer{parser: parser.NewParser(
		parser.WithBlockParsers(parser.DefaultBlockParsers()...),
		parser.WithInlineParsers(parser.DefaultInlineParsers()...),
	)}
	doc, ok := r.parse(source)
	if !ok {
		return paint.Plain.Lines(source, width)
	}
	return r.blocks(doc, width)
}

func (r *renderer) parse(source string) (doc ast.Node, ok bool) {
	r.source = []byte(source)
	doc = r.parser.Parse(text.NewReader(r.source))
	return doc, shallow(doc, maxDepth)
}

func shallow(n ast.Node, depth int) bool {
	for c := n.FirstChild(); c != nil; c = c.NextSibling() {
		if depth == 0 || !shallow(c, depth-1) {
			return false
		}
	}
	return true
}

func (r renderer) blocks(parent ast.Node, width int) []string {
	var lines []string
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if len(lines) > 0 && n.HasBlankPreviousLines() {
			lines = append(lines, "")
		}
		lines = append(lines, r.block(n, width)...)
	}
	return lines
}

func (r renderer) block(n ast.Node, width int) []string {
	switch n := n.(type) {
	case *ast.Heading:
		style := paint.Bold
		if n.Level <= 2 {
			style = style.And(paint.Blue)
		}
		return r.prose(n, style, width)
	case *ast.ThematicBreak:
		return []string{paint.Grey.On(strings.Repeat("─", max(min(width, 40), 1)))}
	case *ast.Blockquote:
		return paint.Indent(paint.Grey.On("│")+" ", r.blocks(n, width-2))
	case *ast.List:
		return r.list(n, width)
	case *ast.FencedCodeBlock:
		return r.code(n, string(n.Language(r.source)))
	case *ast.CodeBlock:
		return r.code(n, "")
	case *ast.HTMLBlock:
		raw := string(n.Lines().Value(r.source))
		if n.HasClosure() {
			raw += string(n.ClosureLine.Value(r.source))
		}
		return paint.Plain.Lines(raw, width)
	}
	if lines, ok := r.table(r.lines(n), width); ok {
		return lines
	}
	return r.prose(n, paint.Plain, width)
}

func (r renderer) lines(n ast.Node) []string {
	return strings.Split(strings.TrimSuffix(string(n.Lines().Value(r.source)), "\n"), "\n")
}

func (r renderer) code(n ast.Node, language string) []string {
	h := syntax.New(language)
	lines := r.lines(n)
	for i, line := range lines {
		lines[i] = h.Line(line)
	}
	return paint.Indent("  ", lines)
}

func (r renderer) list(list *ast.List, width int) []string {
	var lines []string
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := "• "
		if list.IsOrdered() {
			marker = fmt.Sprintf("%d. ", number)
			number++
		}
		if len(lines) > 0 && item.HasBlankPreviousLines() {
			lines = append(lines, "")
		}
		indent := paint.Width(marker)
		body := r.blocks(item, width-indent)
		if len(body) == 0 {
			body = []string{""}
		}
		lines = append(lines, paint.Hang(marker, strings.Repeat(" ", indent), body)...)
	}
	return lines
}

// prose keeps the author's line breaks: a model that breaks a line means it.
func (r renderer) prose(n ast.Node, style paint.Style, width int) []string {
	var lines []string
	for line := range strings.SplitSeq(r.inline(n, style), "\n") {
		lines = append(lines, paint.Wrap(line, width)...)
	}
	return lines
}

func (r renderer) inline(parent ast.Node, style paint.Style) string {
	var b strings.Builder
	link := func(n ast.Node, destination []byte) {
		b.WriteString(r.inline(n, style.And(paint.Underline)))
		if first, ok := n.FirstChild().(*ast.Text); !ok || !bytes.Equal(first.Value(r.source), destination) {
			b.WriteString(paint.Grey.Line(" (" + string(destination) + ")"))
		}
	}
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		switch n := n.(type) {
		case *ast.Text:
			if value := n.Value(r.source); n.IsRaw() {
				b.WriteString(style.On(strings.ReplaceAll(string(value), "\n", " ")))
			} else {
				// An entity can spell a control character, so the text is made safe again.
				b.WriteString(style.Line(string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value))))))
			}
			if n.SoftLineBreak() || n.HardLineBreak() {
				b.WriteByte('\n')
			}
		case *ast.CodeSpan:
			b.WriteString(r.inline(n, style.And(paint.Teal)))
		case *ast.Emphasis:
			if written, ok := r.unquotedCode(n); ok {
				b.WriteString(style.Line(written))
			} else if n.Level == 1 {
				b.WriteString(r.inline(n, style.And(paint.Italic)))
			} else {
				b.WriteString(r.inline(n, style.And(paint.Bold)))
			}
		case *ast.Link:
			link(n, n.Destination)
		case *ast.Image:
			link(n, n.Destination)
		case *ast.AutoLink:
			b.WriteString(style.And(paint.Underline).Line(string(n.Label(r.source))))
		case *ast.RawHTML:
			b.WriteString(style.On(strings.ReplaceAll(string(n.Segments.Value(r.source)), "\n", " ")))
		}
	}
	return b.String()
}

// unquotedCode returns n as it was written if its marks are more likely code,
// as in 2*3*4 or __init__.py, which would read as something else without them.
func (r renderer) unquotedCode(n *ast.Emphasis) (string, bool) {
	inner, ok := n.FirstChild().(*ast.Text)
	if !ok || n.ChildCount() != 1 {
		return "", false
	}
	start, stop := inner.Segment.Start-n.Level, inner.Segment.Stop+n.Level
	if start < 0 || stop > len(r.source) {
		return "", false
	}
	inWord := func(i int) bool {
		const operand = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
		return i >= 0 && i < len(r.source) && strings.IndexByte(operand, r.source[i]) >= 0
	}
	written := string(r.source[start:stop])
	dunder := strings.HasPrefix(written, "__") && strings.Trim(written, "_abcdefghijklmnopqrstuvwxyz") == ""
	return written, dunder || inWord(start-1) && inWord(stop)
}
