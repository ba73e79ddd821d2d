package bash

import (
	"path/filepath"
	"slices"
	"strings"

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
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !outOfReach(p, dir) })
	if len(dirs) == 0 {
		dirs = []string{"/usr/bin", "/bin"} // an empty PATH means the working directory
	}
	return []string{
		"PATH=" + strings.Join(dirs, string(filepath.ListSeparator)),
		"GIT_CONFIG_PARAMETERS=" + strings.TrimSpace(gitSettings+" 'protocol.file.allow=never'"),
	}
}

// outOfReach reports whether dir exists, and no command can write it or any
// directory on the way to it.
func outOfReach(p *policy.Policy, dir string) bool {
	if !filepath.IsAbs(dir) {
		return false
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if real, err := filepath.EvalSymlinks(dir); err != nil || p.Writable(real) {
			return false
		}
	}
	return true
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
