// Package prompts loads the text that people write for the model: standing
// instructions, custom commands, skills and subagents, whether they wrote it for belay,
// Claude Code or Codex. A broken file is reported and skipped; it never stops a session.
package prompts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"belay/internal/config"
	"belay/internal/text"
)

const (
	maxFile    = 256 << 10 // bytes in one file
	maxEntries = 1000      // entries in one directory, and things of one kind in all
	maxNesting = 3         // how many folders deep a command, a rule or a subagent may lie
)

// A Library is what one session has been given.
type Library struct {
	// Instructions run from the most general to the most specific.
	Instructions []Doc
	// Commands, Skills and Agents are sorted by name. The user's own come before a
	// project's of the same name, so that a repository cannot replace them.
	Commands []Command
	Skills   []Skill
	Agents   []Agent
	// Found lists every file that was looked at, used or not.
	Found []config.Found

	paths   config.Paths
	project source
	scoped  []scopedDoc
}

// A source says whose a file is, and how to read it.
type source struct {
	project bool
	// foreign is set for another agent's directory, whose files follow that agent's conventions.
	foreign bool
	// dir is the directory of the user's that the file lies in.
	dir  string
	read func(path string) (string, error)
}

// Load reads the user's files directly and the project's through read, which
// must be confined: a repository's links may point anywhere. notify may be nil.
func Load(cfg *config.Config, read func(path string, limit int64) ([]byte, error), notify func(string)) *Library {
	l := &loader{Library: &Library{paths: cfg.Paths}, notify: notify}
	l.project = source{project: true, read: func(path string) (string, error) {
		data, err := read(path, maxFile)
		if err != nil {
			return "", err
		}
		return text.Decode(data)
	}}
	dirs := config.Descent(cfg.Root, cfg.Dir)
	l.loadUser()
	for _, dir := range dirs {
		l.instructionsIn(dir)
		l.rules(l.project, filepath.Join(dir, ".claude", "rules"), dir)
	}
	for _, dir := range slices.Backward(dirs) {
		for _, name := range []string{".belay", ".agents", ".claude", ".codex"} {
			src, at := l.project, filepath.Join(dir, name)
			if _, err := os.Lstat(at); err != nil {
				continue
			}
			src.foreign = name != ".belay"
			l.skills(src, filepath.Join(at, "skills"))
			if name == ".belay" || name == ".claude" {
				l.commands(src, filepath.Join(at, "commands"), "")
				l.agents(src, filepath.Join(at, "agents"))
			}
		}
	}
	l.skillCommands()
	slices.SortFunc(l.Commands, func(a, b Command) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(l.Skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(l.Agents, func(a, b Agent) int { return strings.Compare(a.Name, b.Name) })
	return l.Library
}

type loader struct {
	*Library
	notify func(string)
	// size counts the bytes of the instructions so far.
	size int
}

func (l *loader) loadUser() {
	in := func(dir string) source {
		return source{dir: dir, foreign: dir != l.paths.ConfigDir, read: func(path string) (string, error) { return text.Read(path, maxFile) }}
	}
	own, claude, codex := l.paths.ConfigDir, l.paths.ClaudeDir(), l.paths.CodexDir()
	if codex != "" {
		l.firstOf(in(codex), codex, "AGENTS.override.md", "AGENTS.md")
		l.commands(in(codex), filepath.Join(codex, "prompts"), "prompts:")
	}
	if claude != "" {
		l.firstOf(in(claude), claude, "CLAUDE.md")
		l.rules(in(claude), filepath.Join(claude, "rules"), l.paths.Root)
	}
	if own != "" {
		l.firstOf(in(own), own, "AGENTS.md")
	}
	for _, dir := range l.paths.SkillDirs() {
		l.skills(in(filepath.Dir(dir)), dir)
	}
	for _, dir := range []string{own, claude} {
		if dir != "" {
			l.commands(in(dir), filepath.Join(dir, "commands"), "")
			l.agents(in(dir), filepath.Join(dir, "agents"))
		}
	}
}

func (l *loader) warn(format string, args ...any) {
	if l.notify != nil {
		l.notify(fmt.Sprintf(format, args...))
	}
}

// An unused error says why a sound file is not used. It is worth no warning.
type unused string

func (u unused) Error() string { return string(u) }

// taken is the error for a name that is in use. Other agents' directories often hold copies of each other.
func taken(src source, what string) error {
	if src.foreign {
		return unused("there is " + what + " already")
	}
	return errors.New("there is " + what + " already; rename it")
}

// record notes what became of a file, and warns of one that is there and cannot be used.
func (l *loader) record(kind, path, note string, err error) {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return
	}
	switch _, quiet := errors.AsType[unused](err); {
	case err == nil:
	case quiet:
		note = err.Error()
	case strings.Contains(err.Error(), path):
		note = err.Error()
		l.warn("skipped: %v", err)
	default:
		note = err.Error()
		l.warn("skipped: %s: %v", path, err)
	}
	l.Found = append(l.Found, config.Found{Path: path, Kind: kind, Used: err == nil, Note: note})
}

// list gives dir's entries but the hidden ones. Names alone come from here:
// nothing is offered unless its source can also read it.
func (l *loader) list(kind, dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.record(kind, dir, "", err)
		return nil
	}
	if len(entries) > maxEntries {
		l.warn("%s has more than %d entries; the rest are skipped", dir, maxEntries)
		entries = entries[:maxEntries]
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
}

// walk calls visit for each Markdown file below dir, with its folders and name joined by colons.
func (l *loader) walk(kind, dir string, visit func(path, name string)) {
	budget := maxEntries // of files, and of folders, which links can multiply
	var descend func(dir, prefix string)
	descend = func(dir, prefix string) {
		for _, entry := range l.list(kind, dir) {
			path := filepath.Join(dir, entry.Name())
			name, isMarkdown := strings.CutSuffix(entry.Name(), ".md")
			folder := entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && isDir(path)
			if !folder && !isMarkdown {
				continue
			}
			switch budget--; {
			case budget == -1:
				l.warn("there are more than %d %ss; the rest of %s is skipped", maxEntries, strings.TrimSuffix(kind, "s"), dir)
				return
			case budget < 0:
				return
			case !folder:
				visit(path, prefix+name)
			case strings.Count(prefix, ":") < maxNesting:
				descend(path, prefix+entry.Name()+":")
			default:
				l.record(kind, path, "", fmt.Errorf("%ss may lie at most %d folders deep; move it up", strings.TrimSuffix(kind, "s"), maxNesting))
			}
		}
	}
	descend(dir, "")
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// open reads a file that may start with front matter.
func (src source) open(path string) (h header, body string, err error) {
	content, err := src.read(path)
	if err != nil {
		return nil, "", err
	}
	return splitHeader(content)
}
