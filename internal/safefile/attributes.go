package safefile

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// maxAttribute is the most that Linux stores in one extended attribute, or lists of their names.
const maxAttribute = 64 << 10

// Attributes returns the extended attributes of f, with its access control list on Linux.
func Attributes(f *os.File) map[string][]byte {
	fd := int(f.Fd())
	if n, err := unix.Flistxattr(fd, nil); err != nil || n == 0 {
		return nil
	}
	buf := make([]byte, maxAttribute)
	n, err := unix.Flistxattr(fd, buf)
	if err != nil {
		return nil
	}
	values := map[string][]byte{}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(buf[:n]), "\x00"), "\x00") {
		// A write takes a program's capabilities away, and the other two vouch for the old content.
		if name == "security.capability" || name == "security.ima" || name == "security.evm" {
			continue
		}
		if n, err := unix.Fgetxattr(fd, name, buf); err == nil {
			values[name] = append([]byte{}, buf[:n]...)
		}
	}
	return values
}

// SetAttributes sets those that the user may. The system gives a new file the others itself.
func SetAttributes(f *os.File, values map[string][]byte) {
	for name, value := range values {
		_ = unix.Fsetxattr(int(f.Fd()), name, value, 0)
	}
}
