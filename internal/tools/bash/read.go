package bash

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"belay/internal/sandbox"
	"belay/internal/tool"
)

// listsVariables matches the ways in which a shell, awk or jq reads variables that it does not name.
var listsVariables = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{!|\bENVIRON\b|/environ\b|(?s:\bjq\b.*(\benv|\$ENV)\b)`)
})

// asRead returns what runs c as a reader, or nil if it cannot be one.
func (s *Shell) asRead(c Command) tool.ReadFunc {
	named := func(variable string) bool {
		return strings.Contains(c.Text, variable) || listsVariables().MatchString(c.Text)
	}
	// A reader would find such a variable unset, and give a wrong answer.
	if !s.Sandbox.HasBroker() || slices.ContainsFunc(s.Sandbox.Policy().Passed(), named) {
		return nil
	}
	return func(ctx context.Context, refuses, hides func(string) bool) (tool.Result, bool, error) {
		c.Timeout, c.reader = cmp.Or(c.Timeout, defaultTimeout), &sandbox.Reader{Refuses: refuses, Hides: hides}
		j, err := s.start(ctx, c)
		if err != nil {
			return tool.Result{}, true, err
		}
		if j.wait(ctx); j.exit.Overstepped {
			return tool.Result{}, false, nil
		}
		res, err := s.result(j)
		return res, true, err
	}
}
