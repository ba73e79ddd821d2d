package tui

import (
	"context"
	_ "embed"
	"os"
	"runtime/debug"
	"syscall"

	"belay/internal/host"
)

//go:embed rescue.sh
var rescueScript string

// rescueTerminal arranges for the terminal to be restored if belay crashes.
// Bubble Tea recovers its own goroutines, but a panic on any other ends the
// process with no deferred call run, so the job falls to a second process. If
// that cannot be started, the interface does without.
func rescueTerminal(in, out *os.File) (stopRescue func()) {
	stopRescue = func() {}
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return stopRescue
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "crash"), os.NewFile(uintptr(pair[1]), "crash")
	defer ours.Close()
	defer theirs.Close()
	// A crash report soon fills a small buffer, and so waits for the script: the
	// user's shell gets the terminal back only once it is restored.
	_ = syscall.SetsockoptInt(pair[0], syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1)
	if debug.SetCrashOutput(ours, debug.CrashOptions{}) != nil {
		return stopRescue
	}

	cmd := host.Prepare(context.Background(), "/", []string{"PATH=/usr/bin:/bin"}, "/bin/sh", "-c", rescueScript)
	cmd.Stdin, cmd.Stdout, cmd.ExtraFiles = in, out, []*os.File{theirs}
	if cmd.Start() != nil {
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		return stopRescue
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
	}
}
