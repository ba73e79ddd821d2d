package rules

import (
	"slices"
	"strings"

	"belay/internal/gate/shell"
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/tool"
)

// A sending is one command of a line that has, or is about to get, consent to send.
type sending struct {
	command *shell.Command
	does    string // as elevated says it; empty if only a literal rule covers the command
	needs   []string
}

// grantHosts fills in the hosts of a line whose class is settled.
func (l *line) grantHosts() {
	if l.policy.Network().Mode != network.Guarded || l.policy.Mode() == policy.FullAccess || len(l.sending) == 0 {
		return
	}
	// A command can change a remote, and then only a person who sees the host may agree to it.
	atStart := func(*shell.Command) map[string]string { return l.firstRemotes }
	for _, s := range l.sending {
		if l.Class > tool.Free {
			l.Hosts = append(l.Hosts, l.hostsOf(s, l.remotes)...)
		}
		if !l.strangers {
			l.Unseen = append(l.Unseen, l.hostsOf(s, atStart)...)
		}
	}
	for _, list := range []*[]string{&l.Hosts, &l.Unseen} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
}

// hostsOf returns where a command has to send to do what it says.
func (l *line) hostsOf(s sending, remotes func(*shell.Command) map[string]string) (hosts []string) {
	c := s.command
	if s.does == escalates || s.does == pipes {
		return nil // a download needs no host, and what it runs must get none
	}
	if c.Name() == "git" {
		if urls, ok := pushTargets(c, remotes); ok {
			for _, url := range urls {
				hosts = append(hosts, l.policy.RemoteHosts(url)...)
			}
			return hosts
		}
	}
	for _, word := range c.Args {
		if _, value, ok := strings.Cut(word.Text, "="); word.Known() && ok && word.Text[0] == '-' {
			hosts = append(hosts, network.EntryOf(value)...)
		} else if word.Known() {
			hosts = append(hosts, network.EntryOf(word.Text)...)
		}
	}
	if s.does == "" {
		return hosts
	}
	// A package manager runs the project's scripts, and its logins say where it publishes.
	if len(s.needs) == 1 && (s.needs[0] != "gh" || c.Name() == "gh") {
		if servers, known := l.policy.Servers(s.needs[0]); known {
			return append(hosts, servers...)
		}
	}
	return append(hosts, network.AnyHost)
}

// pushTargets returns the URLs that a git push may go to.
func pushTargets(c *shell.Command, remotes func(*shell.Command) map[string]string) (urls []string, ok bool) {
	_, operands := shell.Options(c.Args[1:], shell.GitValued+" -o --push-option -P --prefix")
	if matchUse("subtree push", operands) == yes {
		operands = operands[1:]
	} else if matchUse("push|send-pack", operands) != yes {
		return nil, false
	}
	named := remotes(c)
	if len(operands) > 1 && operands[1].Known() {
		if url, ok := named[operands[1].Text]; ok {
			return []string{url}, true
		}
		return []string{operands[1].Text}, true
	}
	for _, url := range named {
		urls = append(urls, url)
	}
	return urls, true
}

// isInert reports whether c prepares a push or trims its output, and starts no program of the model's choice.
func isInert(c *shell.Command) bool {
	if c.Name() == "git" && len(c.Args) > 1 {
		return len(c.Writes) == 0 && slices.Contains([]string{"add", "commit", "tag", "status", "switch", "checkout"}, c.Args[1].Text)
	}
	return len(c.Writes) == 0 && slices.Contains([]string{"echo", "head", "tail", "grep", "cat", "true"}, c.Name())
}
