// Package bash gives the model a shell inside the sandbox: the Bash tool, and
// the Job tool for commands that run in the background.
package bash

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"belay/internal/llm"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/secret"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = 24 * time.Hour
	// maxCommand is just under what Linux takes as one argument.
	maxCommand = 128<<10 - 1
)

// unattended keeps programs from waiting for a person who is not there.
var unattended = []string{
	"PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "TERM=dumb",
	"GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true", "EDITOR=false", "VISUAL=false",
	"GIT_TERMINAL_PROMPT=0", "DEBIAN_FRONTEND=noninteractive",
	// With an empty stdin, Vim waits for keys on stderr. Its -c commands still run first.
	"VIMINIT=autocmd VimEnter * cquit",
}

// A Shell runs one session's commands.
type Shell struct {
	Sandbox  *sandbox.Sandbox
	Redactor *secret.Redactor

	mu   sync.Mutex
	jobs []*job
	// front is the Bash call that Background would turn into a job.
	front *job
}

// Tools returns Bash and Job.
func (s *Shell) Tools() []tool.Tool {
	const schema = `{"type":"object","properties":{"command":{"type":"string"},"workdir":{"type":"string"},` +
		`"reason":{"type":"string","description":"Why, if it looks risky"},` +
		`"timeout":{"type":"number","description":"Seconds, default 120"},` +
		`"background":{"type":"boolean","description":"Return at once with a Job id; for servers"}`
	return []tool.Tool{{
		ToolSpec: llm.ToolSpec{
			Name:        "Bash",
			Description: "Run a bash command in the sandbox. Each call starts afresh: no cd or export carries over, and there is no terminal. Prefer Read, Edit, Grep and Glob for files.",
			Schema:      json.RawMessage(schema + `},"required":["command"]}`),
		},
		Accepts: json.RawMessage(schema + `,"background_after":{"type":"number"}},"required":["command"]}`),
		Plan:    tool.Planner(s.plan),
	}, s.jobTool()}
}

type bashArgs struct {
	Command, Reason, Workdir string
	Timeout                  float64
	Background               bool
	BackgroundAfter          float64 `json:"background_after"`
}

func (s *Shell) plan(call tool.Call, args bashArgs) (tool.Action, error) {
	switch {
	case strings.TrimSpace(args.Command) == "":
		return tool.Action{}, errors.New("the command is empty")
	case strings.ContainsRune(args.Command, 0):
		return tool.Action{}, errors.New("the command holds a NUL byte; write it as an escape for printf")
	case len(args.Command) > maxCommand:
		return tool.Action{}, fmt.Errorf("the command is longer than %d bytes; put long text in a file with Write", maxCommand)
	}
	dir, err := s.directory(args.Workdir)
	if err != nil {
		return tool.Action{}, err
	}
	c := Command{Text: args.Command, Dir: dir, ReadOnly: call.ReadOnly, Timeout: seconds(args.Timeout)}
	var read tool.ReadFunc
	if !args.Background && args.BackgroundAfter == 0 {
		read = s.asRead(Command{Text: c.Text, Dir: dir, Timeout: c.Timeout})
	}
	return tool.Action{Effect: s.effect(c.line(), args.Reason, call.ReadOnly), Read: read, Run: func(ctx context.Context, permit tool.Permit) (tool.Result, error) {
		c := c
		c.Lend, c.Reach, c.Remotes, c.Check = permit.Lend, permit.Reach, permit.Remotes, permit.Check
		// Other commands stand still during a loan, so it cannot be left running.
		if args.Background && len(c.Lend) == 0 {
			return s.background(ctx, c)
		}
		c.Timeout, c.Live = cmp.Or(c.Timeout, defaultTimeout), permit.Output
		return s.foreground(ctx, c, seconds(args.BackgroundAfter))
	}}, nil
}

func (s *Shell) effect(line, reason string, readOnly bool) tool.Effect {
	e := tool.Effect{Summary: line, Command: line, Reason: reason}
	if s.Sandbox.Policy().Mode() == policy.FullAccess && !readOnly {
		e.Class, e.Why = tool.Ask, "the sandbox is off"
	}
	return e
}

