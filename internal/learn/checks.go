package learn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/learn/pack"
	"belay/internal/safefile"
	"belay/internal/sandbox"
	"belay/internal/session/prompts"
	"belay/internal/text"
)

const maxCheckedFile = 4 << 20

// errLater is the outcome of a check that starts a process, in a quick pass.
var errLater = errors.New("it is checked when the turn ends")

// A checker makes one pass over the open quests. Each check returns nil if it
// passes, and otherwise what is lacking.
type checker struct {
	course   *Course
	root     *Root
	project  string
	thorough bool

	found map[search]int
	// started holds the outcome of each check that started a process: none runs twice in a pass.
	started map[pack.Check]error
	cfg     *config.Config
	sandbox *sandbox.Sandbox
}

func (ch *checker) close() {
	if ch.sandbox != nil {
		_ = ch.sandbox.Close() // the outcomes stand
	}
}

// quest starts no process for a quest whose other checks do not pass.
func (ch *checker) quest(ctx context.Context, q *pack.Quest) (err error) {
	var costly []pack.Check
	for _, check := range q.Checks {
		switch c := check.(type) {
		case *pack.FileExists:
			err = ch.exists(c.Path)
		case *pack.Document:
			err = ch.document(c)
		case *pack.Skill:
			err = ch.skill(c)
		case *pack.Command, *pack.Git, *pack.Handshake:
			costly = append(costly, check)
		}
		if err != nil {
			return err
		}
	}
	if err := ch.events(q); err != nil {
		return err
	}
	if _, question := ch.course.question(q); question != nil {
		return errors.New("it waits for your answer")
	}
	for _, check := range costly {
		if err := ch.start(ctx, check); err != nil {
			return err
		}
	}
	return nil
}

func (ch *checker) expand(text string) string { return ch.root.expand(text, ch.project) }

func (r *Root) expand(text, project string) string {
	return strings.NewReplacer("{sandbox}", project, "{agent_dir}", r.path(agentDir)).Replace(text)
}

// locate turns a check's path into one that is free of links and lies under
// the course's root, or the project.
func (ch *checker) locate(written string) (path string, err error) {
	if written == "~" || strings.HasPrefix(written, "~/") {
		written = ch.root.path(homeDir) + written[1:]
	}
	if written = ch.expand(written); !filepath.IsAbs(written) {
		written = filepath.Join(ch.project, written)
	}
	if path, err = resolve(written); err != nil {
		return "", err
	}
	if safefile.WithinAny(path, []string{ch.root.Dir, ch.project}) {
		return path, nil
	}
	return "", fmt.Errorf("%s leads outside the course's root", written)
}

// visit calls do for the located path. It follows no link, so one that is
// swapped in after locate cannot lead out either.
func (ch *checker) visit(written string, do func(dir safefile.Dir, name string) error) error {
	path, err := ch.locate(written)
	if err != nil {
		return err
	}
	if err = safefile.InParent(path, do); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist yet", path)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (ch *checker) exists(written string) error {
	return ch.visit(written, func(dir safefile.Dir, name string) error {
		_, err := dir.Lstat(name)
		return err
	})
}

func (ch *checker) read(written string) (content string, err error) {
	err = ch.visit(written, func(dir safefile.Dir, name string) error {
		f, err := dir.OpenFile(name, "it")
		if err != nil {
			return err
		}
		defer f.Close()
		data, err := f.ReadAll(maxCheckedFile)
		content = text.Lenient(data)
		return err
	})
	return content, err
}

func (ch *checker) skill(c *pack.Skill) error {
	written := c.Path
	if !strings.HasSuffix(written, ".md") {
		written += "/SKILL.md"
	}
	text, err := ch.read(written)
	if err != nil {
		return err
	}
	path, err := ch.locate(written)
	if err != nil {
		return err
	}
	if _, err := prompts.ParseSkill(path, text); err != nil {
		return err
	}
	homes := []string{ch.root.path(agentDir + "/skills"), filepath.Join(ch.project, ".belay/skills")}
	if c.Discovery && (filepath.Base(path) != "SKILL.md" || !slices.Contains(homes, filepath.Dir(filepath.Dir(path)))) {
		return fmt.Errorf("belay would not find %s: a skill is %s/NAME/SKILL.md", path, homes[0])
	}
	return nil
}
