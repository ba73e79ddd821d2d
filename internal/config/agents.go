package config

import (
	"cmp"
	"path/filepath"
	"strings"
)

// A Found is one file of a person's set-up, and what belay made of it.
type Found struct {
	Path string `json:"path"`
	// Kind is "instructions", "command", "skill", "subagent" or "settings".
	Kind string `json:"kind"`
	Used bool   `json:"used"`
	// Note says what was used or left, and why.
	Note string `json:"note"`
}

// ClaudeDir is where Claude Code keeps the user's files, or "" with no home.
func (p *Paths) ClaudeDir() string { return p.agentDir(p.Getenv("CLAUDE_CONFIG_DIR"), ".claude") }

// CodexDir is the same for Codex.
func (p *Paths) CodexDir() string { return p.agentDir(p.Getenv("CODEX_HOME"), ".codex") }

func (p *Paths) agentDir(chosen, underHome string) string {
	if chosen = p.expandHome(chosen); filepath.IsAbs(chosen) {
		return filepath.Clean(chosen)
	}
	if p.Home == "" {
		return ""
	}
	return filepath.Join(p.Home, underHome)
}

// SkillDirs lists the directories that may hold the user's skills, belay's own first.
func (p *Paths) SkillDirs() (dirs []string) {
	for _, dir := range []string{p.ConfigDir, p.agentDir("", ".agents"), p.ClaudeDir(), p.CodexDir()} {
		if dir != "" {
			dirs = append(dirs, filepath.Join(dir, "skills"))
		}
	}
	return dirs
}

// Descent lists the directories from root down to dir, or dir alone if it is not below root.
func Descent(root, dir string) []string {
	rel, err := filepath.Rel(root, dir)
	if err != nil || rel == "." || !filepath.IsLocal(rel) {
		return []string{dir}
	}
	dirs := []string{root}
	for part := range strings.SplitSeq(rel, string(filepath.Separator)) {
		dirs = append(dirs, filepath.Join(dirs[len(dirs)-1], part))
	}
	return dirs
}

// ToolName turns the name by which Claude Code knows a tool, or an MCP server, into
// a name or pattern of belay's. Any other name comes back as it is.
func ToolName(name string) string {
	if server, ok := strings.CutPrefix(name, "mcp__"); ok && !strings.Contains(server, "__") && !strings.Contains(server, "*") {
		return name + "__*"
	}
	return cmp.Or(map[string]string{
		"multiedit": "Edit", "ls": "Glob", "agent": "Task", "todowrite": "Todo", "askuserquestion": "Ask", "exitplanmode": "ExitPlan",
		"bashoutput": "Job", "killshell": "Job", "killbash": "Job",
	}[strings.ToLower(name)], name)
}
