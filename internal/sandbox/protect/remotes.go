package protect

import (
	"slices"

	"belay/internal/git"
)

// A remote is one of a git directory's.
type remote struct{ gitDir, name string }

// AllowRemotes lets the audit keep changes to existing remotes, as far as they use only these
// names and URLs. A person has approved them for the command; nil ends that.
func (g *Guard) AllowRemotes(command uint32, words []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.auditor.approvedRemotes, command)
	if words != nil {
		g.auditor.approvedRemotes[command] = words
	}
}

func (a *auditor) approved(word string) bool {
	for _, words := range a.approvedRemotes {
		if slices.Contains(words, word) {
			return true
		}
	}
	return false
}

// addresses returns the settings that say where each remote is.
func addresses(settings []git.Setting) map[string][]git.Setting {
	found := map[string][]git.Setting{}
	for _, e := range settings {
		if e.Section == "remote" && (e.Key == "url" || e.Key == "pushurl") {
			found[e.Sub] = append(found[e.Sub], git.Setting{Key: e.Key, Value: e.Value})
		}
	}
	return found
}

// rerouted returns a test for the changed settings that would send the person's own git
// to another place than before. Only a person decides on those.
func (a *auditor) rerouted(gitDir string, before, after []git.Setting) func(git.Setting) bool {
	was, is := addresses(before), addresses(after)
	moved, theirs := map[string]bool{}, false
	for name, old := range was {
		if a.ownRemotes[remote{gitDir, name}] {
			continue
		}
		theirs = true
		unapproved := func(e git.Setting) bool { return !slices.Contains(old, e) && !a.approved(e.Value) }
		if !slices.Equal(old, is[name]) && (!a.approved(name) || slices.ContainsFunc(is[name], unapproved)) {
			moved[name] = true
		}
	}
	for name := range is {
		if was[name] == nil && !a.approved(name) {
			a.ownRemotes[remote{gitDir, name}] = true
		}
	}
	old, now := byName(before), byName(after)
	return func(e git.Setting) bool {
		switch key := e.Section + "." + e.Key; {
		case len(moved) > 0 && (e.Section == "remote" || e.Section == "branch"):
			return true // removing or renaming a remote changes many keys, and a part of that is worse than none
		case key == "remote.pushdefault", key == "branch.pushremote", key == "branch.remote" && old[e.Name()] != nil:
			return theirs && slices.ContainsFunc(now[e.Name()], func(e git.Setting) bool {
				return e.Value != "." && !a.approved(e.Value) && (was[e.Value] == nil || a.ownRemotes[remote{gitDir, e.Value}])
			})
		}
		return false
	}
}
