package rules

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/gate/shell"
	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/text"
	"belay/internal/tool"
)

// The actions of a rule.
const (
	Allow = "allow"
	Ask   = "ask"
	Deny  = "deny"
)

// A Rule is one rule as the settings give it. Tool lists names or patterns, and an
// empty Pattern matches every call of them.
type Rule struct {
	Action, Tool, Pattern string
	// Integrations are lent to a command that the rule lets run.
	Integrations []string
	// Project is set if the rule is the project's, not the user's.
	Project bool
	// Unordered is set for an ask or deny rule that holds whatever other rules allow.
	Unordered bool
	Source    string // file:line
}

// A Decision is what the rules say of one call.
type Decision struct {
	// Action is "deny" or "ask" if any part of the call meets such a rule,
	// "allow" if rules allow all of it, and otherwise empty.
	Action string
	// Class is the consent that the call still needs.
	Class tool.Class
	// Why gives the cause of a denial or a prompt.
	Why string
	// Lend names integrations for this one command: the rules' own if Action is
	// "allow" and Class is Free, and otherwise those that a person's yes would lend.
	Lend []string
	// Shared is set when a yes would lend to more of the line than the part that
	// needs it, such as a script that the model can change.
	Shared bool
	// Hosts are where the command may send once it has the consent that Class names.
	Hosts []string
	// Pushes are the URLs that the line pushes to. Unbound is set if one is not known.
	Pushes  []string
	Unbound bool
	// Grants are the repositories on this machine that its pushes need, for this one command.
	Grants []policy.Access
	// Remotes are the names and URLs with which the line may change existing remotes, once it is approved.
	Remotes []string
	// Hard marks a denial that no rule made and none can lift.
	Hard bool
}

// A Set is the rules of a session. It is safe for concurrent use.
type Set struct {
	user, project []*rule
	unordered     []*rule // the deny rules first
	policy        *policy.Policy
	current       func() *policy.Policy // nil if the policy never changes
	firstRemotes  map[string]string     // the checkout's, before any command of this session ran
}

// Follow makes s decide by the policy in force, as current gives it. Call it before any other use.
func (s *Set) Follow(current func() *policy.Policy) { s.current = current }

type rule struct {
	Rule
	tools    []string // lower-case patterns
	commands []string // the pattern's spellings as a command
	paths    []string // and as a path glob
}

// New checks rs and returns their Set. Rules of one origin are matched in order.
func New(rs []Rule, p *policy.Policy) (*Set, error) {
	s := &Set{policy: p}
	if dir := p.Git().CommonDir; dir != "" {
		s.firstRemotes = remoteURLs(git.ReadConfig(filepath.Join(dir, "config")))
	}
	for _, given := range rs {
		r, err := compile(given, p)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(given.Source, "rules"), err)
		}
		switch {
		case r.Unordered && r.Action == Deny:
			s.unordered = slices.Insert(s.unordered, 0, r)
		case r.Unordered && r.Action == Ask:
			s.unordered = append(s.unordered, r)
		case r.Project:
			s.project = append(s.project, r)
		default:
			s.user = append(s.user, r)
		}
	}
	return s, nil
}

func compile(given Rule, p *policy.Policy) (*rule, error) {
	r := &rule{Rule: given, tools: strings.FieldsFunc(strings.ToLower(given.Tool), func(c rune) bool { return strings.ContainsRune("|, ", c) })}
	r.Pattern = strings.TrimSpace(r.Pattern)
	switch {
	case !slices.Contains([]string{Allow, Ask, Deny}, r.Action):
		return nil, fmt.Errorf("a rule's action is allow, ask or deny, not %q", r.Action)
	case len(r.tools) == 0 || strings.ContainsAny(r.Tool, "()"):
		return nil, fmt.Errorf(`%q is not a tool's name; write it as tool = "Bash" and pattern = "git push *"`, r.Tool)
	}
	for _, name := range r.Integrations {
		if known := policy.Integrations(); !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown integration %q; use one of %s", name, strings.Join(known, ", "))
		}
	}
	r.commands = commandPatterns(r.Pattern, r.Action != Allow, p.Home())
	err := shell.BoundGlob(r.Pattern)
	if err != nil {
		if r.namesFileTool() || r.names("Read", "Write") {
			return nil, err
		}
		return r, nil
	}
	if r.paths, err = pathPatterns(r.Pattern, p); err != nil && r.namesFileTool() {
		return nil, err
	}
	return r, nil
}

