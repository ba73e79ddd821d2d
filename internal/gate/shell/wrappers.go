package shell

import (
	"slices"
	"strings"
)

// A wrapper is a program that runs the command in its arguments.
type wrapper struct {
	sub    string // the subcommand that does so, if it has subcommands
	valued string // its options that take a value
	skip   int    // operands before the command
	script string // options whose value is shell text
	joins  bool   // the command's words are joined and given to a shell
	quiet  string // options with which it runs nothing
	plain  bool   // it adds nothing to what the command does
}

func wrapperOf(name string) (wrapper, bool) {
	switch name {
	case "env":
		return wrapper{valued: "-u --unset -C --chdir -S --split-string -a --argv0", script: "-S --split-string", plain: true}, true
	case "command":
		return wrapper{quiet: "-v -V", plain: true}, true
	case "builtin", "nohup", "setsid", "busybox", "unbuffer", "chronic":
		return wrapper{plain: true}, true
	case "exec":
		return wrapper{valued: "-a", plain: true}, true
	case "nice", "ionice":
		return wrapper{valued: "-n --adjustment -c --class --classdata", plain: true}, true
	case "timeout", "gtimeout":
		return wrapper{valued: "-s --signal -k --kill-after", skip: 1, plain: true}, true
	case "stdbuf":
		return wrapper{valued: "-i -o -e --input --output --error", plain: true}, true
	case "taskset", "chrt":
		return wrapper{skip: 1, plain: true}, true
	case "time":
		return wrapper{valued: "-f --format -o --output"}, true
	case "xargs":
		return wrapper{valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars"}, true
	case "sudo", "doas", "pkexec", "run0":
		return wrapper{valued: "-u --user -g --group -C -D --chdir -h --host -p --prompt -R -r -t -T -U"}, true
	case "su", "runuser", "sg", "script", "flock":
		return wrapper{valued: "-c --command -s --shell -u -g -w --timeout -E", script: "-c --command", skip: 1}, true
	case "chroot":
		return wrapper{skip: 1}, true
	case "strace", "ltrace":
		return wrapper{valued: "-e -o -p -s -u -E -P"}, true
	case "unshare", "fakeroot", "caffeinate", "xvfb-run", "valgrind", "uvx", "bunx", "pnpx":
		return wrapper{valued: "--from --with --python"}, true
	case "npx":
		return wrapper{valued: "-p --package -c --call", script: "-c --call"}, true
	case "watch", "parallel":
		return wrapper{valued: "-n --interval -j --jobs", joins: true}, true
	case "ssh":
		return wrapper{valued: "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -R -S -W -w", skip: 1, joins: true}, true
	case "uv", "poetry", "pipenv", "pdm", "hatch", "pipx", "conda", "micromamba":
		return wrapper{sub: "run", valued: "--with --python -p --project --directory --group --extra --env-file --spec -n --name"}, true
	case "bundle", "npm", "pnpm", "yarn":
		return wrapper{sub: "exec", valued: "--package -c --call -w --workspace --filter", script: "-c --call"}, true
	}
	return wrapper{}, false
}

// GitValued lists git's own options that take a value, before its subcommand.
const GitValued = "-C -c --git-dir --work-tree --namespace --config-env --attr-source"

// unwrap records what c, the command at sc.parent, runs in its turn.
func (w *walker) unwrap(c *Command, sc scope) {
	args := c.Args[1:]
	switch name := c.Name(); name {
	case Hole:
		// It may be empty, or a wrapper: $SUDO make install.
		w.Opaque, w.Commands[sc.parent].Runs = true, c.Args[0].from
		if i := slices.IndexFunc(args, Word.Known); i >= 0 {
			w.command(Command{Args: args[i:]}, sc)
		}
	case "eval":
		_, words := LeadingOptions(args, "")
		w.Commands[sc.parent].Transparent = len(words) > 0
		w.run(joined(words), sc)
	case "trap":
		if _, words := LeadingOptions(args, ""); len(words) > 1 {
			w.runApart(words[0], sc)
		}
	case "alias":
		for _, arg := range args {
			_, arg.Text, _ = strings.Cut(arg.Text, "=")
			w.runApart(arg, sc)
		}
	case "find":
		w.find(args, sc)
	case "git":
		w.git(args, sc)
	default:
		if spec, ok := wrapperOf(name); ok {
			w.wrapped(name, spec, args, sc)
		} else {
			w.interpreter(c, sc)
		}
	}
}

func joined(words []Word) Word {
	all := Word{Text: Join(words)}
	for _, word := range words {
		all.from = all.from.with(word.from)
	}
	return all
}

// run walks text that the command at sc.parent runs as a script.
func (w *walker) run(text Word, sc scope) {
	w.runsOutput(text, sc)
	w.script(text.Text, sc)
}

// runApart is run for a script whose cd does not last.
func (w *walker) runApart(text Word, sc scope) {
	dir := w.dir
	w.run(text, sc)
	w.dir = dir
}

// runsOutput notes that code is wholly the output of other commands. Output that
// only fills in an argument is not counted.
func (w *walker) runsOutput(code Word, sc scope) {
	if strings.HasPrefix(strings.TrimSpace(code.Text), Hole) {
		w.Commands[sc.parent].Runs = w.Commands[sc.parent].Runs.with(code.from)
	}
}

func (w *walker) wrapped(name string, spec wrapper, args []Word, sc scope) {
	options, rest := LeadingOptions(args, spec.valued)
	if spec.sub != "" {
		if len(rest) == 0 || rest[0].Text != spec.sub && rest[0].Text != "dlx" {
			return
		}
		options, rest = LeadingOptions(rest[1:], spec.valued)
	}
	if spec.skip > 0 {
		var more []Option
		more, rest = LeadingOptions(rest[min(spec.skip, len(rest)):], spec.valued)
		options = append(options, more...)
	}
	if _, quiet := Find(options, strings.Fields(spec.quiet)...); quiet {
		return
	}
	if text, ok := Find(options, strings.Fields(spec.script)...); ok {
		w.runApart(joined(append([]Word{text}, rest...)), sc)
		return
	}
	var inner Command
	for len(rest) > 0 && (name == "env" || name == "sudo") && (strings.Contains(rest[0].Text, "=") || rest[0].Text == "-") {
		inner.Env, rest = append(inner.Env, rest[0]), rest[1:]
	}
	if len(rest) == 0 {
		if _, shell := Find(options, "-s", "-i"); (shell && name == "sudo" || name == "su") && sc.stdin != nil {
			w.runApart(*sc.stdin, scope{parent: sc.parent})
		}
		return
	}
	if spec.joins {
		w.runApart(joined(rest), sc)
		return
	}
	if inner.Args = rest; name == "xargs" {
		inner.Args, sc.stdin = withInput(options, rest, sc.stdin), nil
	}
	if dir, ok := Find(options, "-C", "--chdir"); ok && name == "env" {
		defer func(old string) { w.dir = old }(w.dir)
		w.moveTo(dir.Text)
	}
	w.Commands[sc.parent].Transparent = spec.plain
	w.command(inner, sc)
}

// withInput gives the arguments that xargs makes of its input.
func withInput(options []Option, args []Word, stdin *Word) []Word {
	input := Word{Text: Hole}
	if stdin != nil {
		input.from = stdin.from
	}
	if mark, ok := Find(options, "-I", "-i", "--replace"); ok {
		return fill(args, mark.Text, input)
	}
	return append(slices.Clone(args), input)
}

// fill puts input in place of each mark, which is {} if empty.
func fill(args []Word, mark string, input Word) []Word {
	if mark == "" {
		mark = "{}"
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.Contains(arg.Text, mark) {
			args[i] = Word{Text: strings.ReplaceAll(arg.Text, mark, input.Text), from: arg.from.with(input.from)}
		}
	}
	return args
}

func (w *walker) find(args []Word, sc scope) {
	for i := 0; i < len(args); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i].Text) {
			continue
		}
		start := i + 1
		for i++; i < len(args) && args[i].Text != ";" && (args[i].Text != "+" || args[i-1].Text != "{}"); {
			i++
		}
		w.command(Command{Args: fill(args[start:i], "", Word{Text: Hole})}, sc)
	}
}

