package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/network"
	"belay/internal/network/login"
	"belay/internal/network/trust"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// A Binding ties the secret in a variable to the hosts that may get it.
type Binding struct {
	Env   string
	Hosts []string
}

// Network returns what commands and tools may reach.
func (p *Policy) Network() network.Rules { return p.opts.Network }

// WithNetwork returns the policy with another mode for the network.
func (p *Policy) WithNetwork(mode network.Mode) *Policy {
	return p.with(func(q *Policy) { q.opts.Network.Mode = mode })
}

// NetworkIsDefault reports whether the user left the mode to belay.
func (p *Policy) NetworkIsDefault() bool { return p.opts.DefaultNetwork }

// Bindings returns the user's [[sandbox.credentials]].
func (p *Policy) Bindings() []Binding { return p.opts.Bindings }

// Getenv returns a variable as the user has it, also one that commands do not get.
func (p *Policy) Getenv(name string) string { return lookup(p.opts.Env, name) }

// readOwn returns those of these files that commands cannot have written, by path.
func (p *Policy) readOwn(paths []string) map[string]string {
	files := map[string]string{}
	for _, path := range paths {
		if data, _, err := safefile.ReadHead(path, secret.MaxFile); err == nil && !p.Writable(path) {
			files[path] = string(data)
		}
	}
	return files
}

// Mirrors returns each host:port that the user's own tool settings send downloads to:
// package mirrors, proxies and git servers.
func (p *Policy) Mirrors() (hosts []string) {
	for _, text := range p.readOwn(slices.Concat(p.scrubbed, p.gitConfigs, []string{"/etc/maven/settings.xml"})) {
		hosts = append(hosts, login.Hosts(text)...)
		hosts = append(hosts, privateModules(strings.Split(text, "\n"))...)
	}
	for _, entry := range p.opts.Env {
		name, value, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(strings.Fields("GOPROXY GOSUMDB INDEX_URL _INDEX _REGISTRY _REGISTRY_SERVER FIND_LINKS _MIRROR _DIST_SERVER"),
			func(end string) bool { return strings.HasSuffix(strings.ToUpper(name), end) }) {
			hosts = append(hosts, login.Hosts(value)...)
		}
	}
	return append(hosts, privateModules(p.opts.Env)...)
}

// privateModules returns the hosts from which Go fetches modules directly.
func privateModules(env []string) (hosts []string) {
	for pattern := range strings.SplitSeq(lookup(env, "GOPRIVATE")+","+lookup(env, "GONOPROXY"), ",") {
		if host, _, _ := strings.Cut(strings.TrimSpace(pattern), "/"); strings.Contains(host, ".") {
			hosts = append(hosts, host+":443")
		}
	}
	return hosts
}

// RootFiles returns the files of certificates that the user's variables and tool settings name.
func (p *Policy) RootFiles() (paths []string) {
	for name := range strings.FieldsSeq(trust.Variables + " NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE npm_config_cafile") {
		paths = append(paths, p.Getenv(name))
	}
	return slices.DeleteFunc(append(paths, p.SettingsRootFiles()...), func(path string) bool { return !filepath.IsAbs(path) })
}

// SettingsRootFiles returns the part of RootFiles that is from settings.
func (p *Policy) SettingsRootFiles() (paths []string) {
	for _, text := range p.readOwn(slices.Concat(p.scrubbed, p.gitConfigs)) {
		for _, path := range login.CAFiles(text) {
			paths = append(paths, p.userPath("/", path))
		}
	}
	return paths
}

// JavaStores returns the files of roots of the JDKs that commands can run and not change.
func (p *Policy) JavaStores() []string {
	b := &builder{Policy: p, fs: resolver{}}
	homes := []string{"/usr/lib/jvm/*"}
	for pattern := range strings.FieldsSeq("$JAVA_HOME $SDKMAN_DIR/candidates/java/* ~/.jdks/* $MISE_DATA_DIR/installs/java/* $ASDF_DATA_DIR/installs/java/*") {
		homes = append(homes, b.expand(pattern))
	}
	if java, err := p.LookPath("java"); err == nil {
		homes = append(homes, filepath.Dir(filepath.Dir(b.fs.resolve(java).path)))
	}
	return slices.DeleteFunc(trust.JavaStores(homes...), func(path string) bool { return !p.granted(path, false) || p.Writable(path) })
}

// Logins describes the integrations in force for the proxy.
type Logins struct {
	// Hosts are the integrations' own, to which commands may send.
	Hosts []string
	// Disguised holds dummies for those whose secrets can stay in the proxy.
	Disguised []*login.Set
}

// Logins reads the files and variables of the integrations in force.
func (p *Policy) Logins() (l Logins) {
	b := &builder{Policy: p, fs: resolver{}}
	for _, in := range integrations {
		if !slices.Contains(p.integrated, in.name) {
			continue
		}
		files := p.readOwn(b.loginFiles(in))
		env := slices.DeleteFunc(slices.Clone(p.opts.Env), func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return !matchesName(strings.Fields(in.variables), name) && (name != "GH_HOST" || in.name != "gh")
		})
		l.Hosts = append(l.Hosts, strings.Fields(in.hosts)...)
		switch in.name {
		case "ssh", "ssh-agent":
			l.Hosts = append(l.Hosts, login.SSHHosts(files)...)
		case "gh", "git-credentials", "gpg", "gcloud", "azure": // their other URLs are not their servers
		default:
			for _, text := range files {
				l.Hosts = append(l.Hosts, login.Hosts(text)...)
			}
			l.Hosts = append(l.Hosts, login.Hosts(strings.Join(env, "\n"))...)
		}
		if in.proxied {
			set := login.Disguise(in.name, files, env)
			for _, c := range set.Credentials {
				l.Hosts = append(l.Hosts, c.Hosts...)
			}
			l.Disguised = append(l.Disguised, set)
		}
	}
	return l
}

// Servers returns where the tool of an integration has logins that the proxy can keep.
// known is false if it has none, or they cannot be kept.
func (p *Policy) Servers(integration string) (hosts []string, known bool) {
	lent, err := p.with(func(q *Policy) { q.integrated = nil }).Lend([]string{integration})
	if err != nil {
		return nil, false
	}
	logins := lent.Logins()
	for _, host := range logins.Hosts {
		if name, ok := strings.CutSuffix(host, ":443"); !ok || !slices.Contains(logins.Hosts, name) {
			hosts = append(hosts, host)
		}
	}
	return hosts, slices.ContainsFunc(logins.Disguised, func(set *login.Set) bool { return len(set.Credentials) > 0 })
}

// loginFiles lists the files that an integration has let in, but for keys.
func (b *builder) loginFiles(in integration) (paths []string) {
	patterns := in.read
	switch in.name {
	case "ssh":
		patterns = sshSettings
	case "git-credentials":
		paths = slices.Clone(b.gitConfigs)
	}
	for _, at := range b.locate(patterns) {
		// netrc is lent as it is, for programs that speak other protocols.
		if !b.Lent(at.path) || in.proxied && filepath.Base(at.path) == ".netrc" && slices.Contains(b.integrated, "netrc") {
			continue
		}
		paths = append(paths, at.path)
		entries, _ := os.ReadDir(at.path + "/.") // most are single files
		for _, e := range entries {
			paths = append(paths, b.fs.resolve(filepath.Join(at.path, e.Name())).path)
		}
	}
	return paths
}
