package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/policy"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/gitop"
	"belay/internal/sandbox/rootfs"
)

// protection returns the strongest protection of path, or of a directory above it, under the latest plan.
func (s *Sandbox) protection(path string) (kind rootfs.Kind, protected bool) {
	kinds := s.protected.Load()
	if kinds == nil {
		return 0, false
	}
	for dir := path; len(dir) > 1; dir = filepath.Dir(dir) {
		if k, ok := (*kinds)[dir]; ok && (k != rootfs.Fixed || dir == path) {
			kind, protected = max(kind, k), true
		}
	}
	return kind, protected
}

func (s *Sandbox) setProtected(list []rootfs.Protection) {
	kinds := make(map[string]rootfs.Kind, len(list))
	for _, p := range list {
		kinds[p.Path] = p.Kind
	}
	s.protected.Store(&kinds)
}

// refuses reports whether p's commands cannot change path or, with removal, cannot remove or replace it.
func (s *Sandbox) refuses(p *profile, path string, removal bool) bool {
	if p.policy.InCache(path) {
		return p.readOnly
	}
	if p.policy.HostPath(path) != path || !filepath.IsAbs(path) || strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/") {
		return false
	}
	if kind, protected := s.protection(path); protected && (removal || kind == rootfs.ReadOnly || kind == rootfs.Mask) {
		return true
	}
	return !p.policy.GrantsWrite(path)
}

func (s *Sandbox) denied(p *profile, id CommandID, thread int, d Denial) {
	// Runtimes try to tune themselves there, and no grant would let them.
	if d.Write && strings.HasPrefix(d.Path, "/proc/") {
		return
	}
	if !s.deniedToGit(p, id, thread, d) {
		s.refusedTo(id).add(d)
	}
}

// rewrites returns where a command's new version of the control file at path is to go, or nil.
func (s *Sandbox) rewrites(p *profile, c Change) *broker.Rewrites {
	if kind, protected := s.protection(c.Path); !protected || kind != rootfs.ReadOnly || p.readOnly {
		return nil
	}
	// git removes a file only to give it other content.
	if l := s.launched(c.Command); l != nil && (c.Op != broker.Remove || !gitop.IsGit(c.Thread)) {
		return &l.rewrites
	}
	return nil
}

// checkRewrites fails a command that meant to leave a control file other than it was.
func (l *launch) checkRewrites(exit *Exit) {
	for _, path := range l.rewrites.End() {
		exit.Code = max(exit.Code, 1)
		l.refused.note(fmt.Sprintf("sandbox: %q was NOT changed or removed, whatever the output says. It is a control file, which the host would "+
			"run or obey; no setting grants it, so ask the user to make this change", strings.TrimPrefix(path, l.profile.policy.Dir()+"/")))
	}
}

// Explain says, a line each, what the sandbox denied a command that has ended, and the narrowest
// grant that would allow it. It returns "" if there is nothing to say.
func (s *Sandbox) Explain(exit Exit, output string) string {
	if exit.leftOut {
		output = ""
	}
	p := exit.policy
	if p == nil {
		p = s.Policy()
	}
	outcome := policy.Outcome{Command: exit.line, Output: output, Failed: exit.Code != 0, Watched: s.HasBroker()}
	for _, d := range exit.Denied {
		outcome.Denied = append(outcome.Denied, policy.Attempt(d))
	}
	if kinds := s.protected.Load(); kinds != nil {
		for path, kind := range *kinds {
			if kind == rootfs.Mask {
				outcome.Masked = append(outcome.Masked, path)
			}
		}
		slices.Sort(outcome.Masked)
	}
	var lines []string
	for _, hint := range p.Explain(outcome) {
		// Many programs try a write that they can do without, each time that they run.
		if _, given := s.hinted.LoadOrStore(hint.Text, true); !given || !hint.Incidental {
			lines = append(lines, "sandbox: "+hint.Text)
		}
	}
	return strings.Join(lines, "\n")
}
