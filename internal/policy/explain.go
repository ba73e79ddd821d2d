package policy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"belay/internal/network"
	"belay/internal/safefile"
)

const (
	explainWindow = 32 << 10 // bytes read from each end of the output
	explainLines  = 200      // lines with an error that are looked into
	explainNotes  = 3
)

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// Explain reads the output of a failed command and returns, a line each, what the sandbox denied and the
// setting that would grant it. It returns "" if nothing in the output points at the sandbox. The output is the
// model's to forge, so the answer never tells whether a denied file exists.
func (p *Policy) Explain(output string) string {
	if p.opts.Mode == FullAccess {
		return ""
	}
	if len(output) > 2*explainWindow {
		output = output[:explainWindow] + "\n" + output[len(output)-explainWindow:]
	}
	var notes []string
	add := func(note string) {
		if note != "" && len(notes) < explainNotes && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	add(p.explainCredentials(strings.ToLower(output)))
	add(p.explainNetwork(strings.ToLower(output)))
	budget := explainLines
	for line := range strings.Lines(output) {
		lower := strings.ToLower(line)
		if remote, ok := strings.CutSuffix(strings.TrimSpace(line), "' does not appear to be a git repository"); ok {
			add(p.explainRemote(remote[strings.IndexByte(remote, '\'')+1:]))
			continue
		}
		busy := containsAny(lower, "resource busy", "ebusy")
		write := busy || containsAny(lower, "read-only file system", "erofs")
		denied := write || containsAny(lower, "permission denied", "operation not permitted", "eacces", "eperm", "accessdenied")
		if !denied && !containsAny(lower, "no such file", "enoent", "directory nonexistent", "does not exist") {
			continue
		}
		if budget--; budget < 0 {
			break
		}
		write = write || containsAny(lower, "creat", "touch", "mkdir", "writ", "remove", "unlink")
		for _, path := range pathsIn(line) {
			add(p.explainPath(path, write, denied))
			// The shell words a refused redirection the same for < and >.
			if denied && !write && strings.Contains(line, ": line ") {
				add(p.explainPath(path, true, denied))
			}
		}
	}
	for _, name := range p.HeldBack() {
		if strings.Contains(output, name) {
			add(fmt.Sprintf("the variable %s is held back from commands; the user can let it in with `pass_env = [%q]` under [sandbox]", name, name))
		}
	}
	if len(notes) == 0 {
		return ""
	}
	return "sandbox: " + strings.Join(notes, "\nsandbox: ")
}

// pathsIn returns what may be paths in an error message: quoted text, and words with a slash or a dot.
func pathsIn(line string) []string {
	const maxLine, maxPaths = 4096, 8
	line = strings.NewReplacer("‘", "'", "’", "'", `"`, "'", "`", "'").Replace(line[:min(len(line), maxLine)])
	var paths []string
	parts := strings.Split(line, "'")
	for i, part := range parts {
		if i%2 == 1 && i < len(parts)-1 && part != "" {
			paths = append(paths, part)
			continue
		}
		for word := range strings.FieldsSeq(part) {
			// "bash: line 1: name: Read-only file system" names its file by position alone.
			named := strings.HasSuffix(word, ":") && strings.Contains(line, " "+word+" Read-only")
			if word = strings.TrimRight(strings.TrimLeft(word, "(["), ":,;.)]"); word != "" && (named || strings.ContainsAny(word, "/.")) {
				paths = append(paths, word)
			}
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { // file.go:12 is where the error was raised
		trimmed := strings.TrimRight(path, "0123456789")
		return trimmed != path && strings.HasSuffix(trimmed, ":")
	})
	// A message often starts with the path of the program that prints it.
	if len(paths) > 1 && strings.HasPrefix(line, paths[0]+":") {
		paths = paths[1:]
	}
	return paths[:min(len(paths), maxPaths)]
}

func (p *Policy) explainPath(name string, write, denied bool) string {
	if strings.Contains(name, "://") || strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c == 0x7f }) {
		return ""
	}
	path := p.userPath(p.opts.Dir, name)
	at := resolver{}.resolve(path)
	for _, l := range at.via {
		if !p.granted(l.Path, false) && !slices.Contains(p.links, l) {
			at.path = path // where a link outside the grants leads is not the model's to know
		}
	}
	path = at.path
	if p.granted(path, false) {
		if !denied {
			return ""
		}
		if p.IsSecret(path) && !p.IsControl(path) && !safefile.WithinAny(path, p.ownDirs()) {
			return p.SecretDenial(path).Error()
		}
	} else if top, _, _ := strings.Cut(path[1:], "/"); !denied {
		// Outside the grants everything seems missing, but /no/such/place is missing anyway.
		if _, err := os.Lstat("/" + top); err != nil {
			return ""
		}
	}
	if p.inPrivateTemp(path) {
		if safefile.Within(path, "/tmp") && !write && !denied && !safefile.WithinAny(path, p.ownDirs()) {
			return "/tmp is private to this session; the user can grant a directory of the host's /tmp with --add-dir"
		}
		return ""
	}
	if strings.Contains(path, "/.husky/_") && p.IsControl(path) {
		return "husky cannot rewrite git's hooks, which are control files; skip that step of the install, as in `HUSKY=0 npm ci`"
	}
	err := p.check(path, write, true)
	if err == nil && denied {
		err = p.check(path, true, true)
	}
	if d, ok := errors.AsType[*Denial](err); ok {
		return d.Message
	}
	return ""
}