// git finds the subcommands that run another command, and an alias that the
// same command line defines.
func (w *walker) git(args []Word, sc scope) {
	options, rest := LeadingOptions(args, GitValued)
	if len(rest) == 0 {
		return
	}
	for _, o := range slices.Backward(options) {
		key, value, _ := strings.Cut(o.Value.Text, "=")
		if o.Name == "-c" && strings.EqualFold(key, "alias."+rest[0].Text) {
			text, isShell := strings.CutPrefix(value, "!")
			if !isShell {
				text = "git " + text
			}
			w.runApart(joined(append([]Word{{Text: text}}, rest[1:]...)), sc)
			break
		}
	}
	_, inner := LeadingOptions(rest[1:], "")
	switch sub := rest[0].Text; {
	case sub == "rebase":
		options, _ := Options(rest[1:], "-x --exec")
		for _, o := range options {
			if o.Name == "-x" || o.Name == "--exec" {
				w.runApart(o.Value, sc)
			}
		}
	case len(inner) < 2:
	case sub == "submodule" && inner[0].Text == "foreach":
		_, words := LeadingOptions(inner[1:], "")
		w.runApart(joined(words), sc)
	case sub == "bisect" && inner[0].Text == "run":
		w.command(Command{Args: inner[1:]}, sc)
	}
}
