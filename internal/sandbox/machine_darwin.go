package sandbox

import (
	"os/exec"
	"os/signal"
	"syscall"

	"belay/internal/guard"
	"belay/internal/sandbox/seatbelt"
)

func inspect(Options, func() error) machine {
	probe := seatbelt.Wrap(seatbelt.Rights{Read: []string{"/"}}, []string{"/usr/bin/true"})
	output, err := exec.Command(probe[0], probe[1:]...).CombinedOutput()
	return seatbeltMachine(string(output), err)
}

// mounts reports whether commands get a root of their own.
func (machine) mounts() bool { return false }

func (m machine) gaps() []Shortfall {
	if m.tier == None {
		return nil
	}
	return []Shortfall{{
		What: "on macOS /tmp is closed, there is no network allowlist, and a daemon can outlive its command",
		Fix:  "For all of the sandbox, run belay in a Linux virtual machine",
	}}
}

// wrap puts sandbox-exec in front of argv, unless belay is inside Seatbelt already.
func (m machine) wrap(v *view, plan guard.Plan, argv []string) []string {
	if m.tier != Full {
		return argv
	}
	return seatbelt.Wrap(seatbeltRights(v.policy, plan), argv)
}

// withoutTTOU runs f with SIGTTOU ignored.
func withoutTTOU(f func()) {
	signal.Ignore(syscall.SIGTTOU)
	defer signal.Reset(syscall.SIGTTOU)
	f()
}
