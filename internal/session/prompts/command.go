package prompts

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxNesting is how many folders deep a command may lie.
	maxNesting = 3
	// maxUses bounds how often a prompt repeats its arguments.
	maxUses = 256
)

// A Command is a prompt stored in commands/NAME.md. One in a folder is named
// FOLDER:NAME.
type Command struct {
	Name, Description string
	// Hint shows the arguments that the command expects.
	Hint string
	// Model and Mode ("build" or "plan") apply to the command's turn. They are
	// always empty for a project's command.
	Model, Mode string
	Project     bool

	body string
}

func (l *loader) commands(src source, dir, prefix string) {
	for _, entry := range l.list(dir) {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			if strings.Count(prefix, ":") < maxNesting {
				l.commands(src, path, prefix+entry.Name()+":")
			} else {
				l.warn("skipped: %s: commands may lie at most %d folders deep; move it up", path, maxNesting)
			}
			continue
		}
		name, isMarkdown := strings.CutSuffix(entry.Name(), ".md")
		if !isMarkdown {
			continue
		}
		if len(l.Commands) == maxEntries {
			l.warn("there are more than %d commands; the rest of %s is skipped", maxEntries, dir)
			return
		}
		if err := l.command(src, path, prefix+name); err != nil {
			l.skip(path, err)
		}
	}
}

func (l *loader) command(src source, path, name string) error {
	if strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
		return errors.New("a command's name cannot hold spaces or control characters; rename the file")
	}
	if _, taken := l.Command(name); taken {
		return fmt.Errorf("there is a /%s already; rename the file", name)
	}
	text, err := src.read(path)
	if err != nil {
		return err
	}
	h, body, err := splitHeader(text)
	if err != nil {
		return err
	}
	if body == "" {
		return errors.New("it holds no prompt")
	}
	if uses(body) > maxUses {
		return fmt.Errorf("it names its arguments more than %d times; name them once, and refer to that", maxUses)
	}
	c := Command{Name: name, Description: h.get("description"), Hint: h.get("argument-hint"), Project: src.project, body: body}
	if c.Description == "" {
		first, _, _ := strings.Cut(body, "\n")
		c.Description = strings.TrimLeft(first, "# ")
	}
	switch model, mode := h.get("model"), h.get("mode"); {
	case src.project && model+mode != "":
		l.warn("%s: model and mode are ignored in a project's command", path)
	case mode != "" && mode != "build" && mode != "plan":
		return fmt.Errorf("mode is %q; use build or plan", mode)
	default:
		c.Model, c.Mode = model, mode
	}
	l.Commands = append(l.Commands, c)
	return nil
}

// Command finds a command by its name, which has no slash.
func (l *Library) Command(name string) (Command, bool) {
	if i := slices.IndexFunc(l.Commands, func(c Command) bool { return c.Name == name }); i >= 0 {
		return l.Commands[i], true
	}
	return Command{}, false
}

// SplitCommand takes "/name arguments" apart. It reports false for any other
// input, such as a sentence that starts with a path.
func SplitCommand(input string) (name, args string, ok bool) {
	name, ok = strings.CutPrefix(strings.TrimSpace(input), "/")
	if i := strings.IndexFunc(name, unicode.IsSpace); i >= 0 {
		name, args = name[:i], strings.TrimSpace(name[i:])
	}
	if !ok || name == "" || strings.Contains(name, "/") {
		return "", "", false
	}
	return name, args, true
}

// Expand turns "/name arguments" into the command's prompt. $ARGUMENTS stands
// for the arguments as typed and $1 to $9 for each of them; a prompt with
// neither gets them at its end. Any other input comes back as it is, with false.
func (l *Library) Expand(input string) (text string, c Command, ok bool) {
	name, args, _ := SplitCommand(input)
	if c, ok = l.Command(name); !ok {
		return input, c, false
	}
	return substitute(c.body, args), c, true
}

// substitute makes one pass, so that a dollar sign in an argument stays as typed.
func substitute(body, args string) string {
	var b strings.Builder
	words := splitWords(args)
	used := false
	for {
		before, after, found := strings.Cut(body, "$")
		b.WriteString(before)
		if !found {
			break
		}
		body = after
		if rest, all := strings.CutPrefix(body, "ARGUMENTS"); all {
			b.WriteString(args)
			body, used = rest, true
		} else if digits := len(body) - len(strings.TrimLeft(body, "0123456789")); digits == 1 && body[0] != '0' {
			if i := int(body[0] - '1'); i < len(words) {
				b.WriteString(words[i])
			}
			body, used = body[1:], true
		} else {
			b.WriteByte('$')
		}
	}
	if !used && args != "" {
		b.WriteString("\n\n" + args)
	}
	return b.String()
}

// uses counts at least the places where substitute puts an argument.
func uses(body string) (n int) {
	for name := range strings.FieldsSeq("ARGUMENTS 1 2 3 4 5 6 7 8 9") {
		n += strings.Count(body, "$"+name)
	}
	return n
}

// splitWords gives the first nine words of s. A quote groups words only where
// it starts one and is closed, so that an apostrophe needs no escaping.
func splitWords(s string) []string {
	var words []string
	for s = strings.TrimSpace(s); s != "" && len(words) < 9; s = strings.TrimSpace(s) {
		if s[0] == '"' || s[0] == '\'' {
			if word, rest, closed := strings.Cut(s[1:], s[:1]); closed {
				words, s = append(words, word), rest
				continue
			}
		}
		end := strings.IndexFunc(s, unicode.IsSpace)
		if end < 0 {
			end = len(s)
		}
		words, s = append(words, s[:end]), s[end:]
	}
	return words
}
