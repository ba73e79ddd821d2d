package rules

import (
	"slices"

	"belay/internal/gate/shell"
)

// PlainRead guesses whether a command only reads. git does not count while a rule limits
// reading, since it can take a file's content from its own objects.
func (s *Set) PlainRead(command string) bool {
	script, err := shell.Parse(command, map[string]string{"HOME": s.policy.Home()})
	return err == nil && script.PlainRead() && (!s.LimitsReading() || !script.Runs("git"))
}

// LimitsReading reports whether any rule could refuse Read or Grep a file, or ask first.
func (s *Set) LimitsReading() bool {
	return slices.ContainsFunc(slices.Concat(s.user, s.project, s.unordered), func(r *rule) bool {
		return r.Action != Allow && (r.namesFileTool() || r.matchesAll()) && r.names("Read", "Grep")
	})
}

// RefusesRead reports whether a rule would refuse Read or Grep the file at path, or ask first.
func (s *Set) RefusesRead(path string) bool {
	return slices.ContainsFunc([]string{"Read", "Grep"}, func(name string) bool {
		return s.stopsAt(path, func(r *rule) bool { return r.names(name, "Read") })
	})
}
