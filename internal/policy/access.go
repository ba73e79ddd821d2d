package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"belay/internal/network"
	"belay/internal/safefile"
)

// An Access is one thing that a person allows beyond the settings: a path, a host or an integration.
type Access struct {
	Path  string `json:"path,omitempty"`
	Write bool   `json:"write,omitempty"`
	// Secret is set by Resolve if Path is a secret file. Commands may then read that one file; the file tools never do.
	Secret bool `json:"secret,omitempty"`
	// Host is an entry of network.Rules.Hosts, or TOOL@host.
	Host        string `json:"host,omitempty"`
	Integration string `json:"integration,omitempty"`
}

// A Span says how long an Access lasts.
type Span int

// The spans.
const (
	Once    Span = iota // for one command
	Session             // until belay exits
	Always              // stored for the checkout
)

// String says how long s lasts.
func (s Span) String() string {
	return [...]string{"for one command", "for this session", "in this checkout"}[s]
}

// Advice says how a is granted, for the end of a refusal.
func (a Access) Advice() string {
	return "the user can grant it (Access, or `belay allow " + a.String() + "`)"
}

// String returns the arguments of "belay allow" that name a, quoted for a shell.
func (a Access) String() string {
	flag, value := "", a.Path
	switch {
	case a.Host != "":
		flag, value = "--host ", a.Host
	case a.Integration != "":
		flag, value = "--integration ", a.Integration
	case a.Write:
		flag = "--write "
	}
	quoted, _ := syntax.Quote(value, syntax.LangBash) // only a NUL fails, and no path holds one
	return flag + quoted
}

// Gives says what a lets the model do, for the person who decides on it.
func (a Access) Gives() string {
	switch {
	case a.Host != "":
		return "reach " + a.Host + ", and send it anything"
	case a.Integration != "":
		return "use your credentials for " + a.Integration + " in commands"
	case a.Secret:
		return "run commands that read the secret file " + a.Path + "; its values are still redacted where they appear unchanged"
	case a.Write:
		return "read and write " + a.Path
	}
	return "read " + a.Path
}

// Resolve checks what was asked for, and returns it as it would be allowed: a path is absolute and free of
// links, and need not exist.
func (p *Policy) Resolve(a Access) (Access, error) {
	named := slices.DeleteFunc([]string{a.Path, a.Host, a.Integration}, func(s string) bool { return s == "" })
	switch {
	case len(named) != 1:
		return a, errors.New("name exactly one of a path, a host and an integration")
	case strings.ContainsFunc(named[0], unicode.IsControl):
		return a, fmt.Errorf("%q holds a control character", named[0])
	case a.Path != "":
		return p.resolvePath(a)
	case a.Integration != "":
		_, err := p.Lend([]string{a.Integration})
		return Access{Integration: a.Integration}, err
	case !isHostEntry(strings.ToLower(a.Host)):
		return a, fmt.Errorf("%q is not a host: write it as example.com, *.example.com, example.com:8443 or [::1]:8080, with no scheme or path", a.Host)
	case p.opts.Network.Mode == network.Off:
		return a, errors.New("the network is off, so no host can be allowed; start belay without --network off")
	}
	return Access{Host: strings.ToLower(a.Host)}, nil
}

