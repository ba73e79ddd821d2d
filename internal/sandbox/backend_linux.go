package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/confine"
)

// detect returns the best back end, and what keeps it from being the full tier. try
// starts a supervisor for one.
func detect(o Options, try func(backend) error) (backend, Shortfall) {
	abi := confine.ABI()
	if o.maxABI != 0 {
		abi = min(abi, o.maxABI)
	}
	if abi < 1 {
		return missingSandbox(Shortfall{
			What: "there is no sandbox, because Landlock is missing from this kernel or switched off",
			Fix:  "Use Linux 5.13 or later with landlock in the lsm= boot parameter (in a container, the seccomp profile must allow its calls too), or accept the risk with --sandbox danger-full-access",
		})
	}
	noBroker := func(owner bool) error { return cmp.Or(o.noBroker, broker.Probe(owner)) }
	basic := func() backend {
		if err := noBroker(false); err != nil {
			return landlockOnly{abi: abi, noBroker: err}
		}
		return brokered{abi: abi}
	}
	if o.Tier == Basic {
		return basic(), Shortfall{}
	}
	full := namespaced{abi: abi, noBroker: noBroker(true)}
	if err := try(full); err != nil {
		b, cost := basic(), "commands run more slowly, and share /tmp and the list of processes with the host"
		if !b.abilities().broker {
			cost = "commands can read secret files in the workspace, control files are audited but not locked, and /tmp is closed"
		}
		return b, Shortfall{fmt.Sprintf("only the basic sandbox tier is available (%v): %s", err, cost), namespaceFix(), ""}
	}
	return full, Shortfall{}
}

func landlockABI() int { return confine.ABI() }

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

// A gap is what a Landlock below some ABI leaves open or breaks.
type gap struct {
	abi          int
	what, breaks string
}

func gapsBelow(abi int, all ...gap) (gaps []Shortfall) {
	for _, g := range append([]gap{{confine.ABIRefer, "a command cannot rename or link a file across directories", ""}}, all...) {
		if abi < g.abi {
			gaps = append(gaps, Shortfall{g.what, fmt.Sprintf("Use a kernel with Landlock ABI %d or later; this one has %d", g.abi, abi), g.breaks})
		}
	}
	return gaps
}

// brokerGap says what is lost without a broker.
func brokerGap(why error, more, breaks string) []Shortfall {
	if why == nil {
		return nil
	}
	return []Shortfall{{
		What:   fmt.Sprintf("there is no broker (%v), so belay cannot tell your changes from a command's, nor guard the network%s", why, more),
		Fix:    "Use Linux 5.19 or later with kernel.yama.ptrace_scope at 0 or 1; under WSL 2, switch mirrored networking off",
		breaks: "network attribution " + breaks,
	}}
}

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
