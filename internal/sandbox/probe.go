package sandbox

import "belay/internal/sandbox/supervisor"

// A Report says what this machine can enforce.
type Report struct {
	Tier        string
	LandlockABI int // 0 without Landlock, and on macOS
	Shortfalls  []Shortfall
}

// A Shortfall is a protection that the machine lacks, and how to get it.
type Shortfall struct{ What, Fix string }

// Probe tries the kernel's features, and leaves nothing behind.
func Probe() Report {
	m := inspect(Options{}, func() error {
		s, err := supervisor.Launch(supervisor.Options{Namespaces: true})
		if err == nil {
			s.Close()
		}
		return err
	})
	r := Report{Tier: m.tier, LandlockABI: m.abi}
	if m.lack.What != "" {
		r.Shortfalls = append(r.Shortfalls, m.lack)
	}
	r.Shortfalls = append(r.Shortfalls, m.gaps()...)
	return r
}

// A machine is what the kernel offers one session.
type machine struct {
	tier string
	abi  int
	lack Shortfall // why the tier is not Full, unless that was asked for
}
