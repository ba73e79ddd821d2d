package broker

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A call is one trapped system call. Older forms are rewritten to the one that takes a directory.
type call struct {
	*server
	id     uint64
	tid    int
	number uintptr
	args   [6]uint64
}

// int returns argument n as the kernel reads an int.
func (c *call) int(n int) int { return int(int32(c.args[n])) }

// command returns the number of the command that the caller belongs to.
func (c *call) command() uint32 { return c.Family.Number(c.tid) }

func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(c.tid) + "/" + name }

// read fills buf from the caller's memory.
func (c *call) read(address uint64, buf []byte) error {
	return c.transfer(unix.ProcessVMReadv, address, buf)
}

func (c *call) write(address uint64, buf []byte) error {
	return c.transfer(unix.ProcessVMWritev, address, buf)
}

func (c *call) transfer(move func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), address uint64, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}
	n, err := move(c.tid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buf)}}, 0)
	if err == nil && n < len(buf) {
		return unix.EFAULT
	}
	return err
}

func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// text reads the C string at address.
func (c *call) text(address uint64) (string, error) {
	// A piece never crosses into the next page, which may not be mapped.
	var piece [512]byte
	var text []byte
	for len(text) < unix.PathMax {
		part := piece[:min(512, 4096-address%4096)]
		if err := c.read(address, part); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(append(text, part[:end]...)), nil
		}
		text, address = append(text, part...), address+uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}

// status returns a number from a thread's status file, or -1.
func status(tid int, field string, base int) int {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(tid) + "/status")
	// The program's name comes first, and the kernel escapes a line end in it.
	_, rest, _ := strings.Cut(string(text), "\n"+field+":\t")
	line, _, _ := strings.Cut(rest, "\n")
	// A field such as NStgid has a value for each namespace, the innermost last.
	n, err := strconv.ParseInt(line[strings.LastIndexByte(line, '\t')+1:], base, 32)
	if err != nil {
		return -1
	}
	return int(n)
}

func (c *call) process() int { return status(c.tid, "Tgid", 10) }

// masked returns the mode of a new file under the caller's umask.
func (c *call) masked(mode uint64) uint32 {
	return uint32(mode) & 0o7777 &^ (uint32(status(c.tid, "Umask", 8)) & 0o777)
}

// terminal returns the device number of a thread's controlling terminal, or 0.
func terminal(tid int) uint64 {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(tid) + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 5 {
		return 0
	}
	device, _ := strconv.ParseUint(fields[4], 10, 64)
	return device
}
