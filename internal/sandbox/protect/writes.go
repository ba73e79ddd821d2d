package protect

import (
	"path/filepath"

	"belay/internal/policy"
	"belay/internal/secret"
)

// A Write is a change that a command is about to make, as the broker reports it.
type Write struct {
	Command    uint32
	Path       string // the file that is opened for writing, or the new name in a rename
	From       string // the old name
	Credential bool   // the command holds one
}

// Changing notes who writes a file, by which the file may turn out to be no secret. It takes no lock that a
// search holds. p is the command's policy.
func (g *Guard) Changing(p *policy.Policy, w Write) {
	_ = g.watcher.Add(filepath.Dir(w.Path)) // a new directory too must show who else writes the file
	switch {
	case w.Credential:
		g.secrets.Writes.Disclaim(w.Command, w.Path)
	case w.From != "":
		g.secrets.Renaming(w.Command, w.From, w.Path, p.NamedKind(w.From), p.NamedKind(w.Path))
	default:
		g.secrets.Opening(w.Command, w.Path, p.NamedKind(w.Path))
	}
}

// StandInStoredAt names the secret file whose stand-in git would store as the loose object at path, or returns "".
func (g *Guard) StandInStoredAt(path string) string {
	dir, rest := filepath.Split(path)
	found, _ := g.planner.blobs.Load(filepath.Base(dir) + rest)
	name, _ := found.(string)
	return name
}

// Settle follows End. It decides for good which of the files that Changing was told of are the command's own.
func (g *Guard) Settle(command uint32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.secrets.End(command, func() { g.refresh(false) })
}

// Authored says that a file tool is about to write this content, which is then no secret.
func (g *Guard) Authored(content []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.secrets.Authored(content)
}

// KindOf is for [policy.Policy.WithKinds]. It waits for the first walk.
func (g *Guard) KindOf(path string, named secret.Kind) secret.Kind {
	<-g.ready
	return g.secrets.KindOf(path, named)
}

// IsFixture reports whether a file with a secret's name is a command's edit of a committed one.
func (g *Guard) IsFixture(path string) bool { return g.secrets.IsFixture(path) }

// Dummies returns the dummies that the stand-ins of the plans so far have shown.
func (g *Guard) Dummies() *secret.Dummies { return &g.planner.dummies }
