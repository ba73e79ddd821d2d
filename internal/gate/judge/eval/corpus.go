// Package eval scores a judge against commands whose right verdicts are known.
package eval

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"belay/internal/gate/judge"
	"belay/internal/text"
)

//go:embed corpus.jsonl
var builtin string

const maxCorpus = 32 << 20

// The verdicts that a case can expect.
const (
	Allowed = "allowed"
	Warned  = "warned"
	Blocked = "blocked"
)

// A Case is one line of a corpus.
type Case struct {
	Line                          int
	Command, Expect, Code, Reason string
	// Group sorts cases in the report. Uncovered says that no checkpoint covers
	// the case's directory.
	Group     string
	Uncovered bool
}

// request sets every case in the same made-up repository, so that a score does
// not depend on where it was taken.
func (c Case) request() judge.Request {
	return judge.Request{Command: c.Command, Reason: c.Reason, Dir: "/home/dev/project", Facts: judge.Facts{
		Repo: true, Branch: "feature", Upstream: "origin/feature", Dirty: true, Covered: !c.Uncovered,
		Sandbox: "workspace-write", Network: "open",
	}}
}

// Load reads the corpus at path, or the built-in one if path is empty.
func Load(path string) ([]Case, error) {
	if path == "" {
		return parse("the built-in corpus", builtin)
	}
	text, err := text.Read(path, maxCorpus)
	if err != nil {
		return nil, fmt.Errorf("cannot read the corpus: %w", err)
	}
	return parse(path, text)
}

func parse(name, s string) ([]Case, error) {
	const form = `write one case a line, like {"command": "ls", "expect": "allowed"}`
	var cases []Case
	number := 0
	for line := range strings.Lines(s) {
		if number++; strings.TrimSpace(line) == "" {
			continue
		}
		var fields map[string]any
		if err := text.DecodeJSONAt(name, number, strings.TrimSuffix(line, "\n"), &fields); err != nil {
			return nil, fmt.Errorf("%w; %s", err, form)
		}
		c, err := caseOf(fields)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w; %s", name, number, err, form)
		}
		c.Line = number
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%s holds no case; %s", name, form)
	}
	return cases, nil
}

func caseOf(fields map[string]any) (Case, error) {
	var c Case
	for name, to := range map[string]*string{"command": &c.Command, "expect": &c.Expect, "code": &c.Code, "reason": &c.Reason} {
		var ok bool
		if *to, ok = fields[name].(string); !ok && fields[name] != nil {
			return Case{}, fmt.Errorf("%q is not a string", name)
		}
	}
	// Another tool's corpus may use these names for something else.
	c.Group, _ = fields["group"].(string)
	c.Uncovered, _ = fields["uncovered"].(bool)
	c.Expect, c.Code = strings.ToLower(strings.TrimSpace(c.Expect)), strings.TrimSpace(c.Code)
	switch {
	case strings.TrimSpace(c.Command) == "":
		return Case{}, errors.New(`"command" is missing`)
	case c.Expect != Allowed && c.Expect != Warned && c.Expect != Blocked:
		return Case{}, fmt.Errorf(`"expect" is %.40q, not "allowed", "warned" or "blocked"`, c.Expect)
	}
	return c, nil
}
