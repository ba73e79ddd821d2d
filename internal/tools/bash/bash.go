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
	"strings"
	"sync"
	"time"

	"belay/internal/llm"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/secret"
	"belay/internal/text"
	"belay/internal/tool"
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
}

// Tools returns Bash and Job.
func (s *Shell) Tools() []tool.Tool {
	return []tool.Tool{{
		ToolSpec: llm.ToolSpec{
			Name:        "Bash",
			Description: "Run a bash command in the sandbox. Each call starts afresh in the working directory, with no stdin. Prefer Read, Edit, Grep and Glob for files.",
			Schema: json.RawMessage(`{"type":"object","properties":{"command":{"type":"string"},` +
				`"reason":{"type":"string","description":"Why, if it looks risky"},` +
				`"timeout":{"type":"number","description":"Seconds, default 120"},` +
				`"background":{"type":"boolean","description":"Return at once with a Job id"}},"required":["command"]}`),
		},
		Plan: tool.Planner(s.plan),
	}, s.jobTool()}
}

type bashArgs struct {
	Command, Reason string
	Timeout         float64
	Background      bool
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
	e := tool.Effect{Summary: args.Command, Command: args.Command, Reason: args.Reason}
	if s.Sandbox.Policy().Mode() == policy.FullAccess && !call.ReadOnly {
		e.Class, e.Why = tool.Ask, "the sandbox is off"
	}
	var read tool.ReadFunc
	if !args.Background {
		read = s.asRead(Command{Text: args.Command, Timeout: seconds(args.Timeout)})
	}
	return tool.Action{Effect: e, Read: read, Run: func(ctx context.Context, permit tool.Permit) (tool.Result, error) {
		c := Command{Text: args.Command, ReadOnly: call.ReadOnly, Lend: permit.Lend, Reach: permit.Reach, Timeout: seconds(args.Timeout)}
		// Other commands stand still during a loan, so it cannot be left running.
		if args.Background && len(c.Lend) == 0 {
			return s.background(ctx, c)
		}
		c.Timeout, c.Live = cmp.Or(c.Timeout, defaultTimeout), permit.Output
		return s.Run(ctx, c)
	}}, nil
}

func seconds(n float64) time.Duration {
	return time.Duration(min(max(n, 0), maxTimeout.Seconds()) * float64(time.Second))
}

// A Command is a line for bash.
type Command struct {
	Text     string
	ReadOnly bool
	Lend     []string
	Reach    tool.Reach
	Timeout  time.Duration // zero is none
	Live     func(string)  // gets the output as it comes

	reader *sandbox.Reader
}

// Run runs c and returns when the shell does. A timeout or the end of ctx ends
// every process that c started; otherwise they live until the sandbox closes.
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
		Argv: []string{bash, "-c", "--", c.Text}, Dir: p.Dir(), Env: env,
		Stdout: w, Stderr: w, ReadOnly: c.ReadOnly, Lend: c.Lend, Reach: c.Reach, Reader: c.reader,
	})
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	j := &job{command: c, began: time.Now(), process: process, output: newCapture(r, p, s.Redactor, c.Live), done: make(chan struct{})}
	go j.watch()
	return j, nil
}

// result describes a job that has ended.
func (s *Shell) result(j *job) (tool.Result, error) {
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
	// A later command in the line can hide a failure, but not the sandbox's own two errors.
	unwritable := strings.Contains(output, "Read-only file system")
	if unwritable && j.command.ReadOnly && s.Sandbox.Policy().Mode() != policy.ReadOnly {
		notes = append(notes, "commands are read-only in plan mode and in an explore subagent")
	} else if failed || unwritable || strings.Contains(output, "Device or resource busy") {
		if why := s.Sandbox.Explain(output); why != "" {
			notes = append(notes, why)
		}
	}
	notes = append(notes, j.exit.Notes...)
	if len(j.command.Lend) > 0 {
		notes = append(notes, loanNote(j.command.Lend, j.exit.Code, output))
	}
	content := output
	for _, note := range notes {
		content = text.Note(content, note)
	}
	return tool.Result{Text: cmp.Or(content, "[no output]"), Data: content, Failed: failed, ExitCode: &j.exit.Code}, nil
}
