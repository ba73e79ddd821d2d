package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A walker collects commands in the order in which they would run.
type walker struct {
	Script
	given map[string]string
	dir   string
	depth int
	work  int
	over  bool // a limit was passed
}

// A scope is what a statement inherits.
type scope struct {
	src    string
	vars   *variables
	parent int
	stdin  *Word // nil if nothing is piped or written in
	// certain is set where a statement always runs, in the shell itself.
	certain bool
}

// enter reports whether the walk may go one level deeper. leave must follow.
func (w *walker) enter() bool {
	w.depth++
	w.over = w.over || w.depth > MaxDepth || len(w.Commands) > MaxCommands
	return !w.over
}

func (w *walker) leave() { w.depth-- }

func (w *walker) spend(bytes int) bool {
	w.work += bytes
	w.over = w.over || w.work > maxWork
	return !w.over
}

// holeVariable is how a Hole is spelled in a script that is parsed again.
const holeVariable = "${__hole}"

func (w *walker) script(src string, sc scope) {
	if !w.spend(len(src)) {
		return
	}
	if strings.Contains(src, Hole) {
		w.Opaque = true
		src = strings.ReplaceAll(src, Hole, holeVariable)
	}
	var stmts []*syntax.Stmt
	rest := ""
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(src)) {
		if err != nil {
			if rest = src; len(stmts) > 0 {
				rest = src[min(int(stmts[len(stmts)-1].End().Offset()), len(src)):]
			}
			// The parser has a limit of its own, far above MaxDepth.
			w.Opaque, w.over = true, w.over || strings.Contains(err.Error(), ": nesting is deeper than")
			break
		}
		stmts = append(stmts, stmt)
	}
	sc.src, sc.vars, sc.certain = src, newVariables(src, w.given), true
	for _, stmt := range stmts {
		w.stmt(stmt, sc)
	}
	w.guess(rest, sc)
}

