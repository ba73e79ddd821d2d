package sandbox

import (
	"os/exec"
	"os/signal"
	"syscall"

	"belay/internal/sandbox/seatbelt"
)

func detect(Options, func(backend) error) (backend, Shortfall) {
	probe := seatbelt.Wrap(seatbelt.Rights{Read: []string{"/"}}, []string{"/usr/bin/true"})
	output, err := exec.Command(probe[0], probe[1:]...).CombinedOutput()
	return seatbeltBackend(string(output), err)
}

func landlockABI() int { return 0 }

// withoutTTOU runs f with SIGTTOU ignored.
func withoutTTOU(f func()) {
	signal.Ignore(syscall.SIGTTOU)
	defer signal.Reset(syscall.SIGTTOU)
	f()
}
