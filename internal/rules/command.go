package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/policy"
	"belay/internal/shell"
	"belay/internal/tool"
)

// A line is a Bash call that is being decided.
type line struct {
	*Set
	tally
	tool   string
	text   string
	script shell.Script
	// whole is the user's rule that spells out the whole line, if there is one.
	whole *rule
	// spelledBy holds, for each command, the user's rule that spells it out.
	spelledBy []*rule
	// own is what the matching rules lend, and needed what the parts that ask need.
	own, needed []string
	// crowded is set when something in the line could use a credential that a
	// rule lends to another part of it.
	crowded bool
	// mixed is set when a part that needs no loan runs a program.
	mixed bool
	// preapproved is the elevated part that relies on such a loan.
	preapproved *shell.Command
}

func (s *Set) decideCommand(name string, e tool.Effect) Decision {
	script, err := shell.Parse(e.Command, map[string]string{"HOME": s.policy.Home()})
	if err != nil {
		return Decision{Action: config.Deny, Hard: true, Why: "Refused: " + err.Error() + "."}
	}
	l := &line{Set: s, tool: name, text: strings.TrimSpace(e.Command), script: script}
	if why := l.readsSecret(); why != "" {
		return Decision{Action: config.Deny, Hard: true, Why: why}
	}
	l.matchWhole()
	for i := range script.Commands {
		l.matchCommand(&script.Commands[i])
	}
	if l.Action == config.Deny {
		return l.Decision
	}
	if l.crowded && l.preapproved != nil {
		l.raise(tool.Elevated, fmt.Sprintf("a rule lends credentials to %s, but not to the rest of this command; run it on its own", show(l.preapproved)))
	}
	if l.Class > tool.Free {
		l.Lend = slices.Concat(l.own, l.needed)
	} else if !l.crowded {
		l.Lend = l.own
	}
	if s.policy.Mode() == policy.FullAccess {
		l.Lend = nil
	}
	l.Shared = l.Class > tool.Free && len(l.Lend) > 0 && (l.mixed || script.Opaque || script.Dynamic)
	return l.close(e, tool.Ask)
}

// matchWhole applies the rules that are about more than one simple command.
func (l *line) matchWhole() {
	// The one thing unseen that a rule can spell out is a download piped to a shell.
	fixed := !strings.ContainsAny(l.text, "$`") && (!l.script.Opaque || slices.ContainsFunc(l.script.Commands, func(c shell.Command) bool {
		return runsDownload(l.script.Commands, &c)
	}))
	if i := slices.IndexFunc(l.user, func(r *rule) bool { return r.spellsOut() && r.names(l.tool) && r.Pattern == l.text }); i >= 0 && fixed {
		l.whole = l.user[i]
	}
	opaque := l.script.Opaque && l.whole == nil
	l.unspared, l.crowded = opaque || len(l.script.Commands) == 0, opaque || l.script.Dynamic
	squeezed := strings.Join(strings.Fields(l.text), " ")
	l.restrict(l.judge(func(r *rule) fit {
		spans := strings.ContainsAny(r.Pattern, "|&;<>") || len(l.script.Commands) == 0
		return fitIf(r == l.whole || r.Action != config.Allow && spans && r.names(l.tool) && r.matchesText(squeezed))
	}), func() string { return "this command" })
}

func (l *line) matchCommand(c *shell.Command) {
	exact, loose := spelled(c), spellings(c)
	spelledBy := l.spellsOut(c, exact)
	l.spelledBy = append(l.spelledBy, spelledBy)
	v := l.judge(func(r *rule) fit {
		switch {
		case !r.names(l.tool):
			return no
		case r == spelledBy:
			return yes
		case r.Action == config.Allow:
			return fitIf(r.matchesText(exact))
		case (c.Transparent || c.Module || exact == "") && (r.Pattern == "" || r.Pattern[0] == '*'):
			return no // A catch-all is for what the wrapper runs.
		case r.matchesText(loose...):
			return yes
		case mayMatch(r, c):
			return maybe
		}
		return no
	})
	l.restrict(v, func() string { return show(c) })
	l.matchFiles(c)

	allowed := v.is(config.Allow)
	own := []string(nil)
	if v.rule != nil {
		own = v.rule.Integrations
	}
	why, needs := elevated(l.script.Commands, c)
	preapproved := why != "" && allowed && spelledBy != nil
	if preapproved {
		own = spelledBy.Integrations
	} else if why != "" {
		l.raise(tool.Elevated, show(c)+" "+why)
	}
	if (why != "" || v.rule != nil) && l.usesLocalRemote(c) {
		own, needs = nil, nil
	}
	if preapproved && len(own) > 0 && l.policy.Mode() != policy.FullAccess {
		l.preapproved = c
	}
	if len(own) == 0 && (why != "" || v.is(config.Ask)) {
		l.needed = append(l.needed, needs...)
	}
	l.own = append(l.own, own...)

	if l.whole != nil && allowed {
		return
	}
	bare := len(c.Env) == 0 && len(c.Args) > 0 && !strings.Contains(onPath(c.Args[0].Text), "/")
	harmless := bare && (c.Transparent || c.Name() == "cd" || c.Module)
	l.mixed = l.mixed || !harmless && (!bare || len(own)+len(needs) == 0)
	if len(c.Writes) > 0 || !allowed && !harmless && exact != "" {
		l.unspared, l.crowded = true, true
	}
	elsewhere := c.Dir != "" && c.Dir != "." && c.Dir != l.policy.Dir() && c.Dir != l.policy.Root()
	l.crowded = l.crowded || elsewhere || strings.Contains(exact, shell.Hole)
}

