// Package keeper is the process that package tether puts between belay and a
// program.
//
// It is belay's own binary under another name. It takes over in an init
// function, before the rest of the binary is initialised, so its package imports
// as little as it can. That also makes every test binary its own helper.
package keeper

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"belay/internal/sandbox/proctree"
)

// Name is the argv[0] under which the binary is a keeper. Then come the number
// of the line's descriptor, the tree's family, the program's path and its argv.
const Name = "belay-keeper"

func init() {
	if len(os.Args) > 4 && os.Args[0] == Name {
		line, _ := strconv.Atoi(os.Args[1])
		family, _ := strconv.Atoi(os.Args[2])
		os.Exit(keep(line, proctree.Family(family), os.Args[3], os.Args[4:]))
	}
}

// keep runs the program and returns its exit status. It writes one byte to the
// line: 0 once the program runs, or the errno that stopped it.
func keep(line int, family proctree.Family, path string, argv []string) int {
	syscall.CloseOnExec(line)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	files := make([]uintptr, line)
	for i := range files {
		files[i] = uintptr(i)
	}

	tree := proctree.Tree{Family: family, Number: 1}
	marked := tree.Mark()
	pid, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}})
	if err != nil {
		errno, _ := err.(syscall.Errno) //nolint:errorlint // ForkExec returns a bare errno
		_, _ = syscall.Write(line, []byte{byte(errno)})
		return 127
	}
	if marked {
		// Out of the tree, so that belay's sweep leaves the keeper to report.
		proctree.Tree{Family: family, Number: 2}.Mark()
	} else {
		tree.Leader = pid
	}
	// The program alone holds its pipes, so that closing one is seen.
	for fd := range files {
		syscall.Close(fd)
	}
	_, _ = syscall.Write(line, []byte{0})

	go func() {
		for sig := range signals {
			_ = syscall.Kill(-pid, sig.(syscall.Signal))
		}
	}()
	go func() {
		for {
			if _, err := syscall.Read(line, make([]byte, 1)); err != syscall.EINTR {
				break
			}
		}
		tree.Kill()
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}()

	var status syscall.WaitStatus
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); err != syscall.EINTR {
			break
		}
	}
	tree.Kill()
	if status.Signaled() {
		// Callers tell a crash from an exit status by this. SIGKILL stands in
		// for every signal, since Go answers some with a stack dump.
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
