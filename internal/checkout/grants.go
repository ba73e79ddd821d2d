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
)

// An Allowance is an access that a person gave, and how long it lasts.
type Allowance struct {
	policy.Access
	Span policy.Span
}

// Allow gives what a person has agreed to. a must have come from Policy().Resolve. A missing
// directory that is to be writable is created. What is allowed Once lasts until EndOnce.
func (c *Checkout) Allow(ctx context.Context, a policy.Access, span policy.Span) error {
	c.granting.Lock()
	defer c.granting.Unlock()
	if a.Path != "" {
		// A command may have changed the way to it while the person made up their mind.
		if now, err := c.Policy().Resolve(a); err != nil || now != a {
			return cmp.Or(err, fmt.Errorf("%s changed while the question was open, so it is not granted: ask again", a.Path))
		}
		if _, err := os.Lstat(a.Path); err != nil && !a.Write {
			return fmt.Errorf("%w; only a directory that is to be written is created", err)
		} else if err != nil {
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
	if span == policy.Always {
		return c.Config.Grants().Add(a)
	}
	return nil
}

// EndOnce takes back all that was allowed Once.
func (c *Checkout) EndOnce() (err error) {
	c.granting.Lock()
	defer c.granting.Unlock()
	for _, a := range c.once {
		err = errors.Join(err, c.Sandbox.Revoke(context.Background(), a))
	}
	c.once = nil
	return err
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
		}
	}
	if len(revoked) == 0 {
		return nil, fmt.Errorf("%s was not allowed this way, so there is nothing to revoke; --list shows what is", a)
	}
	return revoked, err
}