func (r *rule) String() string {
	what := r.Tool
	if r.Pattern != "" {
		what += fmt.Sprintf(" %q", r.Pattern)
	}
	if r.Source != "" {
		what += " (" + r.Source + ")"
	}
	return fmt.Sprintf("the %s rule for %s", r.Action, what)
}

// names reports whether the rule is for one of the tools.
func (r *rule) names(tools ...string) bool {
	return slices.ContainsFunc(r.tools, func(pattern string) bool {
		return slices.ContainsFunc(tools, func(tool string) bool { return wildcard(pattern, strings.ToLower(tool)) })
	})
}

func (r *rule) namesFileTool() bool {
	return slices.ContainsFunc(r.tools, func(tool string) bool {
		return slices.Contains([]string{"read", "grep", "glob", "write", "edit", "patch"}, tool)
	})
}

func (r *rule) matchesAll() bool { return r.Pattern == "" || r.Pattern == "*" }

// isLiteral reports whether the rule is an allow rule of the user's with no
// wildcard. Only such a rule can allow something elevated.
func (r *rule) isLiteral() bool {
	return !r.Project && r.Action == Allow && r.Pattern != "" && !strings.Contains(r.Pattern+r.Tool, "*")
}

// A fit says whether a rule matches.
type fit int

const (
	no    fit = iota
	maybe     // it depends on what is known only at run time
	yes
)

func fitIf(matches bool) fit {
	if matches {
		return yes
	}
	return no
}

// A verdict is what the rules say of one part of a call.
type verdict struct {
	rule     *rule // the one that decides, or nil
	possible *rule // the strictest ask or deny rule that may match before it
}

func (v verdict) is(action string) bool { return v.rule != nil && v.rule.Action == action }

// firstMatch finds the first matching rule of the user and of the project.
// The project's decides,
// unless the user's denies or says the same. An unordered rule overrides a looser outcome.
func (s *Set) firstMatch(test func(*rule) fit) verdict {
	user, project := first(s.user, test), first(s.project, test)
	v := verdict{cmp.Or(project.rule, user.rule), stricter(user.possible, project.possible)}
	if user.is(Deny) || project.rule != nil && user.is(project.rule.Action) {
		v.rule = user.rule
	}
	over := first(s.unordered, test)
	if over.is(Deny) || over.is(Ask) && !v.is(Deny) && !v.is(Ask) {
		v.rule = over.rule
	}
	v.possible = stricter(v.possible, over.possible)
	return v
}

func first(rules []*rule, test func(*rule) fit) (v verdict) {
	for _, r := range rules {
		switch test(r) {
		case yes:
			v.rule = r
			return v
		case maybe:
			v.possible = stricter(v.possible, r)
		}
	}
	return v
}

func stricter(a, b *rule) *rule {
	if a == nil || b != nil && b.Action == Deny && a.Action != Deny {
		return b
	}
	return a
}

// A tally adds up the parts of a call. The strictest wins.
type tally struct {
	Decision
	// notAllowed is set once a part has no allow rule.
	notAllowed bool
}

func (t *tally) raise(class tool.Class, why string) {
	if t.Action != Deny && class > t.Class {
		t.Class, t.Why = class, why
	}
}

