package shell

import (
	"slices"
	"strings"
)

// A language says how an interpreter is given its program.
type language struct {
	valued string // its options that take a value
	inline string // options that give the program itself
	shell  bool   // the program can be parsed here
}

func languageOf(name string) (language, bool) {
	switch strings.TrimRight(name, "0123456789.") {
	case "sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish", "csh", "tcsh", "rbash":
		return language{valued: "-o -O --rcfile --init-file", shell: true}, true
	case "python", "pypy":
		return language{valued: "-c -m -W -X", inline: "-c"}, true
	case "node", "nodejs", "tsx", "ts-node":
		return language{valued: "-e --eval -p --print -r --require --import --loader --env-file", inline: "-e --eval -p --print"}, true
	case "ruby", "perl", "lua", "Rscript":
		return language{valued: "-e -E -I -r -M", inline: "-e -E"}, true
	case "php":
		return language{valued: "-r -d -c", inline: "-r"}, true
	}
	return language{}, false
}

func isStdin(file Word) bool {
	return slices.Contains([]string{"-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"}, file.Text)
}

// interpreter finds where c takes its program from, if c is an interpreter.
func (w *walker) interpreter(c *Command, sc scope) {
	lang, ok := languageOf(c.Name())
	if source := c.Args[0].Text; source == "source" || source == "." {
		lang, ok = language{shell: true}, true
	}
	if !ok {
		return
	}
	args := slices.Clone(c.Args[1:])
	for i := 0; lang.shell && i < len(args); i++ {
		if flag, ok := strings.CutPrefix(args[i].Text, "+"); ok && flag != "" {
			args[i].Text = "-" + flag // a shell's +o is shaped like its -o
		}
	}
	options, rest := LeadingOptions(args, lang.valued)
	has := func(names ...string) bool { _, ok := Find(options, names...); return ok }
	if code, ok := Find(options, strings.Fields(lang.inline)...); ok {
		w.runsOutput(code, sc)
		return
	}
	switch {
	case has("--version", "--help"), lang.shell && has("-n"):
	case has("-m") && strings.HasPrefix(c.Name(), "py"):
		// The module is a program of its own: python -m twine upload.
		i := slices.IndexFunc(args, func(arg Word) bool { return strings.HasPrefix(arg.Text, "-") && strings.HasSuffix(arg.Text, "m") })
		if i >= 0 && i+1 < len(args) {
			w.command(Command{Args: args[i+1:], Module: true}, sc)
		}
	case lang.shell && has("-c"):
		if len(rest) > 0 {
			w.Commands[sc.parent].Transparent = !has("--rcfile", "--init-file")
			w.runApart(rest[0], sc)
		}
	case len(rest) == 0 || isStdin(rest[0]) || lang.shell && has("-s"):
		if sc.stdin != nil {
			w.program(lang, *sc.stdin, sc)
		} else if len(c.Reads) > 0 {
			w.Commands[sc.parent].File = c.Reads[0].Text
		}
	case rest[0].Text == Hole && rest[0].from.Lo < rest[0].from.Hi:
		w.program(lang, rest[0], sc) // bash <(…)
	default:
		w.Commands[sc.parent].File = rest[0].Text
	}
}

func (w *walker) program(lang language, code Word, sc scope) {
	if sc.stdin = nil; lang.shell {
		w.runApart(code, sc)
	} else {
		w.runsOutput(code, sc)
	}
}
