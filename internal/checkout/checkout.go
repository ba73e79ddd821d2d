package checkout

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"belay/internal/config"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox"
	"belay/internal/sandbox/limit"
	"belay/internal/secret"
	"belay/internal/undo"
)

// Options are for [Open] and [OpenHistory]. All are optional.
type Options struct {
	// Redactor learns the checkout's secrets. The default is NewRedactor's.
	Redactor *secret.Redactor
	// Warn gets the sandbox's warnings, and Notify what recovery and undo have to say.
	// Both are called from any goroutine, and must not call Claim or Close.
	Warn, Notify func(string)
}

// A Checkout is an open project. It is safe for concurrent use.
type Checkout struct {
	Config   *config.Config
	Redactor *secret.Redactor
	Sandbox  *sandbox.Sandbox // nil after OpenHistory

	policy *policy.Policy
	notify func(string)
	undo   atomic.Pointer[undo.Store]

	granting sync.Mutex      // guards once and stored
	stored   []policy.Access // as of the last Refresh
	once     []policy.Access

	claiming sync.Mutex // guards the rest
	claimed  bool
	lease    *safefile.Lease
	jobTimer *time.Timer
}

// Open makes the policy and starts the sandbox. The caller must Close the checkout.
func Open(cfg *config.Config, o Options) (*Checkout, error) {
	c, err := withPolicy(cfg, o)
	if err != nil {
		return nil, err
	}
	limits := limit.Limits{MemoryMB: cfg.Limits.MemoryMB, Processes: cfg.Limits.Processes, FreeDiskMB: cfg.Limits.FreeDiskMB}
	c.Sandbox, err = sandbox.Open(c.policy, sandbox.Options{Tier: cfg.Sandbox.Tier, Limits: limits, CacheMB: cfg.Limits.CacheMB, Redactor: c.Redactor, Notify: o.Warn})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// OpenGrants opens the checkout only to change its stored grants. It needs no Close.
func OpenGrants(cfg *config.Config) (*Checkout, error) { return withPolicy(cfg, Options{}) }

// OpenHistory opens undo with no sandbox, for a command that starts no turn. With
// claim it takes the lease, so that it may change files. The caller must Close the checkout.
func OpenHistory(cfg *config.Config, claim bool, o Options) (*Checkout, error) {
	c, err := withPolicy(cfg, o)
	if err != nil {
		return nil, err
	}
	if claim {
		err = c.Claim()
	} else {
		_, err = c.History()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func withPolicy(cfg *config.Config, o Options) (*Checkout, error) {
	p, err := NewPolicy(cfg)
	if err != nil {
		return nil, err
	}
	if o.Redactor == nil {
		o.Redactor = NewRedactor(cfg)
	}
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	return &Checkout{Config: cfg, Redactor: o.Redactor, policy: p, stored: p.Stored(), notify: o.Notify}, nil
}

// Policy returns the policy in force.
func (c *Checkout) Policy() *policy.Policy {
	if c.Sandbox != nil {
		return c.Sandbox.Policy()
	}
	return c.policy
}
