package protect

import (
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
)

// An auditor knows what each control file should be, and puts back those that live commands change.
type auditor struct {
	*scope
	live        int      // how many commands that can write are live
	notes       []string // for the next Audit to return
	mountsStale bool     // a control file came or went since the last plan

	controls []*control
	repos    map[safefile.FileID]*repo
	gitFiles map[string]fileState // each .git that is a file or a link
	copies   map[string]*privateConfig

	hookNames []string

	ownRemotes      map[remote]bool     // those that commands added
	approvedRemotes map[uint32][]string // by command; see Guard.AllowRemotes
}

func newAuditor(s *scope) *auditor {
	return &auditor{
		scope: s, repos: map[safefile.FileID]*repo{}, gitFiles: map[string]fileState{}, copies: map[string]*privateConfig{},
		hookNames:  strings.Fields(git.HookNames + " h husky.sh"), // husky's hooks load the last two
		ownRemotes: map[remote]bool{}, approvedRemotes: map[uint32][]string{},
	}
}

// audit reports whether an event had marked one of the checkout's control files.
func (a *auditor) audit(thorough bool) (marked bool) {
	marked = slices.ContainsFunc(a.controls, func(c *control) bool { return c.dirty })
	a.auditControls(thorough)
	a.auditRepos(thorough)
	if marked || thorough && a.live > 0 {
		a.syncConfigs(thorough)
	}
	return marked
}

// acceptNew takes the control files that a search has just found as a person's, even while commands are live.
// Repositories at paths that were audited before the search get no such trust.
func (a *auditor) acceptNew(audited func(path string) bool) {
	live := a.live
	a.live = 0
	defer func() { a.live = live }()
	a.addControls()
	for _, r := range a.repos {
		if !audited(r.dir) {
			a.auditRepo(r, true)
		}
	}
	for path, was := range a.gitFiles {
		if !audited(path) {
			a.auditGitFile(path, was)
		}
	}
}

// persons reports whether a file that has appeared while commands are live is known to be a person's.
func (a *auditor) persons(path string, n fileState) bool {
	return a.o.Untouched != nil && n.exists() && !n.link() && a.o.Untouched(path, n.stamp.ID.Ino)
}

// enforcing reports whether a change may be a confined command's.
func (a *auditor) enforcing() bool { return a.live > 0 && a.p.Mode() == policy.WorkspaceWrite }

func (a *auditor) note(text string) {
	const maxNotes = 20
	text = "sandbox: " + text
	if len(a.notes) == maxNotes {
		text = "sandbox: more control files were put back or taken out"
	}
	if len(a.notes) <= maxNotes && !slices.Contains(a.notes, text) {
		a.notes = append(a.notes, text)
	}
}
