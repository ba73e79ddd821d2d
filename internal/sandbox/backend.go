package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"belay/internal/policy"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/protect"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/spawn"
	"belay/internal/sandbox/supervisor"
)

// A backend is one way for the kernel to confine commands.
type backend interface {
	tier() string
	abilities() abilities
	// gaps lists what it leaves open or breaks on this kernel.
	gaps() []Shortfall
	// namespaces returns those that the supervisor of its commands needs.
	namespaces(*policy.Policy) spawn.Kind
	// compile fills in what the supervisor enforces of the profile's policy.
	compile(*profile) error
	// setProtections applies to the commands that start from now on.
	setProtections(*supervisor.Supervisor, *broker.Broker, []rootfs.Protection) error
	// wrap returns the arguments that start a command.
	wrap(p *policy.Policy, plan protect.Plan, argv []string) []string
}

// abilities are what the rest of belay may leave to a back end.
type abilities struct {
	standIns    bool // it shows stand-ins for secrets, and locks control files
	privateTemp bool // commands have a /tmp of their own
	proxy       bool // it can keep commands to some hosts
	broker      bool // it knows which command changes a file or wants an address
}

// unconfined is the back end of danger-full-access. The others take their defaults from it.
type unconfined struct{}

func (unconfined) tier() string                         { return None }
func (unconfined) abilities() abilities                 { return abilities{} }
func (unconfined) gaps() []Shortfall                    { return nil }
func (unconfined) namespaces(*policy.Policy) spawn.Kind { return spawn.Kind{} }

func (unconfined) compile(p *profile) error {
	p.spec.Unconfined = true
	return nil
}

func (unconfined) setProtections(*supervisor.Supervisor, *broker.Broker, []rootfs.Protection) error {
	return nil
}

func (unconfined) wrap(_ *policy.Policy, _ protect.Plan, argv []string) []string { return argv }

// missing is the back end of a machine that has no sandbox. It refuses every command.
type missing struct {
	unconfined
	why Shortfall
}

func missingSandbox(why Shortfall) (backend, Shortfall) {
	why.breaks = promises
	return missing{why: why}, why
}

func (m missing) compile(*profile) error {
	return fmt.Errorf("the command was not run: %s. %s", m.why.What, m.why.Fix)
}

// A Report says what this machine can enforce.
type Report struct {
	Tier        string
	LandlockABI int             // 0 without Landlock, and on macOS
	Broker      bool            // belay knows which command changes a file or wants an address
	Promises    map[string]bool // by the names in docs/security.md
	Shortfalls  []Shortfall
}

// A Shortfall is a protection that the machine lacks, and how to get it.
type Shortfall struct {
	What, Fix string
	breaks    string // the promises that do not hold because of it
}

// promises are what a command cannot do, and what belay knows, on a machine with no shortfall.
const promises = "files attributes secrets control_files signals process_list unix_sockets terminals lifetime network attribution limits"

// Probe tries the kernel's features for a setting of [Options.Tier], and leaves nothing behind.
func Probe(tier string) Report {
	b, lack := detect(Options{Tier: tier}, func(backend) error {
		s, err := supervisor.Launch(supervisor.Options{Kind: spawn.Kind{Namespaces: true}})
		if err == nil {
			s.Close()
		}
		return err
	})
	r := Report{Tier: b.tier(), LandlockABI: landlockABI(), Broker: b.abilities().broker}
	if lack.What != "" {
		r.Shortfalls = append(r.Shortfalls, lack)
	}
	r.Shortfalls = append(r.Shortfalls, b.gaps()...)
	r.Promises = map[string]bool{}
	for name := range strings.FieldsSeq(promises) {
		r.Promises[name] = !slices.ContainsFunc(r.Shortfalls, func(s Shortfall) bool { return slices.Contains(strings.Fields(s.breaks), name) })
	}
	return r
}