// explainRemote takes the name of a remote in which git found no repository.
func (p *Policy) explainRemote(name string) string {
	path := p.userPath(p.opts.Dir, name)
	if !strings.Contains(name, "/") || strings.ContainsFunc(path, unicode.IsControl) || p.granted(path, false) || safefile.WithinAny(path, p.ownDirs()) || safefile.Within(p.opts.Home, path) {
		return ""
	}
	return fmt.Sprintf("if the remote %s is on this machine, it is outside the sandbox's grants; the user can grant it with `writable = [%q]` under [sandbox]", path, path)
}

func (p *Policy) explainCredentials(output string) string {
	for _, sign := range []struct {
		integration string
		texts       []string
	}{
		{"ssh-agent", []string{"permission denied (publickey", "host key verification failed", "connection to your authentication agent",
			"error connecting to agent", "couldn't get agent socket", "couldn't load public key", "no private key found for"}},
		{"git-credentials", []string{"could not read username for", "could not read password for"}},
		{"gpg", []string{"gpg failed to sign"}},
		{"gh", []string{"gh auth login"}},
		{"docker", []string{"connect to the docker daemon", "connect to the docker api"}},
		{"aws", []string{"unable to locate credentials"}},
		{"gcloud", []string{"gcloud auth login"}},
		{"npm", []string{"eneedauth"}},
		{"cargo", []string{"cargo login"}},
	} {
		if containsAny(output, sign.texts...) && !slices.Contains(p.integrated, sign.integration) {
			return fmt.Sprintf("this needs credentials that are hidden from commands; the user can let them in with `integrations = [%q]` under [sandbox]", sign.integration)
		}
	}
	return ""
}

func (p *Policy) explainNetwork(output string) string {
	failed := containsAny(output, "network is unreachable", "could not resolve", "name resolution", "enetunreach", "eai_again", "enotfound",
		"name or service not known", "no such host", "dial tcp", "dial udp", "failed to connect", "couldn't connect", "connection refused",
		"socket: operation not permitted", "socket: permission denied", "address family not supported")
	switch {
	case p.opts.Network.Mode == network.Off && failed:
		return "the network is off; the user can turn it on with --network open, or for one host with --network allowlist --allow-host HOST"
	case p.opts.Network.Mode == network.Allowlist && (failed || containsAny(output, "tunnel", "from proxy", "proxyerror", "forbidden")):
		return "the network reaches only allowed hosts, through the proxy in HTTPS_PROXY; the user can add one with --allow-host HOST, or `allow_hosts` under [sandbox]"
	}
	return ""
}
