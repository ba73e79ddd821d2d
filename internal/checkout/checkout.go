package checkout

import (
	"errors"
	"sync"
	"sync/atomic"

	"belay/internal/config"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox"
	"belay/internal/sandbox/limit"
	"belay/internal/secret"
	"belay/internal/undo"
	"belay/internal/workspace"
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

	claiming sync.Mutex // guards lease, and lets one Claim run at a time
	lease    *safefile.Lease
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
		err = c.openUndo()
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

// Claim takes the lease and opens undo, unless that is done already. If another
// process has the lease, the error is a *safefile.HeldError.
func (c *Checkout) Claim() error {
	c.claiming.Lock()
	defer c.claiming.Unlock()
	if c.Undo() != nil {
		return nil
	}
	if c.Config.Lease && c.lease == nil {
		held, err := safefile.AcquireLease(c.Config.DataDir, c.Config.Root)
		if err != nil {
			return err
		}
		c.lease = held
	}
	return c.openUndo()
}

func (c *Checkout) openUndo() error {
	cfg := c.Config
	// A write that a kill cut off is finished first, or half of it would count as a turn's work.
	notes, err := workspace.Open(c.Policy(), workspace.Options{DataDir: cfg.DataDir}).Recover()
	if err != nil {
		return err
	}
	for _, note := range notes {
		c.notify(note)
	}
	o := undo.Options{
		DataDir: cfg.DataDir, Policy: c.Policy(), MaxBytes: cfg.Limits.CheckpointBytes, Notify: c.notify, Redactor: c.Redactor,
	}
	if c.Sandbox != nil {
		o.IsSecretFile = c.Sandbox.Guard().IsSecretFile
	}
	store, err := undo.Open(o)
	if err == nil {
		c.undo.Store(store)
	}
	return err
}

// Undo returns the checkout's undo history, or nil before Claim.
func (c *Checkout) Undo() *undo.Store { return c.undo.Load() }

// Close ends every command, then the turn if one is open, and gives up the lease.
func (c *Checkout) Close() (err error) {
	if c.Sandbox != nil {
		err = c.Sandbox.Close()
	}
	c.claiming.Lock()
	defer c.claiming.Unlock()
	if store := c.undo.Load(); store != nil {
		err = errors.Join(err, store.Close())
	}
	c.lease.Release()
	return err
}
