// Package shell lists the commands that a Bash command line would run, through
// lists, substitutions, wrappers and nested shells. It runs nothing and reads no
// file. It is good enough to deny, ask or spare a prompt, and is no boundary:
// a program can always run another.
package shell

import (
	"fmt"
	"path"
	"strings"
)

// The limits of one command line.
const (
	MaxBytes    = 1 << 20
	MaxCommands = 4096
	// MaxDepth bounds the nesting of statements, wrappers and shells together.
	MaxDepth = 100
	// maxWork bounds the bytes of all words and nested scripts, which variables
	// and braces can multiply.
	maxWork = 8 * MaxBytes
)

// ErrLimit is returned for a command line past one of the limits.
var ErrLimit = fmt.Errorf("the command is too large to check (the limits are %d bytes, %d commands and %d levels of nesting); "+
	"split it, or write it to a script file", MaxBytes, MaxCommands, MaxDepth)

// Hole stands in a word for text that is known only when the command runs.
const Hole = "\x00"

// A Script is what a command line would run.
type Script struct {
	Commands []Command
	// Opaque is set when Commands may be incomplete: the text has a syntax error,
	// or runs code that is put together at run time.
	Opaque bool
	// Dynamic is set when the line is more than lists and pipes of plain words.
	// Loops and expansions can set a variable, PATH too, with no command.
	Dynamic bool
}

// A Span is the range [Lo, Hi) of a Script's Commands.
type Span struct{ Lo, Hi int }

func (s Span) with(t Span) Span {
	switch {
	case s.Lo == s.Hi:
		return t
	case t.Lo == t.Hi:
		return s
	}
	return Span{min(s.Lo, t.Lo), max(s.Hi, t.Hi)}
}

// A Word is an argument with its quoting removed.
type Word struct {
	Text string
	// Glob is set if the word has an unquoted wildcard.
	Glob bool
	// from holds the commands whose output is part of the word.
	from Span
}

// Known reports whether the word has no Hole.
func (w Word) Known() bool { return !strings.Contains(w.Text, Hole) }

// A Command is one simple command. It has no Args if it only assigns or redirects.
type Command struct {
	Env  []Word // NAME=value
	Args []Word
	// Source is the command as it was written, if it was written on its own.
	Source string
	// Dir is where earlier cd commands lead: absolute, or relative to the start.
	// It may hold a Hole.
	Dir string
	// Reads and Writes are the files of its redirections.
	Reads, Writes []Word
	// Parent is the index of the wrapper or shell that runs it, or -1.
	Parent int
	// Transparent marks a wrapper that adds nothing to the commands that it runs.
	Transparent bool
	// Runs holds the commands whose output this one runs as code.
	Runs Span
	// File is the script that an interpreter is given, if any.
	File string
	// Module marks the command that "python -m" runs.
	Module bool
}

// Name returns the program without its directory. It is Hole if the program is
// chosen at run time, and empty if there is none.
func (c *Command) Name() string {
	if len(c.Args) == 0 {
		return ""
	}
	name := path.Base(c.Args[0].Text)
	if strings.Contains(name, Hole) || c.Args[0].Glob && name != "[" && strings.ContainsAny(name, "*?[(") {
		return Hole
	}
	return name
}

// Join returns the words with a space between each two.
func Join(words []Word) string {
	var b strings.Builder
	for i, w := range words {
		if i > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(w.Text)
	}
	return b.String()
}

// Parse lists the commands of src. vars gives the variables that are known, and
// HOME among them gives ~. The only error is ErrLimit.
func Parse(src string, vars map[string]string) (Script, error) {
	if len(src) > MaxBytes {
		return Script{}, ErrLimit
	}
	w := &walker{given: vars}
	w.script(src, scope{parent: -1})
	if w.over {
		return Script{}, ErrLimit
	}
	return w.Script, nil
}

// ParseArgv is Parse for a program that is started with no shell.
func ParseArgv(argv []string) (Script, error) {
	w := &walker{}
	c := Command{}
	for _, arg := range argv {
		c.Args = append(c.Args, Word{Text: arg})
	}
	w.command(c, scope{parent: -1})
	if w.over {
		return Script{}, ErrLimit
	}
	return w.Script, nil
}
