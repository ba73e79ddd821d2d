// Package seatbelt compiles grants into a profile for macOS's sandbox-exec. It is
// plain text work, so it builds and is tested on every system.
package seatbelt

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
)

// Program applies a profile and runs a command.
const Program = "/usr/bin/sandbox-exec"

//go:embed base.sb
var base string

//go:embed network.sb
var network string

// Rights are what a profile allows. Paths are absolute and free of links.
type Rights struct {
	Read, Write   []string
	Sockets       []string // Unix sockets of the host that may be reached
	Temp          string   // where commands make Unix sockets of their own
	UserDirSuffix string   // the name of the commands' own folder in the user's temporary and cache directories
	Hidden        []string // may be neither read nor changed
	Locked        []string // may not be changed
	Pinned        []string // may not be removed or renamed
	Network       bool
	Ports         []uint16 // on loopback, which may be reached without Network
}

// Wrap returns the arguments that run argv with no more than r. Paths are passed
// as parameters, so that no file name can add a rule.
func Wrap(r Rights, argv []string) []string {
	var p profile
	p.text.WriteString(base)
	if r.Network {
		p.text.WriteString(network)
	}
	for _, port := range r.Ports {
		fmt.Fprintf(&p.text, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	if len(r.Ports) > 0 {
		p.text.WriteString(`(allow mach-lookup (global-name "com.apple.trustd") (global-name "com.apple.trustd.agent"))` + "\n")
	}
	// The last rule that matches decides.
	p.rule("allow file-read* file-map-executable process-exec", "subpath", r.Read, r.Write)
	p.rule("allow file-write*", "subpath", r.Write)
	p.rule("allow network-outbound", "literal", r.Sockets)
	if r.Temp != "" {
		p.rule("allow network-bind network-inbound network-outbound", "subpath", []string{r.Temp})
	}
	if r.UserDirSuffix != "" && strings.Trim(r.UserDirSuffix, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" {
		fmt.Fprintf(&p.text, "(allow file-read* file-write* file-map-executable process-exec\n  (regex #\"^/private/var/folders/[^/]+/[^/]+/[TC0]/%s(/|$)\"))\n", r.UserDirSuffix)
	}
	p.rule("deny file-read-data file-map-executable process-exec", "subpath", r.Hidden)
	p.rule("deny file-write* file-link", "subpath", r.Hidden, r.Locked)
	// Seatbelt goes by path, so a renamed parent would carry a file out of its rule.
	p.rule("deny file-write-unlink", "literal", r.Pinned, parents(r.Hidden, r.Locked, r.Pinned))

	args := append([]string{Program, "-p", p.text.String()}, p.parameters...)
	return append(append(args, "--"), argv...)
}

type profile struct {
	text       strings.Builder
	parameters []string
}

func (p *profile) rule(head, filter string, lists ...[]string) {
	var filters strings.Builder
	for _, paths := range lists {
		for _, path := range paths {
			name := fmt.Sprintf("P%d", len(p.parameters))
			p.parameters = append(p.parameters, "-D"+name+"="+path)
			fmt.Fprintf(&filters, "\n  (%s (param %q))", filter, name)
		}
	}
	// A rule with no filter would apply to everything.
	if filters.Len() > 0 {
		fmt.Fprintf(&p.text, "(%s%s)\n", head, filters.String())
	}
}

func parents(lists ...[]string) (dirs []string) {
	seen := map[string]bool{"/": true, ".": true}
	for _, paths := range lists {
		for _, path := range paths {
			for dir := filepath.Dir(path); !seen[dir]; dir = filepath.Dir(dir) {
				seen[dir] = true
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// Nested reports whether the output of a failed probe is the one that means that
// belay already runs inside Seatbelt, which cannot be applied twice.
func Nested(output string) bool {
	return strings.TrimSpace(output) == "sandbox-exec: sandbox_apply: Operation not permitted"
}
