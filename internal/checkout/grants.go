package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/tool"
)

// An Allowance is an access that a person gave, and how long it lasts.
type Allowance struct {
	policy.Access
	Span policy.Span
}

// Allow gives what a person has agreed to. a must have come from Policy().Resolve. A missing
// directory that is to be writable is created. What is allowed Once lasts until Spend.
func (c *Checkout) Allow(ctx context.Context, a policy.Access, span policy.Span) error {
	c.granting.Lock()
	defer c.granting.Unlock()
	if a.Path != "" {
		// A command may have changed the way to it while the person made up their mind.
		if now, err := c.Policy().Resolve(a); err != nil || now != a {
			return cmp.Or(err, fmt.Errorf("%s changed while the question was open, so it is not granted: ask again", a.Path))
		}
		if err := checkPresent(a); err != nil {
			return err
		}
		if _, err := os.Lstat(a.Path); err != nil {
			if err := os.MkdirAll(a.Path, 0o755); err != nil {
				return err
			}
		}
	}
	had := slices.Contains(c.Policy().Allowed(), a)
	if c.Sandbox != nil && !had {
		if err := c.Sandbox.Grant(ctx, a); err != nil {
			return err
		}
	}
	if span != policy.Once {
		c.once = slices.DeleteFunc(c.once, func(o policy.Access) bool { return o == a })
	} else if !had {
		c.once = append(c.once, a)
	}
	c.markBrief()
	if span != policy.Always {
		return nil
	}
	c.stored = append(c.stored, a)
	return c.Config.Grants().Add(a)
}

func checkPresent(a policy.Access) error {
	if _, err := os.Lstat(a.Path); err != nil && a.Path != "" && !a.Write {
		return fmt.Errorf("%s cannot be granted: %w; only a directory that is to be written is created", a.Path, errors.Unwrap(err))
	}
	return nil
}

// markBrief keeps a command from leaving a process behind that would hold on to what was allowed once.
func (c *Checkout) markBrief() {
	if c.Sandbox != nil {
		c.Sandbox.SetBrief(len(c.once) > 0)
	}
}

// Refresh takes in the grants that another process has stored or revoked.
func (c *Checkout) Refresh(ctx context.Context) error {
	c.granting.Lock()
	defer c.granting.Unlock()
	stored, _ := c.Config.Grants().List() // a damaged one grants nothing
	if c.Sandbox == nil {
		return nil
	}
	for _, a := range c.stored {
		if !slices.Contains(stored, a) {
			if err := c.Sandbox.Revoke(ctx, a); err != nil {
				return err
			}
		}
	}
	for _, a := range stored {
		if slices.Contains(c.stored, a) {
			continue
		}
		c.once = slices.DeleteFunc(c.once, func(o policy.Access) bool { return o == a })
		if err := c.Sandbox.Grant(ctx, a); err != nil {
			c.notify(err.Error())
		}
	}
	c.stored = stored
	c.markBrief()
	return nil
}

// Spend takes back what was allowed Once, if a call with the effect e could use it.
func (c *Checkout) Spend(e tool.Effect) (err error) {
	c.granting.Lock()
	defer c.granting.Unlock()
	c.once = slices.DeleteFunc(c.once, func(a policy.Access) bool {
		paths := e.Reads
		if a.Write { // a file is read before it is edited
			paths = e.Writes
		}
		used := e.Command != "" || a.Host != "" && e.Host != "" ||
			a.Path != "" && slices.ContainsFunc(paths, func(path string) bool { return safefile.Within(path, a.Path) })
		if used {
			err = errors.Join(err, c.Sandbox.Revoke(context.Background(), a))
		}
		return used
	})
	c.markBrief()
	return err
}

func (c *Checkout) forget(a policy.Access) {
	c.granting.Lock()
	defer c.granting.Unlock()
	same := func(o policy.Access) bool { return o == a }
	c.once, c.stored = slices.DeleteFunc(c.once, same), slices.DeleteFunc(c.stored, same)
	c.markBrief()
}

// Allowances lists what is allowed beyond the settings.
func (c *Checkout) Allowances() (list []Allowance) {
	c.granting.Lock()
	defer c.granting.Unlock()
	stored, _ := c.Config.Grants().List() // the policy warns of a damaged one
	for _, a := range stored {
		list = append(list, Allowance{a, policy.Always})
	}
	for _, a := range c.Policy().Allowed() {
		if slices.Contains(c.once, a) {
			list = append(list, Allowance{a, policy.Once})
		} else if !slices.Contains(stored, a) {
			list = append(list, Allowance{a, policy.Session})
		}
	}
	return list
}

// Revoke takes back each allowance of the path, host or integration that a names, and returns them.
// With a.Write it takes back only the right to write.
func (c *Checkout) Revoke(ctx context.Context, a policy.Access) (revoked []Allowance, err error) {
	spelled, resolved := c.Policy().Locate(a.Path)
	for _, had := range c.Allowances() {
		samePath := a.Path != "" && slices.Contains([]string{spelled, resolved}, filepath.Clean(had.Path)) && (had.Write || !a.Write)
		if !samePath && had.Access != (policy.Access{Host: strings.ToLower(a.Host), Integration: a.Integration}) {
			continue
		}
		revoked, err = append(revoked, had), errors.Join(err, c.Config.Grants().Remove(had.Access))
		if c.Sandbox != nil {
			err = errors.Join(err, c.Sandbox.Revoke(ctx, had.Access))
			c.forget(had.Access)
		}
	}
	if len(revoked) == 0 {
		return nil, fmt.Errorf("%s was not allowed this way, so there is nothing to revoke; --list shows what is", a)
	}
	return revoked, err
}
