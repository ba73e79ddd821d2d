package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/session"
	"belay/internal/text"
	"belay/internal/ui/headless"
)

const (
	maxPrompt = 16 << 20
	maxSchema = 1 << 20
	// stdinWait is how long a pipe beside a prompt may stay silent. Callers
	// often leave one open and never write to it.
	stdinWait = 3 * time.Second
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run PROMPT",
		Short: "Run one turn with no interaction",
		Long: `Run one turn with no interaction. The result goes to stdout, progress to stderr.
A PROMPT of - is read from stdin; stdin that is piped beside a prompt is added to it.`,
		Example: `  belay run "fix the failing test"
  git diff | belay run --sandbox read-only "review this change"
  belay run --output-format json --worktree "upgrade the linter"`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.run(ctx, args)
		},
	}
}

func (a *app) printer() *headless.Printer {
	return &headless.Printer{Format: a.flags.outputFormat, Stdout: a.stdout, Stderr: a.stderr, Color: colored(a.stderr), Undo: a.undoHint}
}

// colored reports whether w is a terminal on which colour is welcome.
func colored(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// run makes one headless turn. Each of adapt may change the session's options.
func (a *app) run(ctx context.Context, args []string, adapt ...func(*session.Options)) error {
	// A reader that leaves, as head does, interrupts the turn. Left to SIGPIPE, belay
	// would die with its checkpoint open and its worktree and scratch space in place.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := a.printer()
	out.ReaderGone = cancel
	report, err := a.turn(ctx, args, out, adapt)
	if err != nil {
		report = event.Report{Outcome: event.Failure, Error: new(err.Error()), Err: err}
		if ctx.Err() != nil {
			report.Outcome, report.Error, report.Err = event.Interrupted, new("interrupted"), ctx.Err()
		}
	}
	if err := out.Finish(report); err != nil && report.Err == nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	if report.Err != nil {
		return exitWith(exitCode(report.Err), errors.New(*report.Error))
	}
	return nil
}

func (a *app) turn(ctx context.Context, args []string, out *headless.Printer, adapt []func(*session.Options)) (report event.Report, err error) {
	prompt, err := a.prompt(ctx, args)
	if err != nil {
		return report, badInput(err)
	}
	var schema []byte
	if path := a.flags.outputSchema; path != "" {
		content, err := text.Read(path, maxSchema)
		if err == nil {
			err = text.DecodeJSON(path, content, new(any))
		}
		if err != nil {
			return report, badInput(fmt.Errorf("--output-schema: %w", err))
		}
		schema = []byte(content)
	}
	cfg, leave, err := a.enter(ctx)
	if err != nil {
		return report, err
	}
	defer func() { report.Worktree, report.Branch = leave() }()
	opts := a.sessionOptions(cfg)
	opts.Sink, opts.Schema = out.Event, schema
	closeLog, err := a.openDebugLog(cfg, &opts)
	if err != nil {
		return report, err
	}
	defer closeLog()
	for _, f := range adapt {
		f(&opts)
	}
	s, err := session.Open(ctx, opts)
	if err != nil {
		return report, err
	}
	report = s.Turn(ctx, prompt...)
	if err := s.Close(); err != nil {
		a.notify(err.Error())
	}
	return report, nil
}

// prompt puts the arguments and stdin together.
func (a *app) prompt(ctx context.Context, args []string) ([]llm.Part, error) {
	prompt := strings.Join(args, " ")
	var attached []llm.Part
	info, err := a.stdin.Stat()
	piped := err == nil && info.Mode()&fs.ModeCharDevice == 0
	switch {
	case prompt == "-" || len(args) == 0 && piped:
		if prompt, err = a.readStdin(ctx); err != nil {
			return nil, err
		}
	case piped && strings.TrimSpace(prompt) != "":
		if !a.stdinIsReady(ctx) {
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if !fedByPipeline(a.stdin) {
				a.notify(fmt.Sprintf("stdin was silent for %v and is left out; use </dev/null to skip the wait, or - to wait for it", stdinWait))
				break
			}
			a.notify("waiting for the command that is piped to stdin")
		}
		text, err := a.readStdin(ctx)
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(text) != "" {
			attached = []llm.Part{{Name: "stdin", Text: text}}
		}
	}
	if strings.TrimSpace(prompt) == "" {
		return nil, errors.New(`the prompt is empty; give one, as in: belay run "fix the failing test"`)
	}
	return append([]llm.Part{{Text: strings.TrimSpace(prompt)}}, attached...), nil
}

// stdinIsReady reports whether stdin has data, or has ended, within stdinWait.
func (a *app) stdinIsReady(ctx context.Context) bool {
	const step = 100 * time.Millisecond
	for range stdinWait / step {
		if ready := readable(a.stdin, step); ready || ctx.Err() != nil {
			return ready
		}
	}
	return false
}

func readable(f *os.File, wait time.Duration) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLIN}}, int(wait.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return n > 0 || err != nil
		}
	}
}

// fedByPipeline reports whether f is the stdout of another command in belay's
// process group, as in "make test | belay run". Such a command may well be slow to
// write. Without /proc the answer is no.
func fedByPipeline(f *os.File) bool {
	pipe, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", f.Fd()))
	if err != nil || !strings.HasPrefix(pipe, "pipe:") {
		return false
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		if group, err := unix.Getpgid(pid); err != nil || group != unix.Getpgrp() {
			continue
		}
		if out, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/1", pid)); out == pipe {
			return true
		}
	}
	return false
}

func (a *app) readStdin(ctx context.Context) (string, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(io.LimitReader(a.stdin, maxPrompt+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("reading stdin: %w", err)
		}
	}
	if len(data) > maxPrompt {
		return "", fmt.Errorf("stdin holds more than %d MiB; put it in a file, and name the file in the prompt", maxPrompt>>20)
	}
	return text.Lenient(data), nil
}

// sessionOptions turns the flags into a session's options. The interface adds its own.
func (a *app) sessionOptions(cfg *config.Config) session.Options {
	f := a.flags
	return session.Options{
		Images: f.images, SystemPrompt: f.systemPrompt, AppendSystemPrompt: f.appendSystemPrompt,
		Config: cfg, Continue: f.continueLast, Resume: f.resume, Fork: f.fork,
		NoSession: f.noSession, Auto: f.auto, Plan: f.mode == "plan", Build: f.mode == "build",
	}
}
