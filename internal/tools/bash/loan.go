package bash

import (
	"path/filepath"
	"strings"

	"belay/internal/host"
	"belay/internal/policy"
)

// loanEnv keeps a command that is lent credentials from starting, unseen, a
// program that the model left for it: on PATH, or as a hook of a local remote.
func loanEnv(p *policy.Policy) []string {
	var path, gitSettings string
	for _, entry := range p.Environ() {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "PATH":
			path = value
		case "GIT_CONFIG_PARAMETERS":
			gitSettings = value
		}
	}
	return []string{
		"PATH=" + strings.Join(host.SafeDirs(path, p.Writable), string(filepath.ListSeparator)),
		"GIT_CONFIG_PARAMETERS=" + strings.TrimSpace(gitSettings+" 'protocol.file.allow=never'"),
	}
}

// loanNote says what was lent, and explains a failure that loanEnv may have caused.
func loanNote(lent []string, exit int, output string) string {
	note := "lent to this command alone: " + strings.Join(lent, ", ")
	switch {
	case strings.Contains(output, "transport 'file' not allowed"):
		note += ". With a loan git reaches no local remote; name that remote in a command of its own"
	case exit == 127:
		note += ". With a loan PATH has no directory that commands can write; name such a program by its path"
	}
	return note
}
