package broker

import (
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These mirror seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd in linux/seccomp.h.
type (
	notification struct {
		id         uint64
		tid, flags uint32
		number     int32
		arch       uint32
		pc         uint64
		args       [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	addition struct {
		id                          uint64
		flags, source, to, newFlags uint32
	}
)

// A listener is the descriptor on which a filter's calls arrive.
type listener struct {
	fd   int
	late sync.WaitGroup // answers that other goroutines still owe
}

func newListener(fd int) *listener {
	// From Linux 6.6 this runs the broker on the waiting caller's CPU, which halves the cost of a trap.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return &listener{fd: fd}
}

func (l *listener) ioctl(request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

// next waits for a call. It reports false once no process has the filter.
func (l *listener) next() (n notification, ok bool) {
	fds := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, -1); err != nil {
			continue
		}
		if fds[0].Revents&unix.POLLIN != 0 {
			// This fails if a signal has taken the call back.
			if n = (notification{}); l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) == nil {
				return n, true
			}
		} else if fds[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return n, false
		}
	}
}

// waiting reports whether the caller is still in the call, so that its thread id is still its own.
func (l *listener) waiting(id uint64) bool {
	for {
		if err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id)); !errors.Is(err, unix.EINTR) {
			return err == nil
		}
	}
}

// A handler ends with nil for a call that succeeded, with its errno, or with one of these.
var (
	errContinue = errors.New("the kernel runs the call")
	errAnswered = errors.New("the call is answered elsewhere")
)

// A result is how a handler ends a call that returns more than 0.
type result int

func (result) Error() string { return "the call succeeded" }

func (l *listener) answer(id uint64, err error) {
	r := response{id: id}
	value, isResult := errors.AsType[result](err)
	errno, isErrno := errors.AsType[unix.Errno](err)
	switch {
	case err == nil:
	case errors.Is(err, errAnswered):
		return
	case errors.Is(err, errContinue):
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case isResult:
		r.value = int64(value)
	case isErrno:
		r.errno = -int32(errno)
	default:
		r.errno = -int32(unix.EACCES)
	}
	// Any other failure means that the caller was killed.
	for errors.Is(l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)), unix.EINTR) {
	}
}

// answerLater leaves a call that may block to a goroutine of its own.
func (l *listener) answerLater(id uint64, work func() error) error {
	l.late.Go(func() { l.answer(id, work()) })
	return errAnswered
}

// give puts a copy of fd among the caller's descriptors, and returns its number there.
// With answer, that is also the call's result. The goroutine must be locked to its thread.
func (l *listener) give(id uint64, fd int, closeOnExec, answer bool) (int, error) {
	a := addition{id: id, source: uint32(fd)}
	if closeOnExec {
		a.newFlags = unix.O_CLOEXEC
	}
	if answer {
		a.flags = unix.SECCOMP_ADDFD_FLAG_SEND
	}
	// The kernel counts the call as answered as soon as it is asked. If a signal of
	// Go's interrupted that, the caller would be told that its file is descriptor 0.
	var all, old unix.Sigset_t
	all.Val[0] = ^uint64(0)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &all, &old)
	theirs, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(&a)))
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	if errno != 0 {
		return -1, errno
	}
	return int(theirs), nil
}

func (l *listener) close() {
	l.late.Wait()
	unix.Close(l.fd)
}
