package policy

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"belay/internal/safefile"
)

// Integrations returns the names that sandbox.integrations and Lend accept.
func Integrations() []string {
	var names []string
	for _, in := range integrations {
		names = append(names, in.name)
	}
	return names
}

func (b *builder) integrations(names []string) error {
	for _, name := range names {
		i := slices.Index(Integrations(), name)
		if i < 0 {
			return fmt.Errorf("unknown integration %q: use one of %s", name, strings.Join(Integrations(), ", "))
		}
		in, why := integrations[i], "integration "+name
		b.lend(in.read, Grant{Origin: FromIntegration, Why: why})
		b.lend(in.write, Grant{Write: true, Origin: FromIntegration, Why: why})
		b.lend(in.sockets, Grant{Write: true, Socket: true, Origin: FromIntegration, Why: why})
		b.integrated = append(b.integrated, name)
		b.lentVars = append(b.lentVars, strings.Fields(in.variables)...)
		if name == "git-credentials" {
			b.lent = append(b.lent, b.gitConfigs...)
		}
	}
	return nil
}

func (b *builder) lend(patterns string, g Grant) {
	for _, at := range b.locate(patterns) {
		own := b.ownDirs()
		tooWide := holdsAny(at.path, append(own, b.opts.Home, b.opts.Dir)) || safefile.WithinAny(at.path, own)
		if at.exists && g.Socket == (at.mode&fs.ModeSocket != 0) && !tooWide && !b.viaWritableLink(at) {
			b.add(at, g)
			b.lent = append(b.lent, at.path)
		}
	}
}

// integrationFor names the first integration that would open path.
func (p *Policy) integrationFor(path string) string {
	b := &builder{Policy: p, fs: resolver{}}
	for _, in := range integrations {
		for pattern := range strings.FieldsSeq(in.read + " " + in.sockets) {
			if safefile.Within(path, b.expand(pattern)) {
				return in.name
			}
		}
	}
	return ""
}