// guess splits text that cannot be parsed at its punctuation, in case Bash makes
// more of it than the parser did.
func (w *walker) guess(text string, sc scope) {
	unquote := strings.NewReplacer(`"`, "", "'", "", `\`, "", holeVariable, Hole)
	for part := range strings.FieldsFuncSeq(unquote.Replace(text), func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		var c Command
		for field := range strings.FieldsSeq(part) {
			if len(c.Args) > 0 || !syntax.IsKeyword(field) && !strings.Contains(field, "=") {
				c.Args = append(c.Args, Word{Text: field})
			}
		}
		if len(c.Args) > 0 {
			w.command(c, sc)
		}
	}
}

// stmt walks s, and returns what it prints if that is plain to see.
func (w *walker) stmt(s *syntax.Stmt, sc scope) (out Word) {
	defer w.leave()
	if !w.enter() {
		return out
	}
	first := len(w.Commands)
	sc.certain = sc.certain && !s.Background
	c := w.redirects(s.Redirs, &sc)
	out.Text = Hole
	if call, ok := s.Cmd.(*syntax.CallExpr); ok {
		c = w.call(call, c, sc)
		w.command(c, sc)
		out.Text = printed(&c, sc.stdin)
	} else {
		if len(c.Reads)+len(c.Writes) > 0 {
			w.command(c, sc)
		}
		w.compound(s.Cmd, sc)
	}
	out.from = Span{first, len(w.Commands)}
	if sc.stdin != nil {
		out.from = out.from.with(sc.stdin.from)
	}
	return out
}

func (w *walker) redirects(redirs []*syntax.Redirect, sc *scope) (c Command) {
	for _, r := range redirs {
		w.Dynamic = w.Dynamic || r.N != nil && strings.HasPrefix(r.N.Value, "{")
		target := w.word(r.Word, *sc)
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			body := w.heredoc(r, *sc)
			sc.stdin = &body
		case syntax.WordHdoc:
			sc.stdin = &target
		case syntax.RdrIn:
			c.Reads, sc.stdin = append(c.Reads, target), nil
			if !target.Known() {
				sc.stdin = &Word{Text: Hole, from: target.from}
			}
		case syntax.RdrInOut:
			c.Reads, c.Writes = append(c.Reads, target), append(c.Writes, target)
		case syntax.DplIn:
		default:
			descriptor := r.Op == syntax.DplOut && strings.Trim(target.Text, "0123456789-") == ""
			if !descriptor && !slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr"}, target.Text) {
				c.Writes = append(c.Writes, target)
			}
		}
	}
	return c
}

func (w *walker) call(call *syntax.CallExpr, c Command, sc scope) Command {
	if from, to := int(call.Pos().Offset()), int(call.End().Offset()); from <= to && to <= len(sc.src) {
		c.Source = sc.src[from:to]
	}
	for _, a := range call.Assigns {
		c.Env = append(c.Env, w.assign(a, sc, len(call.Args) == 0))
	}
	for _, arg := range call.Args {
		c.Args = append(c.Args, w.fields(arg, sc)...)
	}
	return c
}

// assign returns NAME=value. lasting says that the shell keeps the value.
func (w *walker) assign(a *syntax.Assign, sc scope, lasting bool) Word {
	if a.Index != nil {
		w.nested(a.Index, sc)
	}
	value := w.word(a.Value, sc)
	if a.Array != nil {
		value = Word{Text: Hole, from: w.nested(a.Array, sc)}
	}
	switch {
	case a.Name == nil:
		return value
	case a.Naked:
		return Word{Text: a.Name.Value}
	case lasting && sc.certain && !a.Append && a.Index == nil:
		sc.vars.set(a.Name.Value, value)
	}
	return Word{Text: a.Name.Value + "=" + value.Text}
}

func (w *walker) compound(cmd syntax.Command, sc scope) {
	switch n := cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		w.chain(n, sc)
	case *syntax.DeclClause:
		c := Command{Args: []Word{{Text: n.Variant.Value}}}
		for _, a := range n.Assigns {
			c.Env = append(c.Env, w.assign(a, sc, false))
		}
		for _, a := range n.Args {
			c.Args = append(c.Args, w.assign(a, sc, n.Variant.Value == "export"))
		}
		w.command(c, sc)
	case *syntax.Subshell, *syntax.FuncDecl:
		dir := w.dir
		w.nested(n, sc)
		w.dir = dir
	default:
		w.nested(n, sc)
	}
}

// chain walks a && b, a || b or a | b. The parser nests these to the left, so a
// long one is unrolled, or its length would count as depth.
func (w *walker) chain(n *syntax.BinaryCmd, sc scope) {
	isPipe := func(b *syntax.BinaryCmd) bool { return b.Op == syntax.Pipe || b.Op == syntax.PipeAll }
	stmts, pipe := []*syntax.Stmt{n.Y}, isPipe(n)
	for {
		left, ok := n.X.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(left) != pipe || len(n.X.Redirs) > 0 {
			break
		}
		n, stmts = left, append(stmts, left.Y)
	}
	sc.certain = sc.certain && !pipe
	dir := w.dir
	for _, s := range slices.Backward(append(stmts, n.X)) {
		out := w.stmt(s, sc)
		if sc.certain = false; pipe {
			sc.stdin, w.dir = &out, dir
		}
	}
}

// nested walks the statements anywhere under n.
func (w *walker) nested(n syntax.Node, sc scope) Span {
	first := len(w.Commands)
	sc.certain, w.Dynamic = false, true
	syntax.Walk(n, func(n syntax.Node) bool {
		s, ok := n.(*syntax.Stmt)
		if ok {
			w.stmt(s, sc)
		}
		return !ok && !w.over
	})
	return Span{first, len(w.Commands)}
}

// command records c, and then whatever c runs.
func (w *walker) command(c Command, sc scope) {
	defer w.leave()
	if !w.enter() {
		return
	}
	c.Parent, c.Dir = sc.parent, w.dir
	sc.parent = len(w.Commands)
	w.Commands = append(w.Commands, c)
	switch c.Name() {
	case "":
	case "cd", "pushd", "popd":
		w.changeDir(&c)
	default:
		w.unwrap(&c, sc)
	}
}

func (w *walker) changeDir(c *Command) {
	_, operands := Options(c.Args[1:], "")
	if len(operands) != 1 || operands[0].Text == "-" || operands[0].Glob {
		w.dir = Hole
		return
	}
	w.moveTo(operands[0].Text)
}

func (w *walker) moveTo(dir string) {
	switch {
	case strings.Contains(dir, Hole), len(w.dir)+len(dir) > 4096:
		w.dir = Hole
	case path.IsAbs(dir):
		w.dir = dir
	case w.dir != Hole:
		w.dir = path.Join(w.dir, dir)
	}
}

// printed is the output of the commands that people pipe into a shell, or Hole.
func printed(c *Command, stdin *Word) string {
	switch name := c.Name(); {
	case name == "cat" && len(c.Args) == 1 && stdin != nil:
		return stdin.Text
	case name == "echo", name == "printf":
		_, words := LeadingOptions(c.Args[1:], "")
		if name == "printf" && len(words) == 2 && (words[0].Text == "%s" || words[0].Text == `%s\n`) {
			return words[1].Text
		}
		if text := strings.TrimSuffix(Join(words), `\n`); !strings.ContainsAny(text, `\%`) {
			return text
		}
	}
	return Hole
}
