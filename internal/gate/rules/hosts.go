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
	if l.policy.Network().Mode != network.Guarded || l.policy.Mode() == policy.FullAccess || l.Class == tool.Free && l.strangers {
		return
	}
	for _, s := range l.sending {
		l.Hosts = append(l.Hosts, l.hostsOf(s)...)
	}
	slices.Sort(l.Hosts)
	l.Hosts = slices.Compact(l.Hosts)
}

// hostsOf returns where a command has to send to do what it says.
func (l *line) hostsOf(s sending) (hosts []string) {
	c := s.command
	if s.does == escalates || s.does == pipes {
		return nil // a download needs no host, and what it runs must get none
	}
	if g := l.gitCall(c, "push"); g != nil {
		// A command can add a remote, and then only a person who sees its URL may agree to it.
		name, named := g.remote()
		_, added := l.setRemotes()[name]
		if l.Class == tool.Free && (added || l.firstRemotes[name] != remoteURLs(g.settings)[name] || !named && l.firstRemotes[name] == "") {
			return nil
		}
		for _, url := range l.urls(g) {
			hosts = append(hosts, network.RemoteEntry(url)...)
		}
		return hosts
	}
	for _, word := range c.Args {
		if _, value, ok := strings.Cut(word.Text, "="); word.Known() && ok && word.Text[0] == '-' {
			hosts = append(hosts, network.EntryOf(value)...)
		} else if word.Known() {
			hosts = append(hosts, network.EntryOf(word.Text)...)
		}
	}
	if !slices.Contains([]string{pushes, publishes, merges, changes}, s.does) {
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

// isInert reports whether c prepares a push or trims its output, and starts no program of the model's choice.
func isInert(c *shell.Command) bool {
	if c.Name() == "git" && len(c.Args) > 1 {
		return len(c.Writes) == 0 && slices.Contains([]string{"add", "commit", "tag", "status", "switch", "checkout"}, c.Args[1].Text)
	}
	return len(c.Writes) == 0 && slices.Contains([]string{"echo", "head", "tail", "grep", "cat", "true"}, c.Name())
}