// directory resolves a call's workdir. It returns "" for the working directory.
func (s *Shell) directory(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	files := workspace.Open(s.Sandbox.Policy(), workspace.Options{})
	dir, err := files.Locate(name)
	switch {
	case err != nil:
		return "", err
	case dir.Real() == files.Dir():
		return "", nil
	}
	// The sandbox says whether it exists: from here, that would tell of paths outside the grants.
	return files.Rel(dir.Real()), nil
}

// line is the command as the rules, the judge and the person see it.
func (c Command) line() string {
	if c.Dir == "" {
		return c.Text
	}
	if strings.HasPrefix(c.Dir, "-") {
		c.Dir = "./" + c.Dir
	}
	return "cd " + quote(c.Dir) + "; " + c.Text
}

func quote(word string) string {
	quoted, _ := syntax.Quote(word, syntax.LangBash) // only a NUL fails, and none gets here
	return quoted
}

func seconds(n float64) time.Duration {
	return time.Duration(min(max(n, 0), maxTimeout.Seconds()) * float64(time.Second))
}

// A Command is a line for bash.
type Command struct {
	Text     string
	Dir      string // "" is the working directory
	ReadOnly bool
	Lend     []string
	Reach    tool.Reach
	Remotes  []string // see sandbox.Command
	Check    func() error
	Timeout  time.Duration // zero is none
	Live     func(string)  // gets the output as it comes

	reader *sandbox.Reader
	stdin  *os.File
}

// Run runs c and returns when the shell does. A timeout or the end of ctx ends
// every process that c started; otherwise those that are left become a job.
func (s *Shell) Run(ctx context.Context, c Command) (tool.Result, error) {
	j, err := s.start(ctx, c)
	if err != nil {
		return tool.Result{}, err
	}
	j.wait(ctx)
	return s.result(j)
}

func (s *Shell) start(ctx context.Context, c Command) (*job, error) {
	p := s.Sandbox.Policy()
	bash, err := p.LookPath("bash")
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	env := unattended
	if len(c.Lend) > 0 {
		lent, err := p.Lend(c.Lend)
		if err != nil {
			_ = r.Close()
			return nil, err
		}
		env = append(loanEnv(lent), env...)
	}
	process, err := s.Sandbox.Start(ctx, sandbox.Command{
		Argv: []string{bash, "-c", "--", c.Text}, Dir: c.Dir, Env: env,
		Stdin: c.stdin, Stdout: w, Stderr: w, ReadOnly: c.ReadOnly, Lend: c.Lend, Reach: c.Reach, Reader: c.reader,
		Remotes: c.Remotes, Check: c.Check,
	})
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	return newJob(c, process, newCapture(r, p, s.Redactor, c.Live)), nil
}

// result describes a job that has ended.
func (s *Shell) result(j *job) (tool.Result, error) {
	j.reported.Store(true)
	if j.err != nil {
		return tool.Result{}, fmt.Errorf("%s\nThe command was cut off: %w", j.output.take(), j.err)
	}
	output := j.output.take()
	var notes []string
	if why := j.stopped.Load(); why != nil {
		notes = append(notes, *why+"; all its processes were ended")
	} else if j.exit.Code != 0 {
		notes = append(notes, fmt.Sprintf("exit code %d", j.exit.Code))
	}
	failed := len(notes) > 0
	if j.command.ReadOnly && s.Sandbox.Policy().Mode() != policy.ReadOnly && slices.ContainsFunc(j.exit.Denied, func(d sandbox.Denial) bool { return d.Write }) {
		notes = append(notes, "commands are read-only in plan mode and in an explore subagent")
	} else if why := s.Sandbox.Explain(j.exit, output); why != "" {
		notes = append(notes, why)
	}
	notes = append(notes, j.exit.Notes...)
	if id := s.adopt(j); id != "" {
		notes = append(notes, "processes that it started are still running, as job "+id)
	}
	if len(j.command.Lend) > 0 {
		notes = append(notes, loanNote(j.command.Lend, j.exit.Code, output))
	}
	content := output
	for _, note := range notes {
		content = text.Note(content, note)
	}
	return tool.Result{Text: cmp.Or(content, "[no output]"), Data: content, Failed: failed, ExitCode: &j.exit.Code, TimedOut: j.timedOut.Load()}, nil
}
