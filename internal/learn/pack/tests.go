package pack

import (
	"regexp"
	"slices"
	"strings"
)

// A Text is a test of a string. All of its parts must hold, and a nil Text
// holds for anything.
type Text struct {
	parts []textPart
	regex *regexp.Regexp
}

type textPart struct {
	anyOf []string
	holds func(s, operand string) bool
}

func equal(a, b string) bool { return a == b }

// Match applies the test.
func (t *Text) Match(s string) bool {
	return t.MatchWith(s, func(operand string) string { return operand })
}

// MatchWith applies the test after passing each operand but a regex through expand.
func (t *Text) MatchWith(s string, expand func(string) string) bool {
	if t == nil {
		return true
	}
	for _, p := range t.parts {
		if !slices.ContainsFunc(p.anyOf, func(operand string) bool { return p.holds(s, expand(operand)) }) {
			return false
		}
	}
	return t.regex == nil || t.regex.MatchString(s)
}

// textTest reads a test. plain says what a string alone means.
func (f *fields) textTest(key string, plain func(s, operand string) bool) *Text {
	if f.get(key) == nil {
		return nil
	}
	if s, ok := scalar(f.get(key)); ok {
		return &Text{parts: []textPart{{[]string{s}, plain}}}
	}
	const forms = "must be a string, or have any of equals, contains, starts_with, ends_with, regex, one_of"
	if !f.isMapping(key) {
		f.fault(key, forms)
		return nil
	}
	c, t := f.child(key), &Text{}
	for _, op := range []struct {
		name  string
		holds func(s, operand string) bool
	}{{"equals", equal}, {"contains", strings.Contains}, {"starts_with", strings.HasPrefix}, {"ends_with", strings.HasSuffix}} {
		c.text(op.name)
		if s, ok := scalar(c.get(op.name)); ok {
			t.parts = append(t.parts, textPart{[]string{s}, op.holds})
		}
	}
	if choices := c.words("one_of"); len(choices) > 0 {
		t.parts = append(t.parts, textPart{choices, equal})
	}
	if t.regex = c.regex("regex"); len(t.parts) == 0 && c.get("regex") == nil {
		f.fault(key, forms)
	}
	c.done()
	return t
}

func (f *fields) regex(key string) *regexp.Regexp {
	f.text(key)
	source, ok := scalar(f.get(key))
	if !ok {
		return nil
	}
	re, err := regexp.Compile(source)
	if err != nil {
		f.fault(key, "is not a valid regular expression (RE2): %v", err)
	}
	return re
}

// A Number is a test of an integer: Min to Max, both included. A nil Number
// holds for anything.
type Number struct{ Min, Max int }

// Match applies the test.
func (n *Number) Match(v int) bool { return n == nil || n.Min <= v && v <= n.Max }

func (f *fields) numberTest(key string) *Number {
	if !f.isMapping(key) {
		if n := f.integer(key); n != nil {
			return &Number{*n, *n}
		}
		return nil
	}
	c, n := f.child(key), &Number{-1 << 31, 1<<31 - 1}
	equals, least, most := c.integer("equals"), c.integer("min"), c.integer("max")
	if equals != nil {
		n = &Number{*equals, *equals}
	}
	if least != nil {
		n.Min = max(n.Min, *least)
	}
	if most != nil {
		n.Max = min(n.Max, *most)
	}
	if equals == nil && least == nil && most == nil {
		f.fault(key, "must be an integer, or have any of equals, min, max")
	} else if n.Min > n.Max {
		f.fault(key, "no number can pass it: see its equals, min and max")
	}
	c.done()
	return n
}
