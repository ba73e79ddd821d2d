package config

import "strings"

// A Variable is a ${NAME} or, if Optional, a ${NAME:-fallback}.
type Variable struct {
	Name, Fallback string
	Optional       bool
}

// Expand replaces each variable in text with its value. Anything else with a
// dollar sign is ordinary text.
func Expand(text string, value func(Variable) string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		inside, after, closed := strings.Cut(rest, "}")
		if !closed {
			return out.String() + text
		}
		out.WriteString(before)
		if name, fallback, optional := strings.Cut(inside, ":-"); isWord(name) {
			out.WriteString(value(Variable{name, fallback, optional}))
		} else {
			out.WriteString("${" + inside + "}")
		}
		text = after
	}
}

func variablesIn(text string) (names []string) {
	Expand(text, func(v Variable) string { names = append(names, v.Name); return "" })
	return names
}

func isWord(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}
