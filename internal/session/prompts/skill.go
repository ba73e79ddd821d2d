package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/internal/text"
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
	// Manual is set if only a person may start it, as a command.
	Manual bool

	src     source
	command *Command // nil if a person cannot start it
}

// ParseSkill checks the text of the SKILL.md at path. Its error names the file
// and the fix.
func ParseSkill(path, content string) (Skill, error) {
	h, _, err := splitHeader(content)
	s := Skill{Name: h.get("name"), Description: h.get("description"), Dir: filepath.Dir(path)}
	if err = cmp.Or(err, s.check(h)); err != nil {
		return Skill{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s Skill) check(h header) (err error) {
	switch {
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
	return err
}

func (l *loader) skills(src source, dir string) {
	for _, entry := range l.list("skill", dir) {
		if !entry.Type().IsRegular() {
			path := filepath.Join(dir, entry.Name(), "SKILL.md")
			note, err := l.skill(src, path, entry.Name())
			l.record("skill", path, note, err)
		}
	}
}

func (l *loader) skill(src source, path, folder string) (note string, err error) {
	h, body, err := src.open(path)
	if err != nil {
		return "", err
	}
	s := Skill{
		Name: cmp.Or(h.get("name"), folder), Description: h.get("description"), Dir: filepath.Dir(path),
		Manual: h.is("disable-model-invocation", "true", "yes", "on", "1"), src: src,
	}
	if !src.foreign {
		err = s.check(h)
	} else {
		// Claude Code asks for no front matter, and takes a name with spaces as a mere title.
		s.Description = text.Shorten(strings.TrimSpace(cmp.Or(s.Description, firstLine(body))+" "+h.get("when_to_use")), maxSkillDescription*3/2)
		if !isName(s.Name) || len(s.Name) > maxSkillName {
			s.Name = strings.Join(strings.Fields(text.SafeLine(folder)), "-")
		}
		if s.Description == "" {
			err = errors.New("it is empty")
		}
	}
	switch {
	case err != nil:
		return "", err
	case slices.ContainsFunc(l.Skills, func(t Skill) bool { return t.Name == s.Name }):
		return "", taken(src, "a skill named "+s.Name)
	}
	c, err := l.newCommand(src, s.Name, path, h, body)
	if err == nil && !h.is("user-invocable", "false", "no", "off", "0") {
		c.skill, c.body = true, c.body+s.whereabouts()
		s.command = &c
	}
	l.Skills = append(l.Skills, s)
	return h.ignored("model", "allowed-tools", "hooks", "context"), nil
}

// skillCommands lets a person start each skill by its name, unless a command has that name.
func (l *loader) skillCommands() {
	for _, s := range l.Skills {
		if s.command != nil && l.commandIndex(s.Name) < 0 {
			l.Commands = append(l.Commands, *s.command)
		}
	}
}

func (s Skill) whereabouts() string { return "\n\n(This skill's files are in " + s.Dir + ".)" }

// Offered lists the skills that the model may load.
func (l *Library) Offered() []Skill {
	return slices.DeleteFunc(slices.Clone(l.Skills), func(s Skill) bool { return s.Manual })
}

// SkillText reads a skill for the model, with a line that says where its other
// files are. "NAME/FILE.md" reads one of its other Markdown pages.
func (l *Library) SkillText(name string) (string, error) {
	name, page, _ := strings.Cut(name, "/")
	offered := l.Offered()
	i := slices.IndexFunc(offered, func(s Skill) bool { return s.Name == name })
	if i < 0 && slices.ContainsFunc(l.Skills, func(s Skill) bool { return s.Name == name }) {
		return "", fmt.Errorf("only the user can start the skill %s, by typing /%[1]s", name)
	}
	if i < 0 {
		names := make([]string, len(offered))
		for i, s := range offered {
			names[i] = s.Name
		}
		return "", fmt.Errorf("there is no skill named %q; the skills are: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	s := offered[i]
	if page != "" {
		if !filepath.IsLocal(page) || filepath.Ext(page) != ".md" {
			return "", fmt.Errorf("%q is not a Markdown page inside the skill %s", page, name)
		}
		return s.src.read(filepath.Join(s.Dir, page))
	}
	_, body, err := s.src.open(filepath.Join(s.Dir, "SKILL.md"))
	if err != nil {
		return "", fmt.Errorf("skill %s: %w", name, err)
	}
	if s.src.foreign && len(splitShell(body)) > 1 {
		body += "\n\n(The commands marked with ! have not been run. Run them for the facts that belong in their place.)"
	}
	return l.withDirs(body, s.Dir) + s.whereabouts(), nil
}