func (p *Policy) resolvePath(a Access) (Access, error) {
	b := p.rebuild()
	at := b.fs.resolve(p.userPath(p.opts.Dir, a.Path))
	secret := at.mode.IsRegular() && p.mayBeSecret(at.path)
	switch {
	case p.isOwn(at.path, a.Write):
		return a, fmt.Errorf("%s is belay's own and cannot be granted", a.Path)
	case at.path == "/" || safefile.Within(p.opts.Home, at.path):
		return a, fmt.Errorf("%s would grant all of the user's files: name the one directory that is needed", a.Path)
	case safefile.Within(at.path, "/proc"):
		return a, fmt.Errorf("%s belongs to a process, and cannot be granted", a.Path)
	case b.viaWritableLink(at) && !p.Writable(at.path):
		return a, fmt.Errorf("%s goes through a link that commands can change, so it is not granted: name its target", a.Path)
	case a.Write && p.opts.Mode == ReadOnly:
		return a, fmt.Errorf("%s cannot be made writable under the read-only policy; --sandbox workspace-write allows writes", a.Path)
	case a.Write && (p.IsControl(at.path) || slices.Contains(p.gitConfigs, at.path)):
		return a, fmt.Errorf("%s is a control file, which the host would run or obey; only the user can change it", a.Path)
	case a.Write && secret:
		return a, fmt.Errorf("%s is a secret file: commands can be allowed to read it, and only the user can change it", a.Path)
	}
	return Access{Path: at.path, Write: a.Write, Secret: secret}, nil
}

// isHostEntry reports whether entry is [TOOL@]HOST[:PORT], where HOST is an address, a name or *.name.
func isHostEntry(entry string) bool {
	name := regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	if tool, rest, ok := strings.Cut(entry, "@"); ok {
		if entry = rest; !name.MatchString(tool) {
			return false
		}
	}
	if host, port, err := net.SplitHostPort(entry); err == nil {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return false
		}
		entry = host
	}
	_, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(entry, "["), "]"))
	return err == nil || name.MatchString(strings.TrimPrefix(entry, "*."))
}

// Allowed returns what Allowing added to the settings.
func (p *Policy) Allowed() []Access { return slices.Clone(p.allowed) }

// Stored returns the grants that were stored when the policy was made.
func (p *Policy) Stored() []Access { return slices.Clone(p.opts.Stored) }

// Allowing returns the policy of the settings with list, whose entries came from Resolve, in place of Allowed.
// An entry that no longer holds, such as a path that is gone or has become a link, is left out, and is among the Warnings.
func (p *Policy) Allowing(list []Access) *Policy {
	base := p
	if p.base != nil {
		base = p.base
	}
	b := base.with(func(q *Policy) {
		q.opts.Mode, q.opts.Network.Mode, q.temp, q.privateTemp = p.opts.Mode, p.opts.Network.Mode, p.temp, p.privateTemp
	}).rebuild()
	b.base, b.correctKind, b.caches = base, p.correctKind, p.caches
	grants := len(b.all)
	for _, a := range list {
		if err := b.addAccess(a); err != nil {
			b.warn("`belay allow %s` is left out: %v", a, err)
		} else if !slices.Contains(b.allowed, a) {
			b.allowed = append(b.allowed, a)
		}
	}
	if len(b.all) > grants {
		// Commands have run since the other grants were resolved, so those are not resolved again.
		b.noOffers, b.gitConfigs = true, nil
		b.gitSettings()
		b.controlFiles()
		b.hide()
	}
	b.mergeGrants()
	return b.Policy
}

func (b *builder) addAccess(a Access) error {
	switch {
	case a.Host != "":
		b.opts.Network.Hosts = append(slices.Clip(b.opts.Network.Hosts), a.Host)
		return nil
	case a.Integration != "":
		return b.integrations([]string{a.Integration})
	}
	at := b.fs.resolve(a.Path)
	switch {
	case at.path != a.Path:
		return errors.New("it now goes through a link")
	case !at.exists:
		return errors.New("it does not exist")
	case b.isOwn(at.path, a.Write):
		return errors.New("it is belay's own")
	case !a.Secret:
		b.addUserGrant(at, a.Write, "belay allow")
	case !at.mode.IsRegular():
		return errors.New("it is no longer a file")
	default:
		b.add(at, Grant{Origin: FromIntegration, Why: "belay allow"})
		b.lent = append(b.lent, at.path)
	}
	return nil
}

// Locate returns path made absolute, and where that leads.
func (p *Policy) Locate(path string) (spelled, resolved string) {
	spelled = p.userPath(p.opts.Dir, path)
	return spelled, resolver{}.resolve(spelled).path
}
