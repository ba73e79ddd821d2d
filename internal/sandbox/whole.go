package sandbox

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/gitop"
)

// This file makes a git operation whole or nothing.

func (p *profile) inGitDir(path string) bool {
	return git.InDir(path, p.policy.Root(), p.policy.Git().CommonDir)
}

// journal records a change that git is about to make. A new control file stops the
// operation, since the audit would take that file out.
func (s *Sandbox) journal(p *profile, c Change) error {
	if p.readOnly || !p.searches(c.Path) && !p.searches(c.To) {
		return nil
	}
	op := s.gits.Of(c.Thread)
	if op == nil {
		return nil
	}
	for _, path := range []string{c.Path, c.To} {
		if path == "" || !p.searches(path) || s.refuses(p, path, false) {
			continue
		}
		if !p.inGitDir(path) && safefile.WithinAny(path, p.policy.Controls()) && !isDir(path) {
			s.takeBack(p, c.Command, c.Thread, op, path)
			return syscall.EROFS
		}
		to := ""
		if c.Op == broker.Rename && path == c.Path {
			to = c.To
		}
		op.Record(path, to, p.inGitDir(path))
	}
	return nil
}

// keepWorktrees refuses to prune a worktree that only seems gone, because it was added after the root was made.
func (s *Sandbox) keepWorktrees(p *profile, c Change) error {
	// Where the broker performs the calls there is no such root, and git sees every worktree.
	if p.traps.Perform || c.Op != broker.Remove || strings.HasSuffix(c.Path, ".lock") {
		return nil
	}
	name := p.policy.UnseenWorktree(c.Path)
	if name == "" {
		return nil
	}
	s.refusedTo(c.Command).note(fmt.Sprintf("sandbox: the worktree %q still exists, outside the sandbox, so git's records of it were kept", name))
	return syscall.EPERM
}

func (p *profile) searches(path string) bool {
	return safefile.WithinAny(path, p.policy.Searched()) || safefile.Within(path, p.policy.Git().CommonDir)
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// deniedToGit takes a git operation back if what it was denied is a file of a working tree.
func (s *Sandbox) deniedToGit(p *profile, id CommandID, thread int, d Denial) bool {
	if !d.Write || p.readOnly || !p.searches(d.Path) || p.inGitDir(d.Path) {
		return false
	}
	op := s.gits.Of(thread)
	if op != nil {
		s.takeBack(p, id, thread, op, d.Path)
	}
	return op != nil
}

func (s *Sandbox) takeBack(p *profile, id CommandID, thread int, op *gitop.Operation, path string) {
	// All else comes first, while git waits: the command may end, and be reported, as soon as git has.
	defer gitop.Stop(thread)
	err := op.TakeBack(func(path string) bool { return !p.searches(path) || s.refuses(p, path, true) })
	outcome := "was stopped and taken back whole"
	if err != nil {
		outcome = fmt.Sprintf("was stopped, and WARNING: not all of it could be taken back (%v), so look at `git status`", err)
	}
	fix := "which is a control file or a secret: ask the user to run this command outside belay"
	if root := p.policy.Root(); !p.policy.Writable(path) && safefile.Within(path, root) {
		fix = "which is outside the working directory; " + policy.Access{Path: root, Write: true}.Advice()
	} else if !p.policy.Writable(path) {
		fix = "which is read-only; " + policy.Access{Path: git.FindRoot(path, p.policy.Home()), Write: true}.Advice()
	}
	s.refusedTo(id).note(fmt.Sprintf("sandbox: %q %s. It has to change %q, %s", "git "+op.Verb, outcome, strings.TrimPrefix(path, p.policy.Dir()+"/"), fix))
}
