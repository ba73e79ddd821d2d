// Package host starts all that runs outside the sandbox, but for git. Run is for a hook, a
// toolbox tool or the like: bounded in time and output, and leaving nothing behind.
package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay/internal/config"
	"belay/internal/host/tether"
	"belay/internal/policy"
	"belay/internal/safefile"
)

// A Command is one run of a program.
type Command struct {
	Argv    []string // Argv[0] is an absolute path
	Dir     string
	Env     []string
	Stdin   []byte
	Timeout time.Duration
	// Limit bounds stdout and stderr, each. A program that passes it is ended.
	Limit int
}

// A Result is what a program left. Exit is -1 if a signal ended it.
type Result struct {
	Stdout, Stderr []byte
	Exit           int
}

// Run runs c, and ends its whole process tree before it returns. An error says
// why the program did not get to its own end; the output so far comes with it.
func Run(ctx context.Context, c Command) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(c.Timeout, func() { cancel(fmt.Errorf("timed out after %s", c.Timeout)) })
	defer timer.Stop()
	full := func() { cancel(fmt.Errorf("printed more than the limit of %d bytes", c.Limit)) }
	stdout, stderr := &capture{limit: c.Limit, full: full}, &capture{limit: c.Limit, full: full}

	cmd := Prepare(ctx, c.Dir, c.Env, c.Argv...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(c.Stdin), stdout, stderr
	cmd.WaitDelay = 5 * time.Second // for a pipe that something outside the tree holds open
	stop, err := tether.Start(cmd)
	if err != nil {
		return Result{Exit: -1}, cmp.Or(context.Cause(ctx), fmt.Errorf("could not start: %w", err))
	}
	defer stop()
	err = cmd.Wait()
	res := Result{stdout.data, stderr.data, cmd.ProcessState.ExitCode()}
	if _, exited := errors.AsType[*exec.ExitError](err); exited || ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return res, err
}

// Prepare returns a command for a caller that needs its streams or the terminal, and starts and
// ends it itself. The program gets env alone: it never inherits belay's, which holds the keys.
func Prepare(ctx context.Context, dir string, env []string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append([]string{}, env...)
	return cmd
}

type capture struct {
	data  []byte
	limit int
	full  func()
}

func (c *capture) Write(p []byte) (int, error) {
	room := c.limit - len(c.data)
	if c.data = append(c.data, p[:min(len(p), room)]...); len(p) > room {
		c.full()
	}
	return len(p), nil
}

// Ending says how a program that failed ended.
func (r Result) Ending() string {
	if r.Exit < 0 {
		return "was ended by a signal"
	}
	return fmt.Sprintf("exited with status %d", r.Exit)
}

// Clip returns output as valid text of about limit bytes at most, keeping its
// head and its tail. It cuts at the ends of lines where it can.
func Clip(output []byte, limit int) string {
	text := strings.TrimSpace(string(output))
	if len(text) > limit {
		head, tail := text[:limit*3/4], text[len(text)-limit/4:]
		if i := strings.LastIndexByte(head, '\n'); i > len(head)/2 {
			head = head[:i]
		}
		if i := strings.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
			tail = tail[i+1:]
		}
		text = fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(text)-len(head)-len(tail), tail)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Env returns the environment for a program, with extra added. It has no
// provider key, and its PATH has no directory where the model could plant a
// program: relative ones, and those in the project, a writable grant or a cache.
func Env(cfg *config.Config, extra ...string) []string {
	return slices.Concat(cfg.HostEnv(), []string{
		"PATH=" + strings.Join(searchPath(cfg), string(filepath.ListSeparator)),
		"BELAY_PROJECT_DIR=" + cfg.Root,
		"CLAUDE_PROJECT_DIR=" + cfg.Root,
	}, extra)
}

func searchPath(cfg *config.Config) []string {
	// The whole checkout counts: another session may have worked at its root.
	p, err := policy.New(policy.Options{
		Mode: policy.WorkspaceWrite, Dir: cfg.Dir, Root: cfg.Root, Home: cfg.Home, Env: cfg.Env, DataDir: cfg.DataDir, ConfigDir: cfg.ConfigDir,
		Directories: cfg.Directories, Writable: cfg.Sandbox.Writable,
	})
	if err != nil {
		return SafeDirs("", nil)
	}
	return SafeDirs(cfg.Getenv("PATH"), func(dir string) bool { return p.Writable(dir) || safefile.Within(dir, p.Root()) })
}

// SafeDirs returns the entries of path, a value of PATH, that exist and have no
// writable directory on the way to them. If there is none, it returns the
// system's, since an empty PATH means the working directory.
func SafeDirs(path string, writable func(dir string) bool) []string {
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
		if !filepath.IsAbs(dir) {
			return true
		}
		for ; dir != "/"; dir = filepath.Dir(dir) {
			if real, err := filepath.EvalSymlinks(dir); err != nil || writable(real) {
				return true
			}
		}
		return false
	})
	if len(dirs) == 0 {
		return []string{"/usr/bin", "/bin"}
	}
	return dirs
}

// Shell returns the path of bash, or of sh where there is none.
func Shell(cfg *config.Config) string {
	for _, dir := range searchPath(cfg) {
		if path, err := exec.LookPath(filepath.Join(dir, "bash")); err == nil {
			return path
		}
	}
	return "/bin/sh"
}
