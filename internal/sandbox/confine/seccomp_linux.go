package confine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Action is a filter's answer to a system call.
type Action uint32

// Allow lets the call run; Kill ends the process; Notify hands the call to the filter's listener.
const (
	Allow  Action = unix.SECCOMP_RET_ALLOW
	Kill   Action = unix.SECCOMP_RET_KILL_PROCESS
	Notify Action = unix.SECCOMP_RET_USER_NOTIF
)

// Errno makes the call fail with err.
func Errno(err syscall.Errno) Action { return Action(unix.SECCOMP_RET_ERRNO | uint32(err)) }

// A Cond tests 32 bits of one argument.
type Cond struct {
	offset, mask, value uint32
	negated             bool
}

// Offsets in struct seccomp_data. Both supported architectures are little-endian.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
)

// ArgMasked holds when the low half of argument n, under mask, equals value. The
// kernel ignores the high half of an int, so a test of all 64 bits could be dodged.
func ArgMasked(n int, mask, value uint32) Cond {
	return Cond{offset: offsetArgs + 8*uint32(n), mask: mask, value: value}
}

// ArgIs holds when the low half of argument n equals value.
func ArgIs(n int, value uint32) Cond { return ArgMasked(n, ^uint32(0), value) }

// ArgHasAny holds when argument n has at least one of bits set.
func ArgHasAny(n int, bits uint32) Cond { return ArgMasked(n, bits, 0).Not() }

// ArgIsNull holds, all together, when the pointer in argument n is null.
func ArgIsNull(n int) []Cond {
	high := ArgIs(n, 0)
	high.offset += 4
	return []Cond{ArgIs(n, 0), high}
}

// Not returns the opposite test.
func (c Cond) Not() Cond {
	c.negated = !c.negated
	return c
}

// A Rule answers one system call when all of its conditions hold.
type Rule struct {
	Syscall uintptr
	If      []Cond
	Action  Action
}

// A Filter answers each system call by its first matching rule, or by Default.
// A call made through a foreign ABI (i386, x32, 32-bit Arm) kills the process,
// since the numbers in the rules do not apply to it.
type Filter struct {
	Rules   []Rule
	Default Action
}

// maxConds keeps a rule's jumps within BPF's eight bits.
const maxConds = 64

func (f Filter) compile() ([]unix.SockFilter, error) {
	var arch uint32
	switch runtime.GOARCH {
	case "amd64":
		arch = unix.AUDIT_ARCH_X86_64
	case "arm64":
		arch = unix.AUDIT_ARCH_AARCH64
	default:
		return nil, errors.New("seccomp filters are built for amd64 and arm64 only")
	}
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		and     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifAny   = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		answer  = unix.BPF_RET | unix.BPF_K
		x32Bit  = 0x40000000
	)
	program := []unix.SockFilter{
		{Code: load, K: offsetArch},
		{Code: ifEqual, K: arch, Jf: 3},
		{Code: load, K: offsetNumber},
		{Code: ifEqual, K: ^uint32(0), Jt: 2}, // a tracer's "skip this call"
		{Code: ifAny, K: x32Bit, Jf: 1},
		{Code: answer, K: uint32(Kill)},
	}
	for _, rule := range f.Rules {
		if len(rule.If) > maxConds {
			return nil, fmt.Errorf("a seccomp rule has more than %d conditions", maxConds)
		}
		// body counts the instructions after the test of the call's number.
		body := uint8(3*len(rule.If) + 1)
		program = append(program, unix.SockFilter{Code: ifEqual, K: uint32(rule.Syscall), Jf: body})
		for _, c := range rule.If {
			body -= 3
			test := unix.SockFilter{Code: ifEqual, K: c.value, Jf: body}
			if c.negated {
				test.Jt, test.Jf = body, 0
			}
			program = append(program, unix.SockFilter{Code: load, K: c.offset}, unix.SockFilter{Code: and, K: c.mask}, test)
		}
		program = append(program, unix.SockFilter{Code: answer, K: uint32(rule.Action)})
		if len(rule.If) > 0 {
			program = append(program, unix.SockFilter{Code: load, K: offsetNumber})
		}
	}
	program = append(program, unix.SockFilter{Code: answer, K: uint32(f.Default)})
	if len(program) > unix.BPF_MAXINSNS {
		return nil, fmt.Errorf("a seccomp filter has more than %d instructions", unix.BPF_MAXINSNS)
	}
	return program, nil
}

// Bytes returns the filter as an array of struct sock_filter, for a process that
// installs it itself.
func (f Filter) Bytes() ([]byte, error) {
	program, err := f.compile()
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, program)
}

// Install adds the filter to the calling thread.
func (f Filter) Install() error {
	program, err := f.Bytes()
	if err == nil {
		_, err = install(program, 0)
	}
	return err
}

// InstallEverywhere adds the filter to every thread of the process.
func (f Filter) InstallEverywhere() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	program, err := f.Bytes()
	if err == nil {
		_, err = install(program, unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH)
	}
	return err
}

// Listen adds the filter that [Filter.Bytes] gave to the calling thread, and returns its
// listener. A thread can have only one. Once the listener has taken a call, only a fatal
// signal interrupts it, so that no call is performed twice.
func Listen(program []byte) (listener int, err error) {
	return install(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
}

func install(program []byte, flags uintptr) (int, error) {
	if err := noNewPrivileges(); err != nil {
		return -1, err
	}
	prog := unix.SockFprog{Len: uint16(len(program) / unix.SizeofSockFilter), Filter: (*unix.SockFilter)(unsafe.Pointer(&program[0]))}
	// Before Linux 5.16 a filter also turned on a costly mitigation, which
	// protects the filtered process and not the host.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return -1, fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return int(fd), nil
}
