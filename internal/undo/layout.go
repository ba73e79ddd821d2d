package undo

import (
	"cmp"
	"slices"

	"belay/internal/policy"
	"belay/internal/safefile"
)

// A layout says which paths a turn covers.
type layout struct {
	Root name `json:"root"`
	// Scopes are the trees that commands can write, none inside another.
	Scopes    []name `json:"scopes"`
	GitDir    name   `json:"git_dir,omitempty"`
	CommonDir name   `json:"common_dir,omitempty"`
}

func layoutOf(p *policy.Policy) layout {
	git := p.Git()
	paths := []string{p.Dir(), git.Dir, git.CommonDir}
	if p.Mode() == policy.FullAccess && !safefile.Within(p.Home(), p.Root()) {
		paths = append(paths, p.Root())
	}
	for _, g := range p.Grants() {
		if g.Write && g.Origin == policy.FromUser {
			paths = append(paths, g.Path)
		}
	}
	l := layout{Root: name(p.Root()), GitDir: name(git.Dir), CommonDir: name(git.CommonDir)}
	for _, path := range paths {
		l.Scopes = append(l.Scopes, name(path))
	}
	l.Scopes = outermost(l.Scopes)
	return l
}

func outermost(paths []name) (outer []name) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if path != "" && path != "/" && !safefile.WithinAny(string(path), outer) {
			outer = append(outer, path)
		}
	}
	return outer
}

// show returns path as a person knows it: from the checkout's root, if it is inside.
func (l layout) show(path string) string {
	if !safefile.Within(path, string(l.Root)) {
		return path
	}
	return cmp.Or(path[min(len(l.Root)+1, len(path)):], ".")
}

func (l layout) label(path string, s state) string {
	if s.Kind == directory {
		return l.show(path) + "/"
	}
	return l.show(path)
}

func (l layout) showAll(paths []string) (shown []string) {
	for _, path := range paths {
		shown = append(shown, l.show(path))
	}
	return shown
}
