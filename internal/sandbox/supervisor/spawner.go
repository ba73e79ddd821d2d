package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// A spawner is a thread that holds a [Profile]'s confinement and forks its commands.
type spawner struct {
	profile  *Profile
	thread   *confine.Thread
	null     int // /dev/null, opened in the profile's root, where its mode cannot be changed
	listener int // for belay's broker; -1 without one, and once it is sent
	confinement
}

// newSpawner confines a new thread. reopen holds standard files that its command
// may open again by name.
func newSpawner(profile *Profile, namespaces bool, reopen []int) (*spawner, error) {
	mountCaches(profile)
	sp := &spawner{profile: profile, thread: confine.NewThread(), null: -1, listener: -1}
	var err error
	sp.thread.Do(func() {
		if !profile.Unconfined {
			err = sp.confine(namespaces, reopen)
		}
		if err == nil {
			sp.null, err = unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
		}
		// Last, since the broker would refuse this thread's own calls.
		if err == nil && profile.Traps != "" {
			sp.listener, err = listenForCalls(profile.Traps)
		}
	})
	if err != nil {
		sp.close()
		return nil, fmt.Errorf("set up the sandbox: %w", err)
	}
	return sp, nil
}

func (sp *spawner) close() {
	sp.thread.Close()
	closeAll([]int{sp.null, sp.listener})
	sp.confinement.close()
}

type child struct {
	pid int
	err error // a bare errno if exec failed
}

// spawn starts c. A standard file of -1 is /dev/null.
func (sp *spawner) spawn(c Command, stdio [3]int) (started child) {
	sp.thread.Do(func() { started.pid, started.err = sp.forkExec(c, stdio) })
	return started
}

func (sp *spawner) forkExec(c Command, stdio [3]int) (int, error) {
	attr := &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Sys: &syscall.SysProcAttr{
		Setsid: !c.Terminal, Setpgid: c.Terminal, Foreground: c.Foreground, Ctty: stdio[0],
	}}
	dieWithParent(attr.Sys)
	for _, fd := range stdio {
		if fd < 0 {
			fd = sp.null
		}
		attr.Files = append(attr.Files, uintptr(fd))
	}
	// ForkExec would not say whether the directory or the program is missing.
	if err := unix.Access(c.Dir+"/.", unix.X_OK); err != nil {
		return 0, fmt.Errorf("the sandbox cannot enter the directory %s: %w", c.Dir, err)
	}
	path, err := lookPath(c)
	if err != nil {
		return 0, err
	}
	pid, err := syscall.ForkExec(path, c.Argv, attr)
	if errors.Is(err, unix.ENOEXEC) {
		// As execvp does for a script with no #! line.
		return syscall.ForkExec("/bin/sh", append([]string{"sh", path}, c.Argv[1:]...), attr)
	}
	return pid, err
}

// lookPath finds c's program as the calling thread sees the file system.
func lookPath(c Command) (string, error) {
	program := c.Argv[0]
	if strings.Contains(program, "/") {
		return program, nil
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range c.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	failure := unix.ENOENT
	for _, dir := range filepath.SplitList(search) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(c.Dir, dir)
		}
		path := filepath.Join(dir, program)
		var st unix.Stat_t
		if unix.Stat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		failure = unix.EACCES
	}
	return "", failure
}
