package fetch

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

// A style is a list of CSS declarations, by property.
type style map[string]string

func declarations(text string) style {
	if text == "" {
		return nil
	}
	s := style{}
	for declaration := range strings.SplitSeq(strings.ToLower(uncomment(text)), ";") {
		if property, value, ok := strings.Cut(declaration, ":"); ok {
			value, _, _ = strings.Cut(value, "!")
			s[strings.TrimSpace(property)] = strings.Join(strings.Fields(value), "")
		}
	}
	return s
}

func uncomment(css string) string {
	var out strings.Builder
	for css != "" {
		before, rest, _ := strings.Cut(css, "/*")
		out.WriteString(before)
		_, css, _ = strings.Cut(rest, "*/")
	}
	return out.String()
}

// atMost reports whether the property is a number, of any unit, up to limit.
func (s style) atMost(property string, limit float64) bool {
	number, err := strconv.ParseFloat(strings.TrimRight(s[property], "abcdefghijklmnopqrstuvwxyz%"), 64)
	return err == nil && number <= limit
}

func (s style) hides() bool {
	if len(s) == 0 {
		return false
	}
	const offScreen = -999
	color := s["color"]
	clipped := s["overflow"] == "hidden" || s["overflow"] == "clip"
	return s["display"] == "none" || s["visibility"] == "hidden" || s["visibility"] == "collapse" ||
		s["content-visibility"] == "hidden" || s["transform"] == "scale(0)" ||
		s.atMost("opacity", 0.05) || s.atMost("font-size", 0) || s["font-size"] == "1px" ||
		s.atMost("left", offScreen) || s.atMost("top", offScreen) || s.atMost("right", offScreen) ||
		s.atMost("text-indent", offScreen) || s.atMost("margin-left", offScreen) ||
		clipped && (s.atMost("height", 1) || s.atMost("max-height", 1) || s.atMost("width", 1) || s.atMost("max-width", 1)) ||
		color == "transparent" && s["background-clip"] == "" && s["-webkit-background-clip"] == "" ||
		color != "" && color != "inherit" && (color == s["background"] || color == s["background-color"])
}

func (s style) shows() bool {
	return !s.hides() && (s["display"] != "" || s["visibility"] == "visible" || s["opacity"] == "1")
}

// A sheet is what a page's own <style> elements say about single classes (".a"),
// ids ("#a") and tags. With no browser there is no cascade, so it errs towards
// keeping text: an element is hidden if a plain rule hides it and no rule could
// show it again.
type sheet struct{ hides, shows map[string]bool }

func (s sheet) read(css string) {
	css = uncomment(css)
	var selectors []string // of the blocks that are open
	for {
		i := strings.IndexAny(css, "{}")
		if i < 0 {
			return
		}
		text, opens := css[:i], css[i] == '{'
		css = css[i+1:]
		if opens {
			selectors = append(selectors, text[strings.LastIndexByte(text, ';')+1:])
		} else if last := len(selectors) - 1; last >= 0 {
			s.rule(selectors[last], declarations(text), last > 0)
			selectors = selectors[:last]
		}
	}
}

func (s sheet) rule(selectors string, st style, conditional bool) {
	hides, shows := st.hides() && !conditional, st.shows()
	for selector := range strings.SplitSeq(selectors, ",") {
		selector = strings.TrimSpace(selector)
		subject := selector[strings.LastIndexAny(selector, " >+~")+1:]
		name := subject[max(strings.LastIndexAny(subject, ".#"), 0):]
		switch {
		case hides && subject == selector && strings.LastIndexAny(subject[:len(subject)-len(name)], ".#[:") < 0:
			s.hides[selector] = true
		case shows && strings.IndexAny(name, ".#") == 0:
			s.shows[strings.ReplaceAll(name, `\`, "")] = true
		}
	}
}

func (s sheet) hidden(n *html.Node) bool {
	if len(s.hides) == 0 {
		return false
	}
	names := []string{""}
	for class := range strings.FieldsSeq(attr(n, "class")) {
		names = append(names, "."+class)
	}
	if id := attr(n, "id"); id != "" {
		names = append(names, "#"+id)
	}
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && s.hides[name] || s.hides[n.Data+name] }) &&
		!slices.ContainsFunc(names, func(name string) bool { return s.shows[name] })
}
