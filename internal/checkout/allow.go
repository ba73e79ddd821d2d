package checkout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"belay/internal/policy"
)

// An AllowRequest is what a person typed after "belay allow" or "/allow".
type AllowRequest struct {
	Paths, Hosts, Integrations []string
	Write, List, Revoke        bool
	Span                       policy.Span
}

// Register adds the flags that fill r. The paths are the remaining arguments.
func (r *AllowRequest) Register(flags *pflag.FlagSet) {
	flags.BoolVar(&r.Write, "write", false, "let the path be written too; a missing directory is created")
	flags.StringArrayVar(&r.Hosts, "host", nil, "let commands send anything to this `HOST[:PORT]`")
	flags.StringArrayVar(&r.Integrations, "integration", nil, "let commands use the credentials of the tool `NAME`")
	flags.BoolVar(&r.List, "list", false, "show what is allowed")
	flags.BoolVar(&r.Revoke, "revoke", false, "take back what the other arguments name")
}

func (r *AllowRequest) named() (list []policy.Access) {
	for _, path := range r.Paths {
		list = append(list, policy.Access{Path: path, Write: r.Write})
	}
	for _, host := range r.Hosts {
		list = append(list, policy.Access{Host: host})
	}
	for _, name := range r.Integrations {
		list = append(list, policy.Access{Integration: name})
	}
	return list
}

// Apply carries r out, and returns what it allowed, revoked or lists. One bad name among several allows none.
func (c *Checkout) Apply(ctx context.Context, r AllowRequest) (done []Allowance, err error) {
	named := r.named()
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	switch {
	case r.List && (len(named) > 0 || r.Revoke || r.Write):
		return nil, errors.New("--list takes no other argument")
	case r.List:
		return c.Allowances(), nil
	case len(named) == 0:
		return nil, errors.New("name a PATH, --host HOST or --integration NAME; --list shows what is allowed")
	case r.Write && len(r.Paths) == 0:
		return nil, errors.New("--write goes with a path")
	case r.Revoke:
		for _, a := range named {
			revoked, failed := c.Revoke(ctx, a)
			done, err = append(done, revoked...), errors.Join(err, failed)
		}
		return done, err
	}
	for i, a := range named {
		if named[i], err = c.Policy().Resolve(a); err != nil {
			return nil, err
		}
		if err := checkPresent(named[i]); err != nil {
			return nil, err
		}
	}
	for _, a := range named {
		if err := c.Allow(ctx, a, r.Span); err != nil {
			return done, err
		}
		done = append(done, Allowance{a, r.Span})
	}
	return done, nil
}

// Describe words the result of Apply.
func (r *AllowRequest) Describe(done []Allowance) string {
	var lines []string
	for _, a := range done {
		switch {
		case r.List:
			lines = append(lines, fmt.Sprintf("%s  (%s)", a.Access, a.Span))
		case r.Revoke:
			lines = append(lines, fmt.Sprintf("Revoked: %s", a.Access))
		default:
			lines = append(lines, fmt.Sprintf("Allowed %s: the model may %s.", a.Span, a.Gives()))
		}
	}
	if r.List && lines == nil {
		return "Nothing is allowed beyond the settings."
	}
	return strings.Join(slices.Compact(lines), "\n")
}
