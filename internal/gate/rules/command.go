package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"belay/internal/gate/shell"
	"belay/internal/policy"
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
	// literal holds, for each command, the user's rule that spells it out.
	literal []*rule
	// own is what the matching rules lend, and needed what the parts that ask need.
	own, needed []string
	// unsafeToLend is set when something in the line could use a credential that a
	// rule lends to another part of it.
	unsafeToLend bool
	// runsOthers is set when a part that needs no credentials runs a program.
	runsOthers bool
	// preapproved is the elevated part that needs the credentials that its rule lends.
	preapproved *shell.Command
	// sending are the parts whose consent covers their hosts. strangers is set when
	// another part, which no rule allows, could use those.
	sending   []sending
	strangers bool
}

func (s *Set) decideCommand(name string, e tool.Effect) Decision {
	script, err := shell.Parse(e.Command, map[string]string{"HOME": s.policy.Home()})
	if err != nil {
		return Decision{Action: Deny, Hard: true, Why: "Refused: " + err.Error() + "."}
	}
	l := &line{Set: s, tool: name, text: strings.TrimSpace(e.Command), script: script}
	if why := l.readsSecret(); why != "" {
		return Decision{Action: Deny, Hard: true, Why: why}
	}
	l.matchWhole()
	for i := range script.Commands {
		l.matchCommand(&script.Commands[i])
	}
	if l.Action == Deny {
		return l.Decision
	}
	if l.unsafeToLend && l.preapproved != nil {
		l.raise(tool.Elevated, fmt.Sprintf("a rule lends credentials to %s, but not to the rest of this command; run it on its own", show(l.preapproved)))
	}
	if l.Class > tool.Free {
		l.Lend = slices.Concat(l.own, l.needed)
	} else if !l.unsafeToLend {
		l.Lend = l.own
	}
	if s.policy.Mode() == policy.FullAccess {
		l.Lend = nil
	}
	l.closeRemotes()
	l.grantHosts()
	l.Shared = l.Class > tool.Free && len(l.Lend)+len(l.Grants) > 0 && (l.runsOthers || script.Opaque || script.Dynamic)
	return l.close(e, tool.Ask)
}

// matchWhole applies the rules that are about more than one simple command.
func (l *line) matchWhole() {
	// A literal rule cannot cover code that is made at run time, except for a download
	// that is piped to a shell.
	fixed := !strings.ContainsAny(l.text, "$`") && (!l.script.Opaque || slices.ContainsFunc(l.script.Commands, func(c shell.Command) bool {
		return runsDownload(l.script.Commands, &c)
	}))
	if i := slices.IndexFunc(l.user, func(r *rule) bool { return r.isLiteral() && r.names(l.tool) && r.Pattern == l.text }); i >= 0 && fixed {
		l.whole = l.user[i]
	}
	opaque := l.script.Opaque && l.whole == nil
	l.notAllowed, l.unsafeToLend = opaque || len(l.script.Commands) == 0, opaque || l.script.Dynamic
	l.strangers = opaque
	squeezed := strings.Join(strings.Fields(l.text), " ")
	l.restrict(l.firstMatch(func(r *rule) fit {
		spans := strings.ContainsAny(r.Pattern, "|&;<>") || len(l.script.Commands) == 0
		return fitIf(r == l.whole || r.Action != Allow && spans && r.names(l.tool) && r.matchesText(squeezed))
	}), func() string { return "this command" })
}

