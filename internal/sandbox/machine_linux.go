package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/guard"
	"belay/internal/sandbox/confine"
)

// inspect finds the tier. tryNamespaces starts a supervisor in namespaces.
func inspect(o Options, tryNamespaces func() error) machine {
	m := machine{tier: Basic, abi: confine.ABI()}
	if o.maxABI != 0 {
		m.abi = min(m.abi, o.maxABI)
	}
	if m.abi < 1 {
		return machine{tier: None, lack: Shortfall{
			What: "there is no sandbox, because Landlock is missing from this kernel or switched off",
			Fix:  "Use Linux 5.13 or later with landlock in the lsm= boot parameter (in a container, the seccomp profile must allow its calls too), or accept the risk with --sandbox danger-full-access",
		}}
	}
	if o.Tier == Basic {
		return m
	}
	if err := tryNamespaces(); err != nil {
		m.lack = Shortfall{
			What: fmt.Sprintf("only the basic sandbox tier is available (%v): commands can read secret files in the workspace, control files are audited but not locked, and /tmp is closed", err),
			Fix:  namespaceFix(),
		}
		return m
	}
	m.tier = Full
	return m
}

func namespaceFix() string {
	for _, knob := range []struct{ name, closed, open string }{
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"user.max_user_namespaces", "0", "15000"},
	} {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(knob.name, ".", "/"))
		if strings.TrimSpace(string(value)) == knob.closed {
			return fmt.Sprintf("For the full tier, allow user namespaces: sudo sysctl %s=%s", knob.name, knob.open)
		}
	}
	return "For the full tier, allow user namespaces; in Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
}

// mounts reports whether commands get a root of their own.
func (m machine) mounts() bool { return m.tier == Full }

// gaps lists what an old Landlock leaves open or breaks in the machine's tier.
func (m machine) gaps() (gaps []Shortfall) {
	for _, gap := range []struct {
		abi        int
		tier, what string
	}{
		{confine.ABIRefer, "", "a command cannot rename or link a file across directories"},
		{confine.ABIScopes, Full, "with the network open, a command can reach the host's abstract Unix sockets"},
		{confine.ABIScopes, Basic, "a command can signal the user's other processes"},
		{confine.ABIUnixSockets, Full, "a command can reach a host server whose Unix socket lies inside a grant"},
		{confine.ABIUnixSockets, Basic, "a command cannot use named Unix sockets, not even its own"},
	} {
		if m.tier != None && m.abi < gap.abi && (gap.tier == "" || gap.tier == m.tier) {
			gaps = append(gaps, Shortfall{gap.what, fmt.Sprintf("Use a kernel with Landlock ABI %d or later; this one has %d", gap.abi, m.abi)})
		}
	}
	return gaps
}

// wrap returns argv as it is: on Linux the supervisor does the confining.
func (machine) wrap(_ *view, _ guard.Plan, argv []string) []string { return argv }

// withoutTTOU runs f with SIGTTOU blocked.
func withoutTTOU(f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var set, old unix.Sigset_t
	set.Val[0] = 1 << (unix.SIGTTOU - 1)
	if unix.PthreadSigmask(unix.SIG_BLOCK, &set, &old) == nil {
		f()
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	}
}
