package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits of the SKILL.md convention, in characters.
const (
	maxSkillName        = 64
	maxSkillDescription = 1024
)

// A Skill is a folder with a SKILL.md. The model is always told its name and
// description, and reads the rest on demand.
type Skill struct {
	Name, Description, Dir string

	src source
}

// ParseSkill checks the text of the SKILL.md at path. Its error names the file
// and the fix.
func ParseSkill(path, text string) (Skill, error) {
	s, err := parseSkill(path, text, "")
	if err != nil {
		return Skill{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parseSkill(path, text, defaultName string) (Skill, error) {
	h, _, err := splitHeader(text)
	s := Skill{Name: cmp.Or(h.get("name"), defaultName), Description: h.get("description"), Dir: filepath.Dir(path)}
	switch {
	case err != nil:
	case len(h) == 0:
		err = errors.New("it must start with front matter between --- lines, with a name and a description")
	case s.Name == "":
		err = errors.New("its front matter needs a name")
	case len(s.Name) > maxSkillName || strings.Trim(s.Name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		err = fmt.Errorf("its name must be at most %d lower-case letters, digits and hyphens", maxSkillName)
	case s.Description == "":
		err = errors.New("its front matter needs a description that says when to use the skill")
	case utf8.RuneCountInString(s.Description) > maxSkillDescription:
		err = fmt.Errorf("its description is over %d characters; move the detail into the body", maxSkillDescription)
	}
	return s, err
}

func (l *loader) skills(src source) {
	dir := filepath.Join(src.dir, "skills")
	for _, entry := range l.list(dir) {
		if entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(dir, entry.Name(), "SKILL.md")
		if err := l.skill(src, path, entry.Name()); err != nil {
			l.skip(path, err)
		}
	}
}

func (l *loader) skill(src source, path, folder string) error {
	text, err := src.read(path)
	if err != nil {
		return err
	}
	// Other agents let the folder name the skill, so skills written for them do.
	s, err := parseSkill(path, text, folder)
	if err != nil {
		return err
	}
	if l.skillIndex(s.Name) >= 0 {
		return fmt.Errorf("there is a skill named %s already; rename it", s.Name)
	}
	s.src = src
	l.Skills = append(l.Skills, s)
	return nil
}

func (l *Library) skillIndex(name string) int {
	return slices.IndexFunc(l.Skills, func(s Skill) bool { return s.Name == name })
}

// SkillText reads a skill for the model, with a line that says where its other
// files are. "NAME/FILE.md" reads one of its other Markdown pages, which is the
// only way to those of the user's skills: the sandbox hides their directory.
func (l *Library) SkillText(name string) (string, error) {
	name, page, _ := strings.Cut(name, "/")
	i := l.skillIndex(name)
	if i < 0 {
		names := make([]string, len(l.Skills))
		for i, s := range l.Skills {
			names[i] = s.Name
		}
		return "", fmt.Errorf("there is no skill named %q; the skills are: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	s := l.Skills[i]
	if page != "" {
		if !filepath.IsLocal(page) || filepath.Ext(page) != ".md" {
			return "", fmt.Errorf("%q is not a Markdown page inside the skill %s", page, name)
		}
		return s.src.read(filepath.Join(s.Dir, page))
	}
	text, err := s.src.read(filepath.Join(s.Dir, "SKILL.md"))
	if err != nil {
		return "", err
	}
	_, body, err := splitHeader(text)
	if err != nil {
		return "", fmt.Errorf("skill %s: %w", name, err)
	}
	if s.src.project {
		return fmt.Sprintf("%s\n\n(This skill's files are in %s.)", body, s.Dir), nil
	}
	return fmt.Sprintf("%s\n\n(To read a page that this skill names, load the skill %s/FILE.md.)", body, name), nil
}