func (l *line) matchCommand(c *shell.Command) {
	exact, loose := canonical(c), spellings(c)
	literal := l.literalRule(c, exact)
	l.literal = append(l.literal, literal)
	v := l.firstMatch(func(r *rule) fit {
		switch {
		case !r.names(l.tool):
			return no
		case r == literal:
			return yes
		case r.Action == Allow:
			return fitIf(r.matchesText(exact))
		case (c.Transparent || c.Module || exact == "") && (r.Pattern == "" || r.Pattern[0] == '*'):
			return no // A catch-all is for what the wrapper runs.
		case r.matchesAll() && len(l.script.Commands) > 1 && onlyMoves(c):
			return no // And for what runs after a change of directory.
		case r.matchesText(loose...):
			return yes
		case mayMatch(r, c):
			return maybe
		}
		return no
	})
	l.restrict(v, func() string { return show(c) })
	l.matchFiles(c)

	allowed := v.is(Allow)
	own := []string(nil)
	if v.rule != nil {
		own = v.rule.Integrations
	}
	why, needs := elevated(l.script.Commands, c)
	if why == "" {
		why = l.repoints(c)
	}
	preapproved := why != "" && allowed && literal != nil
	if preapproved {
		own = literal.Integrations
	} else if why != "" {
		l.raise(tool.Elevated, show(c)+" "+why)
	}
	if why != "" {
		l.notePush(c, preapproved)
	}
	local := (why != "" || v.rule != nil) && l.usesLocalRemote(c)
	if local {
		own, needs = nil, nil
	}
	if preapproved && len(own) > 0 && l.policy.Mode() != policy.FullAccess {
		l.preapproved = c
	}
	if len(own) == 0 && (why != "" || v.is(Ask)) {
		l.needed = append(l.needed, needs...)
	}
	l.own = append(l.own, own...)
	if why != "" || allowed && literal != nil && !slices.ContainsFunc(l.script.Commands, func(c shell.Command) bool { return runsDownload(l.script.Commands, &c) }) {
		l.sending = append(l.sending, sending{c, why, needs})
	}

	if l.whole != nil && allowed {
		return
	}
	bare := len(c.Env) == 0 && len(c.Args) > 0 && !strings.Contains(onPath(c.Args[0].Text), "/")
	harmless := bare && (c.Transparent || c.Name() == "cd" || c.Module)
	l.runsOthers = l.runsOthers || !harmless && (!bare || len(own)+len(needs) == 0 && !local)
	l.strangers = l.strangers || why == "" && !allowed && !harmless && exact != "" && (!bare || !isInert(c))
	if len(c.Writes) > 0 || !allowed && !harmless && exact != "" {
		l.notAllowed, l.unsafeToLend = true, true
	}
	elsewhere := c.Dir != "" && c.Dir != "." && c.Dir != l.policy.Dir() && c.Dir != l.policy.Root()
	l.unsafeToLend = l.unsafeToLend || elsewhere || strings.Contains(exact, shell.Hole)
}

// onlyMoves reports whether c is a plain cd.
func onlyMoves(c *shell.Command) bool {
	return len(c.Env)+len(c.Writes) == 0 && len(c.Args) > 0 && c.Args[0].Text == "cd"
}

// literalRule finds the literal rule for c, or for the command that runs it.
func (l *line) literalRule(c *shell.Command, exact string) *rule {
	if l.whole != nil {
		return l.whole
	}
	if l.script.Opaque || runsDownload(l.script.Commands, c) {
		return nil
	}
	if i := slices.IndexFunc(l.user, func(r *rule) bool { return r.isLiteral() && r.names(l.tool) && r.matchesText(exact) }); i >= 0 {
		return l.user[i]
	}
	// A rule for a shell covers only the commands that its own text holds.
	if c.Parent >= 0 && l.literal[c.Parent] != nil && strings.Contains(canonical(&l.script.Commands[c.Parent]), exact) {
		return l.literal[c.Parent]
	}
	return nil
}

// matchFiles applies the file tools' rules to the files that c plainly uses.
func (l *line) matchFiles(c *shell.Command) {
	if len(l.user)+len(l.project)+len(l.unordered) == 0 {
		return
	}
	check := func(verb string, files []shell.Word, tools ...string) {
		for _, file := range files {
			for _, name := range l.locate(c, file) {
				l.restrict(l.firstMatch(func(r *rule) fit {
					return fitIf(r.namesFileTool() && !r.matchesAll() && r.names(tools...) && l.pathMatches(r, name))
				}), func() string { return verb + l.relative(name) })
			}
		}
	}
	check("reading ", filesRead(c), "Read")
	check("a change to ", filesChanged(c), "Write", "Edit", "Patch")
}

// onPath drops a directory that only the system can write.
func onPath(program string) string {
	if dir, name := path.Split(program); slices.Contains([]string{"/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/"}, dir) {
		return name
	}
	return program
}

// canonical is the text that an allow rule must match. It keeps the variables and
// the directory, since either can make it another program.
func canonical(c *shell.Command) string {
	words := slices.Concat(c.Env, c.Args)
	if len(c.Args) > 0 {
		words[len(c.Env)].Text = onPath(c.Args[0].Text)
	}
	return shell.Join(words)
}

// spellings are the texts of which an ask or deny rule need match only one.
func spellings(c *shell.Command) []string {
	all := []string{canonical(c)}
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
		text = strings.ReplaceAll(canonical(c), shell.Hole, "…")
	}
	return "`" + brief(text) + "`"
}
