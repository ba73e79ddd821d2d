package rules

import (
	"slices"
	"strings"

	"belay/internal/gate/shell"
)

// elevated says what c, one of all, does that needs a person, or nothing. needs
// lists the integrations with which its program reaches its service.
func elevated(all []shell.Command, c *shell.Command) (does string, needs []string) {
	if runsDownload(all, c) {
		return pipes, nil
	}
	name := c.Name()
	if name == shell.Hole {
		if _, operands := shell.Options(c.Args[1:], ""); len(operands) > 0 && operands[0].Known() &&
			matchUse("push|publish|apply|destroy|deploy", operands) == yes {
			return "may change something remote: its program is known only at run time", nil
		}
	}
	name, _, _ = strings.Cut(name, "@") // npx wrangler@3
	p, ok := programOf(name)
	if !ok {
		return "", nil
	}
	options, operands := shell.Options(c.Args[1:], p.valued)
	if name != "git" || matchUse("push|fetch|pull|clone|ls-remote|submodule|subtree|lfs|send-pack", operands) != no {
		needs = strings.Fields(p.lend)
	}
	if isDryRun(p, c.Args) {
		return "", needs
	}
	if does, decided := byOptions(name, c.Args[1:], options, operands); decided {
		return does, needs
	}
	for _, u := range p.uses {
		switch fit := matchUse(u.subcommands, operands); {
		case fit == yes:
			return u.does, needs
		case fit == maybe && u.does != "":
			return "has a subcommand that is known only at run time, and may be one that " + u.does, needs
		}
	}
	return "", needs
}

func runsDownload(all []shell.Command, c *shell.Command) bool {
	return slices.ContainsFunc(all[c.Runs.Lo:c.Runs.Hi], func(from shell.Command) bool {
		return slices.Contains([]string{"curl", "wget", "wget2", "fetch", "http", "https", "xh", "aria2c", "nc", "ncat", "socat"}, from.Name())
	})
}

// isDryRun reports whether a command only prints its help or a dry run. A flag
// that follows another may be that one's value, and does not count.
func isDryRun(p program, args []shell.Word) bool {
	if len(p.uses) > 0 && p.uses[0].does == escalates || slices.ContainsFunc(args, func(w shell.Word) bool { return !w.Known() }) {
		return false
	}
	dry := 0
	for i := 1; i < len(args) && args[i].Text != "--"; i++ {
		arg, before := args[i].Text, args[i-1].Text
		free := !strings.HasPrefix(before, "-") || strings.Contains(before, "=")
		switch {
		case free && (arg == "--help" || arg == "--version" && len(args) == 2):
			return true
		case free && slices.Contains([]string{"--dry-run", "--dry-run=client", "--dry-run=server", "--dry-run=true"}, arg):
			dry++
		case strings.Contains(arg, "dry-run"), arg == "false" && before == "--dry-run":
			return false
		}
	}
	return p.dryRun && dry > 0
}

// byOptions decides the few commands whose subcommand does not tell.
func byOptions(name string, args []shell.Word, options []shell.Option, operands []shell.Word) (does string, decided bool) {
	has := func(names ...string) bool { _, ok := shell.Find(options, names...); return ok }
	is := func(subcommands string) bool { return matchUse(subcommands, operands) == yes }
	switch name {
	case "gh", "glab":
		if is("api") {
			return apiCall(args), true
		}
	case "docker", "podman":
		if is("build|buildx") && (has("--push") || slices.ContainsFunc(args, func(w shell.Word) bool {
			return strings.Contains(w.Text, "push=true") || strings.Contains(w.Text, "type=registry,") && has("-o", "--output")
		})) {
			return publishes, true
		}
	case "aws":
		// A copy that names a bucket only as its source is a download.
		if is("s3 cp|sync s3://* *") && operands[3].Known() && !slices.ContainsFunc(operands[3:], func(w shell.Word) bool {
			return strings.HasPrefix(w.Text, "s3://")
		}) {
			return "", true
		}
	case "goreleaser":
		return "", has("--snapshot")
	case "vercel":
		return changes, len(operands) == 0
	}
	return "", false
}

// apiCall decides "gh api", which can merge or delete as well as read.
func apiCall(args []shell.Word) string {
	options, operands := shell.Options(args, "-X --method -f --raw-field -F --field -H --header --input -q --jq -t --template -p --cache --hostname")
	method, given := shell.Find(options, "-X", "--method")
	_, sends := shell.Find(options, "-f", "--raw-field", "-F", "--field", "--input")
	text := shell.Join(args)
	switch {
	case len(operands) > 1 && operands[1].Text == "graphql":
		if _, fromFile := shell.Find(options, "--input"); !fromFile && !strings.Contains(text, "mutation") &&
			!strings.Contains(text, "query=@") && !strings.Contains(text, "query="+shell.Hole) {
			return ""
		}
	case given && strings.EqualFold(method.Text, "GET"), !given && !sends:
		return ""
	}
	if strings.Contains(strings.ToLower(text), "merge") {
		return merges
	}
	return pushes
}

// matchUse matches operands against the subcommands of a use.
func matchUse(subcommands string, operands []shell.Word) fit {
	best := no
	for subcommand := range strings.SplitSeq(subcommands, ",") {
		words := strings.Fields(subcommand)
		if len(words) == 0 || words[0] != "…" {
			best = max(best, matchWords(words, operands))
			continue
		}
		for i := range operands {
			// Past the first operand, a hole is far more likely a name than a verb.
			if fit := matchWords(words[1:], operands[i:]); fit == yes || i == 0 {
				best = max(best, fit)
			}
		}
	}
	return best
}

func matchWords(words []string, operands []shell.Word) fit {
	for i, word := range words {
		if i >= len(operands) {
			return no
		}
		got, fit := operands[i].Text, no
		for want := range strings.SplitSeq(word, "|") {
			if wildcard(want, got) {
				fit = yes
			} else if !operands[i].Known() && wildcard(strings.ReplaceAll(got, shell.Hole, "*"), want) {
				fit = max(fit, maybe)
			}
		}
		if fit != yes {
			return fit
		}
	}
	return yes
}
