package prompts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"belay/internal/config"
	"belay/internal/gate/shell"
	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
)

const (
	maxImportDepth  = 5
	maxInstructions = 4 * maxFile // bytes in all
)

// A Doc is one file of instructions.
type Doc struct{ Path, Text string }

// A scopedDoc applies to the files below dir that match one of globs.
type scopedDoc struct {
	Doc
	src   source
	dir   string
	globs []string
}

// instructionsIn takes a project directory's instructions. A CLAUDE.md beside an AGENTS.md
// mostly says the same, so it counts only if it builds on that file.
func (l *loader) instructionsIn(dir string) {
	agents := l.firstOf(l.project, dir, "AGENTS.override.md", "AGENTS.md")
	for _, name := range []string{"CLAUDE.md", ".claude/CLAUDE.md"} {
		path := filepath.Join(dir, name)
		content, err := l.readDoc(l.project, path)
		builds := func(m string) bool { return l.locate(path, m) == agents }
		if err == nil && agents != "" && !l.has(Doc{path, content}) && !slices.ContainsFunc(Mentions(content), builds) {
			err = unused("AGENTS.md is read in its place; add the line @AGENTS.md to it to have both")
		}
		l.add(l.project, Doc{path, content}, err, 0)
	}
	l.firstOf(l.project, dir, "CLAUDE.local.md")
}

// firstOf takes the first of names that dir holds, and returns its path.
func (l *loader) firstOf(src source, dir string, names ...string) string {
	for _, name := range names {
		path := filepath.Join(dir, name)
		content, err := l.readDoc(src, path)
		if l.add(src, Doc{path, content}, err, 0); err == nil {
			return path
		}
	}
	return ""
}

func (l *loader) readDoc(src source, path string) (string, error) {
	if _, err := os.Lstat(path); err != nil {
		return "", err
	}
	content, err := src.read(path)
	if content = strings.TrimSpace(content); err == nil && content == "" {
		err = unused("it is empty")
	}
	return content, err
}

func (l *loader) has(doc Doc) bool {
	return slices.ContainsFunc(l.Instructions, func(d Doc) bool {
		// The same words can import different files from another directory.
		return d.Text == doc.Text && (filepath.Dir(d.Path) == filepath.Dir(doc.Path) || !strings.Contains(doc.Text, "@"))
	})
}

// add takes a file that was read with the outcome err, and the files that it imports.
func (l *loader) add(src source, doc Doc, err error, depth int) {
	switch {
	case slices.ContainsFunc(l.Found, func(f config.Found) bool { return f.Used && f.Path == doc.Path }):
		return
	case err != nil:
	case l.has(doc):
		err = unused("it repeats another file")
	case depth > maxImportDepth:
		err = fmt.Errorf("imports go at most %d deep; import it from a file further up", maxImportDepth)
	case l.size+len(doc.Text) > maxInstructions || len(l.Instructions) == maxEntries:
		err = fmt.Errorf("the instructions are over %d KiB or %d files in all; shorten them", maxInstructions>>10, maxEntries)
	}
	if l.record("instructions", doc.Path, "", err); err != nil {
		return
	}
	l.size += len(doc.Text)
	l.Instructions = append(l.Instructions, doc)
	for _, mention := range Mentions(doc.Text) {
		if path := l.locate(doc.Path, mention); path != "" {
			importer := l.importer(src, path)
			content, err := l.readDoc(importer, path)
			l.add(importer, Doc{path, content}, err, depth+1)
		}
	}
}

// locate returns the file that a mention in the file from names, or "". Most words
// that start with @ are people and packages.
func (l *loader) locate(from, mention string) string {
	for _, name := range Spellings(mention) {
		if rest, ok := strings.CutPrefix(name, "~/"); ok && l.paths.Home != "" {
			name = filepath.Join(l.paths.Home, rest)
		} else if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(from), name)
		}
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			return filepath.Clean(name)
		}
	}
	return ""
}

// importer says how to read an import: as the model could, but that a file of the user's
// may import the Markdown pages of its own directory.
func (l *loader) importer(src source, path string) source {
	target, err := filepath.EvalSymlinks(path)
	if src.project || err != nil || !safefile.Within(path, src.dir) || filepath.Ext(path) != ".md" || filepath.Ext(target) != ".md" {
		return l.project
	}
	_, err = l.project.read(path)
	if denial, ok := errors.AsType[*policy.Denial](err); ok && denial.Kind == policy.KindSecret {
		return l.project
	}
	return src
}

// rules takes a directory of instructions. A file with "paths" waits for a file below base that matches.
func (l *loader) rules(src source, dir, base string) {
	l.walk("instructions", dir, func(path, _ string) {
		h, body, err := src.open(path)
		globs := h.list("paths", ",")
		for _, glob := range globs {
			if err == nil {
				err = shell.BoundGlob(glob)
			}
		}
		switch {
		case err == nil && body == "":
			l.record("instructions", path, "", unused("it is empty"))
		case err != nil || len(globs) == 0:
			l.add(src, Doc{path, body}, err, 0)
		default:
			l.scoped = append(l.scoped, scopedDoc{Doc{path, body}, src, base, globs})
			l.record("instructions", path, "for "+strings.Join(globs, ", "), nil)
		}
	})
}

// Beside returns the further instructions for work on the files or directories at paths. A
// directory that git ignores holds other people's code, and gives none. It reads the files anew.
func (l *Library) Beside(paths []string, notify func(string)) []Doc {
	more := &loader{Library: &Library{paths: l.paths, project: l.project, Instructions: slices.Clip(l.Instructions)}, notify: notify}
	ignores := map[string]*git.Ignore{} // by each directory that has been visited
	for _, path := range paths {
		if !safefile.Within(path, l.paths.Root) {
			continue
		}
		for _, s := range l.scoped {
			rel, below := strings.CutPrefix(path, s.dir+"/")
			matches := func(glob string) bool {
				ok, _ := doublestar.Match(strings.TrimPrefix(glob, "./"), rel) // a broken glob matches nothing
				return ok || !strings.Contains(glob, "/") && doublestar.MatchUnvalidated(glob, filepath.Base(rel))
			}
			if below && slices.ContainsFunc(s.globs, matches) {
				more.add(s.src, s.Doc, nil, 0)
			}
		}
		if !isDir(path) {
			path = filepath.Dir(path)
		}
		var above *git.Ignore
		for _, dir := range config.Descent(l.paths.Root, path) {
			given := safefile.Within(l.paths.Dir, dir)
			if !given && (filepath.Base(dir) == ".git" || above.Ignores(dir, true)) {
				break
			}
			if _, visited := ignores[dir]; !visited {
				patterns, _ := l.project.read(filepath.Join(dir, ".gitignore")) // most directories have none
				ignores[dir] = above.With(dir, patterns)
				if !given {
					more.instructionsIn(dir)
				}
			}
			above = ignores[dir]
		}
	}
	return more.Instructions[len(l.Instructions):]
}
