// Package prompts loads the text that people write for the model: standing
// instructions, custom commands and skills. A broken file is reported and
// skipped; it never stops a session.
package prompts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/text"
)

const (
	maxFile    = 256 << 10 // bytes in one file
	maxEntries = 1000      // entries in one directory, and commands in all
)

// A Library is what one session has been given.
type Library struct {
	// Instructions run from the most general to the most specific.
	Instructions []Doc
	// Commands and Skills are sorted by name. The user's own come before a
	// project's of the same name, so that a repository cannot replace them.
	Commands []Command
	Skills   []Skill
}

// A Doc is one file of instructions.
type Doc struct{ Path, Text string }

// A source is a directory that may hold commands/ and skills/.
type source struct {
	dir     string
	project bool
	read    func(path string) (string, error)
}

// Load reads the user's files directly and the project's through read, which
// must be confined: a repository's links may point anywhere. notify may be nil.
func Load(cfg *config.Config, read func(path string, limit int64) ([]byte, error), notify func(string)) *Library {
	l := loader{notify: notify}
	user := source{dir: cfg.ConfigDir, read: func(path string) (string, error) { return text.Read(path, maxFile) }}
	confined := func(path string) (string, error) {
		data, err := read(path, maxFile)
		if err != nil {
			return "", err
		}
		return text.Decode(data)
	}

	if user.dir != "" {
		l.instructions(user.read, user.dir, "AGENTS.md")
		l.commands(user, filepath.Join(user.dir, "commands"), "")
		l.skills(user)
	}
	dirs := descent(cfg.Root, cfg.Dir)
	for _, dir := range dirs {
		l.instructions(confined, dir, "AGENTS.md", "CLAUDE.md")
	}
	for _, dir := range slices.Backward(dirs) {
		project := source{dir: filepath.Join(dir, ".belay"), project: true, read: confined}
		l.commands(project, filepath.Join(project.dir, "commands"), "")
		l.skills(project)
	}
	slices.SortFunc(l.Commands, func(a, b Command) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(l.Skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return &l.Library
}

type loader struct {
	Library
	notify func(string)
}

func (l *loader) warn(format string, args ...any) {
	if l.notify != nil {
		l.notify(fmt.Sprintf(format, args...))
	}
}

// skip reports a file that is there and cannot be used.
func (l *loader) skip(path string, err error) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case strings.Contains(err.Error(), path):
		l.warn("skipped: %v", err)
	default:
		l.warn("skipped: %s: %v", path, err)
	}
}

// instructions takes the first of names that dir holds.
func (l *loader) instructions(read func(string) (string, error), dir string, names ...string) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		text, err := read(path)
		if err != nil {
			l.skip(path, err)
			continue
		}
		if text = strings.TrimSpace(text); text != "" {
			l.Instructions = append(l.Instructions, Doc{Path: path, Text: text})
			return
		}
	}
}

// list gives dir's entries but the hidden ones. Names alone come from here:
// nothing is offered unless its source can also read it.
func (l *loader) list(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.skip(dir, err)
		return nil
	}
	if len(entries) > maxEntries {
		l.warn("%s has more than %d entries; the rest are skipped", dir, maxEntries)
		entries = entries[:maxEntries]
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
}

// descent lists the directories from root down to dir.
func descent(root, dir string) []string {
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
