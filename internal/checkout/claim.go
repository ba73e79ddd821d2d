package checkout

import (
	"errors"
	"time"

	"belay/internal/safefile"
	"belay/internal/undo"
	"belay/internal/workspace"
)

// jobPoll is how often a checkout that only its jobs hold looks whether they have ended.
const jobPoll = 100 * time.Millisecond

// Claim takes the lease, opens undo, and finishes what a killed belay left half done. If
// another process has the lease, the error is a *safefile.HeldError. Claims do not nest.
func (c *Checkout) Claim() error {
	c.claiming.Lock()
	defer c.claiming.Unlock()
	if c.claimed {
		return nil
	}
	if c.Config.Lease && c.lease == nil {
		held, err := safefile.AcquireLease(c.Config.DataDir, c.Config.Root)
		if err != nil {
			return err
		}
		c.lease = held
	}
	if err := c.openUndo(); err != nil {
		c.releaseIfIdle()
		return err
	}
	c.claimed = true
	return nil
}

// Release ends a Claim. The lease is given up once no command that can write is left.
func (c *Checkout) Release() {
	c.claiming.Lock()
	defer c.claiming.Unlock()
	c.claimed = false
	c.releaseIfIdle()
}

func (c *Checkout) releaseIfIdle() {
	if store := c.Undo(); store != nil {
		idle, err := store.Settle()
		if err != nil {
			c.notify("the checkpoint of a background job is incomplete: " + err.Error())
		}
		if !idle {
			c.awaitJobs()
			return
		}
	}
	c.lease.Release()
	c.lease = nil
}

func (c *Checkout) awaitJobs() {
	if c.jobTimer != nil {
		c.jobTimer.Reset(jobPoll)
		return
	}
	c.jobTimer = time.AfterFunc(jobPoll, func() {
		c.claiming.Lock()
		defer c.claiming.Unlock()
		if !c.claimed {
			c.releaseIfIdle()
		}
	})
}

// History opens undo without the lease, which is enough to read it.
func (c *Checkout) History() (*undo.Store, error) {
	c.claiming.Lock()
	defer c.claiming.Unlock()
	if c.Undo() == nil {
		if err := c.openUndo(); err != nil {
			return nil, err
		}
	}
	return c.Undo(), nil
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
	if store := c.Undo(); store != nil {
		return store.Resume()
	}
	o := undo.Options{
		DataDir: cfg.DataDir, Policy: c.Policy, MaxBytes: cfg.Limits.CheckpointBytes, Notify: c.notify, Redactor: c.Redactor,
	}
	if box := c.Sandbox; box != nil {
		guard := box.Guard()
		o.IsSecretFile, o.FindSecrets, o.Watcher, o.Commands = guard.IsSecretFile, guard.Sync, guard.Watcher(), box
		o.IsFixture = guard.IsFixture
	}
	store, err := undo.Open(o)
	if err != nil {
		return err
	}
	if c.undo.Store(store); c.Sandbox != nil {
		c.Sandbox.Observe(store.Changing)
	}
	return nil
}

// Undo returns the checkout's undo history, or nil before Claim and History.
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