// restrict takes in a verdict's denial or prompt. what names the part.
func (t *tally) restrict(v verdict, what func() string) {
	if t.Action == Deny {
		return
	}
	if v.is(Deny) {
		t.Decision = Decision{Action: Deny, Why: fmt.Sprintf("%s matches %s.", what(), v.rule)}
		return
	}
	if v.is(Ask) {
		t.Action = Ask
		t.raise(tool.Ask, fmt.Sprintf("%s matches %s", what(), v.rule))
	}
	if v.possible != nil {
		// --auto answers an ordinary ask, and must not get past a deny rule.
		class := tool.Ask
		if t.Action = Ask; v.possible.Action == Deny {
			class = tool.Elevated
		}
		t.raise(class, fmt.Sprintf("what it runs is known only at run time, and may match %s; spell the command out", v.possible))
	}
}

// close adds the consent that the tool itself asks for, unless rules allow the whole
// call and that consent is at most waived.
func (t *tally) close(e tool.Effect, waived tool.Class) Decision {
	if t.Action == "" && !t.notAllowed && t.Class == tool.Free && e.Class <= waived {
		t.Action = Allow
	} else {
		t.raise(e.Class, e.Why)
	}
	slices.Sort(t.Lend)
	t.Lend = slices.Compact(t.Lend)
	return t.Decision
}

// Decide returns the decision for a call of tool with the effect e.
func (s *Set) Decide(name string, e tool.Effect) Decision {
	if s.current != nil {
		now := *s
		now.policy = s.current()
		s = &now
	}
	if e.Command != "" {
		// Input to a job is a command too, so the rules for Bash hold for it.
		if name != "Bash" {
			if own := s.decideCommand(name, e); own.Action == "deny" {
				return own
			}
		}
		return s.decideCommand("Bash", e)
	}
	var t tally
	waived := tool.Ask
	take := func(what string, test func(*rule) bool) {
		v := s.firstMatch(func(r *rule) fit { return fitIf(test(r)) })
		t.restrict(v, func() string { return what })
		t.notAllowed = t.notAllowed || !v.is(Allow)
	}
	for _, path := range e.Writes {
		take("a change to "+s.relative(path), func(r *rule) bool { return r.names(name, "Write", "Edit", "Patch") && s.pathMatches(r, path) })
	}
	for _, path := range e.Reads {
		if !slices.Contains(e.Writes, path) {
			take("reading "+s.relative(path), func(r *rule) bool { return r.names(name, "Read") && s.pathMatches(r, path) })
		}
	}
	if len(e.Reads)+len(e.Writes) == 0 {
		take(strings.TrimSpace(name+" "+brief(e.Summary)), func(r *rule) bool { return r.names(name) && r.matchesCall(e) })
		// Only a person leaves plan mode, or grants.
		if name != "ExitPlan" && e.Grant == "" && slices.ContainsFunc(s.user, func(r *rule) bool {
			return r.isLiteral() && r.names(name) && (r.Pattern == e.Summary || r.Pattern == e.Verb)
		}) {
			waived = tool.Elevated
		}
	}
	return t.close(e, waived)
}

// Hides reports whether a rule keeps the model from reading path unasked, so
// that a search of the directory above should leave it out.
func (s *Set) Hides(path string) bool { return s.stopsAt(path, (*rule).limitsSearch) }

// HidesAfterYes is Hides for a search that has been approved, which answers the rules that ask.
func (s *Set) HidesAfterYes(path string) bool {
	return s.firstMatch(func(r *rule) fit { return fitIf(r.limitsSearch() && s.pathMatches(r, path)) }).is(Deny)
}

func (r *rule) limitsSearch() bool { return !r.matchesAll() && r.names("Read", "Grep") }

// DeniesTool reports whether the rules refuse every call of a tool.
func (s *Set) DeniesTool(name string) bool {
	return s.firstMatch(func(r *rule) fit { return fitIf(r.names(name) && (r.Action != Deny || r.matchesAll())) }).is(Deny)
}

// stopsAt reports whether the first rule for path, of those that pass a test, refuses or asks.
func (s *Set) stopsAt(path string, test func(*rule) bool) bool {
	v := s.firstMatch(func(r *rule) fit { return fitIf(test(r) && s.pathMatches(r, path)) })
	return v.is(Deny) || v.is(Ask)
}

// brief shortens text for a message.
func brief(s string) string { return text.Shorten(s, 120) }
