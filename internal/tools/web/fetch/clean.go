package fetch

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"belay/internal/text"
)

// These keep the Markdown, and the work of making it, in proportion to the HTML.
const (
	// maxIndent bounds nested lists, quotes and tables, each of which prefixes
	// every line inside it.
	maxIndent = 12
	// maxColumns bounds a table, in which every row is as wide as the widest.
	maxColumns = 64
	maxAlt     = 200
	maxLink    = 2000
)

// A page holds what the whole document says about each of its elements.
type page struct {
	base   *url.URL
	title  string
	styles sheet
}

func survey(root *html.Node, u *url.URL) *page {
	p := &page{base: u, styles: sheet{hides: map[string]bool{}, shows: map[string]bool{}}}
	for n := range root.Descendants() {
		switch {
		case n.DataAtom == atom.Base && p.base == u:
			if base, err := u.Parse(attr(n, "href")); err == nil && len(base.String()) <= maxLink {
				p.base = base
			}
		case n.FirstChild == nil:
		case n.DataAtom == atom.Style && !strings.Contains(attr(n, "media"), "print"):
			p.styles.read(n.FirstChild.Data)
		case n.DataAtom == atom.Title && n.Namespace == "" && p.title == "":
			p.title = text.Head(strings.Join(strings.Fields(n.FirstChild.Data), " "), maxAlt)
		}
	}
	return p
}

func attr(n *html.Node, key string) string {
	value, _ := lookup(n, key)
	return value
}

func lookup(n *html.Node, key string) (string, bool) {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val, true
		}
	}
	return "", false
}

// clean removes from n's children all that a browser would not show.
func (p *page) clean(n *html.Node, indent int) {
	for child, next := n.FirstChild, (*html.Node)(nil); child != nil; child = next {
		next = child.NextSibling
		switch {
		case child.Type == html.TextNode:
		case child.Type != html.ElementNode || p.hidden(child):
			n.RemoveChild(child)
		default:
			p.tidy(child)
			p.clean(child, indent+limitNesting(child, indent))
		}
	}
}

func (p *page) hidden(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Html, atom.Body:
		return false // pages hide these until their scripts have run
	case atom.Head, atom.Title, atom.Script, atom.Style, atom.Template, atom.Noscript, atom.Noembed, atom.Noframes,
		atom.Iframe, atom.Object, atom.Embed, atom.Canvas, atom.Svg, atom.Audio, atom.Video, atom.Datalist, atom.Rp:
		return true
	case atom.Dialog:
		if _, open := lookup(n, "open"); !open {
			return true
		}
	}
	if _, hidden := lookup(n, "hidden"); hidden || strings.EqualFold(attr(n, "aria-hidden"), "true") {
		return true
	}
	style := declarations(attr(n, "style"))
	return style.hides() || !style.shows() && p.styles.hidden(n)
}

// tidy keeps only the attributes that Markdown needs, with links made absolute.
func (p *page) tidy(n *html.Node) {
	kept := n.Attr[:0]
	for _, a := range n.Attr {
		switch a.Key {
		case "href", "src":
			u, err := p.base.Parse(strings.TrimSpace(a.Val))
			if err != nil || !slices.Contains([]string{"http", "https", "mailto"}, u.Scheme) {
				continue
			}
			if a.Val = u.String(); len(a.Val) > maxLink {
				continue
			}
		case "alt":
			a.Val = text.Head(a.Val, maxAlt)
		case "colspan", "rowspan":
			if span, err := strconv.Atoi(a.Val); err != nil || span < 1 || span > maxColumns {
				continue
			}
		case "class", "start", "role":
		default:
			continue
		}
		kept = append(kept, a)
	}
	n.Attr = kept
	if n.DataAtom == atom.A && attr(n, "href") == "" {
		rename(n, atom.Span)
	}
}

func rename(n *html.Node, to atom.Atom) { n.DataAtom, n.Data = to, to.String() }

// limitNesting returns how much n adds to the indent, after turning it into a
// plain block if it is too deep or too wide.
func limitNesting(n *html.Node, indent int) int {
	switch n.DataAtom {
	case atom.Ul, atom.Ol, atom.Blockquote, atom.Table:
		if indent < maxIndent && (n.DataAtom != atom.Table || !tooWide(n)) {
			return 1
		}
		rename(n, atom.Div)
	case atom.Tr:
		if n.Parent.Parent == nil || n.Parent.Parent.DataAtom != atom.Table {
			rename(n, atom.Div)
		}
	case atom.Td, atom.Th:
		if n.Parent.DataAtom != atom.Tr {
			rename(n, atom.Span)
			n.AppendChild(&html.Node{Type: html.TextNode, Data: " "})
		}
	}
	return 0
}

func tooWide(table *html.Node) bool {
	for section := range table.ChildNodes() {
		for row := range section.ChildNodes() {
			columns := 0
			for cell := range row.ChildNodes() {
				if cell.Type == html.ElementNode {
					span, _ := strconv.Atoi(attr(cell, "colspan")) // none is one
					columns += min(max(span, 1), maxColumns)
				}
			}
			if columns > maxColumns {
				return true
			}
		}
	}
	return false
}
