package session

import (
	_ "embed"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"belay/internal/gate"
	"belay/internal/network"
	"belay/internal/policy"
)

//go:embed system.md
var systemPrompt string

// system writes the system prompt. It is the same from one request to the next,
// so that providers' caches hit.
func (s *Session) system(mode gate.Mode, subagent bool) string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("%s", systemPrompt)
	line("Working directory: %s (%s). Today is %s.", s.cfg.Dir, runtime.GOOS, s.today.Format(time.DateOnly))
	line("%s", s.limits(mode))
	switch {
	case subagent:
		line("You are a subagent: do the one job, then answer with all that your caller needs, since it sees nothing else.")
	case mode == gate.Plan:
		line("This is plan mode: study the task, change nothing, and present a plan with ExitPlan.")
	}
	if !subagent && s.opts.Person == nil {
		line("No one can answer questions in this run: decide for yourself.")
	}
	if why := s.withheld(); why != "" {
		line("%s", why)
	}
	if len(s.library.Skills) > 0 {
		line("\nSkills, to load with Skill when one fits:")
		for _, skill := range s.library.Skills {
			line("- %s: %s", skill.Name, skill.Description)
		}
	}
	for _, doc := range s.library.Instructions {
		line("\nInstructions from %s:\n%s", doc.Path, doc.Text)
	}
	if !subagent && s.schema != nil {
		line("\nYour final answer must be one JSON value and nothing else, matching this schema:\n%s", s.opts.Schema)
	}
	return s.redactor.String(b.String())
}

func (s *Session) withheld() string {
	if s.opts.Withheld == nil {
		return ""
	}
	return s.opts.Withheld("")
}

// limits tells the model what its sandbox allows.
func (s *Session) limits(mode gate.Mode) string {
	p := s.sandbox.Policy()
	if mode == gate.Build && p.Mode() == policy.FullAccess {
		return "Sandbox: danger-full-access. Commands run unconfined, with the user's own authority."
	}
	temp := p.TempDir()
	if temp != "/tmp" {
		temp = "$TMPDIR"
	}
	readable := slices.Concat([]string{"the project", "system directories", "toolchains"}, s.cfg.AddDirs, s.cfg.Sandbox.ReadOnly)
	writable := slices.Concat(s.cfg.Directories, s.cfg.Sandbox.Writable)
	name := policy.WorkspaceWrite
	if mode == gate.Build {
		writable = append(writable, "the working directory", "package caches")
	} else {
		name, readable, writable = policy.ReadOnly, append(readable, writable...), nil
	}
	reach := string(p.Network().Mode)
	if p.Network().Mode == network.Allowlist {
		reach = "only " + strings.Join(append([]string{"loopback"}, p.Network().Hosts...), ", ")
	}
	return fmt.Sprintf("Sandbox: %s. You can read %s. You can write %s. The rest of the home directory and secrets "+
		"(.env, keys, tokens) are hidden; git hooks and belay's settings cannot be changed. Network: %s.",
		name, strings.Join(readable, ", "), strings.Join(append(writable, temp), ", "), reach)
}