// spellsOut finds the user's rule that gives c, or the command that runs it, with
// no wildcard.
func (l *line) spellsOut(c *shell.Command, exact string) *rule {
	if l.whole != nil {
		return l.whole
	}
	if l.script.Opaque || runsDownload(l.script.Commands, c) {
		return nil
	}
	if i := slices.IndexFunc(l.user, func(r *rule) bool { return r.spellsOut() && r.names(l.tool) && r.matchesText(exact) }); i >= 0 {
		return l.user[i]
	}
	// A shell's rule does not spell out what is piped into it.
	if c.Parent >= 0 && l.spelledBy[c.Parent] != nil && strings.Contains(spelled(&l.script.Commands[c.Parent]), exact) {
		return l.spelledBy[c.Parent]
	}
	return nil
}

// matchFiles applies the file tools' rules to the files that c plainly uses.
func (l *line) matchFiles(c *shell.Command) {
	if len(l.user)+len(l.project) == 0 {
		return
	}
	check := func(verb string, files []shell.Word, tools ...string) {
		for _, file := range files {
			for _, name := range l.locate(c, file) {
				l.restrict(l.judge(func(r *rule) fit {
					return fitIf(r.namesFileTool() && !r.matchesAll() && r.names(tools...) && l.pathMatches(r, name))
				}), func() string { return verb + l.relative(name) })
			}
		}
	}
	check("reading ", filesRead(c), "Read")
	check("a change to ", c.Writes, "Write", "Edit", "Patch")
}

// onPath drops a directory that only the system can write.
func onPath(program string) string {
	if dir, name := path.Split(program); slices.Contains([]string{"/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/"}, dir) {
		return name
	}
	return program
}

// spelled is the text that an allow rule must match. It keeps the variables and
// the directory, since either can make it another program.
func spelled(c *shell.Command) string {
	words := slices.Concat(c.Env, c.Args)
	if len(c.Args) > 0 {
		words[len(c.Env)].Text = onPath(c.Args[0].Text)
	}
	return shell.Join(words)
}

// spellings are the texts of which an ask or deny rule need match only one.
func spellings(c *shell.Command) []string {
	all := []string{spelled(c)}
	if c.Source != "" {
		all = append(all, c.Source)
	}
	if len(c.Args) == 0 {
		return all
	}
	name := []shell.Word{{Text: c.Name()}}
	return append(all,
		strings.TrimPrefix(shell.Join(c.Args), "./"),
		shell.Join(c.Args),
		shell.Join(slices.Concat(name, c.Args[1:])),
		shell.Join(slices.Concat(name, afterOwnOptions(c))))
}

// afterOwnOptions gives the arguments from the subcommand on: git -C dir push.
func afterOwnOptions(c *shell.Command) []shell.Word {
	p, ok := programOf(c.Name())
	if !ok {
		return c.Args[1:]
	}
	_, rest := shell.LeadingOptions(c.Args[1:], p.valued)
	return rest
}

// mayMatch reports whether a hole stands where r names a program or a
// subcommand. A hole among the later arguments raises no doubt, or every loop
// over files would ask.
func mayMatch(r *rule, c *shell.Command) bool {
	if len(c.Args) == 0 {
		return false
	}
	words := slices.Concat([]shell.Word{{Text: c.Name()}}, afterOwnOptions(c))
	for i, want := range strings.Fields(r.commands[len(r.commands)-1]) {
		if i >= len(words) || i > 0 && (want[0] == '-' || strings.ContainsAny(want, "*/.~")) {
			return false
		}
		if got := words[i].Text; strings.Contains(got, shell.Hole) {
			return i == 0 || wildcard(strings.ReplaceAll(got, shell.Hole, "*"), want)
		} else if got != want {
			return false
		}
	}
	return false
}

// show quotes a command for a message.
func show(c *shell.Command) string {
	text := c.Source
	if text == "" {
		text = strings.ReplaceAll(spelled(c), shell.Hole, "…")
	}
	return "`" + brief(text) + "`"
}
