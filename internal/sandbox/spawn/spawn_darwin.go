package spawn

import (
	"os"
	"syscall"
)

// Executable returns a path that starts this very binary.
func Executable() (string, error) { return os.Executable() }

func attempts(Kind) []*syscall.SysProcAttr { return []*syscall.SysProcAttr{{Setpgid: true}} }
