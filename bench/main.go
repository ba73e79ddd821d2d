//go:build linux

// Bench runs belay and its peers against one scripted model, and prints how they
// compare. docs/testing.md describes each row.
//
//	go run ./bench [-keep DIR] [-no-peers] [-belay FILE] [ROW...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/supervisor"
)

// inner is the argv[0] of the process that measures, in the network namespace.
const inner = "belay-bench-inner"

type options struct {
	belay, keep string
	noPeers     bool
	rows        []row
}

func main() {
	o, err := parse(os.Args[1:])
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		if os.Args[0] == inner {
			err = measure(ctx, o)
		} else {
			err = prepare(ctx, o)
		}
		stop()
	}
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // only the inner process's comes bare, and it has said why
		os.Exit(exit.ExitCode())
	} else if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (o options, err error) {
	var names []string
	for _, r := range rows() {
		names = append(names, r.name)
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.StringVar(&o.belay, "belay", "", "measure this `binary` instead of building one")
	flags.StringVar(&o.keep, "keep", "", "keep the peers and the large tree in this `directory` for the next run")
	flags.BoolVar(&o.noPeers, "no-peers", false, "skip the other agents, so that npm is not needed")
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "Usage: go run ./bench [flags] [ROW...]\nRows: %s (default: all)\n", strings.Join(names, " "))
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	for _, name := range flags.Args() {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("there is no row %q: give flags first, then any of %s", name, strings.Join(names, " "))
		}
	}
	o.rows = slices.DeleteFunc(rows(), func(r row) bool { return flags.NArg() > 0 && !slices.Contains(flags.Args(), r.name) })
	o.noPeers = o.noPeers || !slices.ContainsFunc(o.rows, func(r row) bool { return r.peers })
	return o, nil
}

// prepare does all that needs the network, then measures without it.
func prepare(ctx context.Context, o options) (err error) {
	if o.keep == "" {
		if o.keep, err = os.MkdirTemp("", "bench-keep-"); err != nil {
			return err
		}
		defer os.RemoveAll(o.keep)
	}
	if o.keep, err = filepath.Abs(o.keep); err != nil {
		return err
	}
	if o.belay == "" {
		progress("building belay")
		o.belay = filepath.Join(o.keep, "belay")
		build := exec.CommandContext(ctx, "go", "build", "-o", o.belay, "belay/cmd/belay")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if _, err := output(build); err != nil {
			return err
		}
	}
	if o.belay, err = filepath.Abs(o.belay); err != nil {
		return err
	}
	if !o.noPeers {
		if err := installPeers(ctx, o.keep); err != nil {
			return err
		}
	}

	args := []string{"-belay", o.belay, "-keep", o.keep, fmt.Sprint("-no-peers=", o.noPeers)}
	for _, r := range o.rows {
		args = append(args, r.name)
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Args[0], cmd.Stdout, cmd.Stderr = inner, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("make a network namespace (belay doctor says how to allow them): %w", err)
	}
	return cmd.Wait()
}

func measure(ctx context.Context, o options) error {
	if err := supervisor.RaiseLoopback(); err != nil {
		return fmt.Errorf("bring up loopback: %w", err)
	}
	b, err := newBench(ctx, o)
	if err != nil {
		return err
	}
	defer b.close()
	before := loadAverage()
	var failed []error
	for _, r := range o.rows {
		progress(r.name)
		if err := r.measure(b); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failed = append(failed, fmt.Errorf("%s: %w", r.name, err))
		}
	}
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	fmt.Printf("%d cores, Linux %s, %s; load average %s before and %s after\n\n",
		runtime.NumCPU(), strings.TrimSpace(string(kernel)), runtime.Version(), before, loadAverage())
	b.table.print(os.Stdout)
	return errors.Join(failed...)
}

func loadAverage() string {
	text, _ := os.ReadFile("/proc/loadavg")
	minute, _, _ := strings.Cut(string(text), " ")
	return minute
}

func progress(text string) { fmt.Fprintln(os.Stderr, "bench:", text) }

// output runs cmd, and puts what it printed into any error.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, tail(out))
	}
	return strings.TrimSpace(string(out)), err
}

func tail(text []byte) []byte { return text[max(0, len(text)-2000):] }
