// Package tether starts an unconfined program whose whole tree ends with belay,
// even when belay is killed.
//
// A keeper, which is belay's own binary in another mode, stands between the two.
// It holds one end of a socket and ends the tree when the other end closes.
package tether

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"

	"belay/internal/host/keeper"
	"belay/internal/sandbox/proctree"
	"belay/internal/sandbox/spawn"
)

// Start is cmd.Start for a program that must not outlive belay. The caller still
// calls cmd.Wait, which reports the program's own exit status, or SIGKILL if any
// signal ended it.
//
// The tree also ends when its first process does, when cmd's context is done,
// and on stop, which may be called any number of times and must be called once.
// cmd.Process is the keeper: it passes on SIGTERM, SIGINT and SIGHUP. The program
// runs in a process group of its own.
func Start(cmd *exec.Cmd) (stop func(), err error) {
	self, err := spawn.Executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := line()
	if err != nil {
		return nil, err
	}
	family := proctree.NewFamily()
	stop = sync.OnceFunc(func() {
		ours.Close()
		// The keeper does the same, unless somebody killed it.
		proctree.Tree{Family: family, Number: 1}.Kill()
	})

	path, args, extra := cmd.Path, cmd.Args, cmd.ExtraFiles
	defer func() { cmd.Path, cmd.Args, cmd.ExtraFiles = path, args, extra }()
	argv := args
	if len(argv) == 0 {
		argv = []string{path}
	}
	cmd.Path = self
	cmd.Args = append([]string{keeper.Name, strconv.Itoa(3 + len(extra)), strconv.Itoa(int(family)), path}, argv...)
	cmd.ExtraFiles = append(append([]*os.File(nil), extra...), theirs)
	if cmd.SysProcAttr == nil {
		// Ctrl-C at the terminal is belay's to interpret.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	if cmd.Cancel != nil {
		cmd.Cancel = func() error { stop(); return nil }
	}
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		ours.Close()
		return nil, startError(path, err)
	}

	var errno [1]byte
	if _, err := io.ReadFull(ours, errno[:]); err == nil && errno[0] != 0 {
		ours.Close()
		_ = cmd.Wait()
		return nil, &fs.PathError{Op: "fork/exec", Path: path, Err: syscall.Errno(errno[0])}
	}
	return stop, nil
}

// line returns the two ends of a connection. Ours can be closed while it is read.
func line() (ours, theirs *os.File, err error) {
	ends, err := spawn.Socketpair()
	if err == nil {
		err = syscall.SetNonblock(ends[0], true)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("connect to a helper process: %w", err)
	}
	return os.NewFile(uintptr(ends[0]), "helper"), os.NewFile(uintptr(ends[1]), "belay"), nil
}

// startError names the program, not the keeper, in a failure to start.
func startError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Op == "fork/exec" {
		pathErr.Path = path
	}
	return err
}
