package policy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"belay/internal/network"
	"belay/internal/safefile"
)

// An Attempt is a path that a command was refused.
type Attempt struct {
	Path   string
	Write  bool
	Dir    bool // a directory was to be made there
	Socket bool
}

// An Outcome is what is known of a command that has ended.
type Outcome struct {
	Denied  []Attempt // as the broker saw them
	Watched bool      // there was a broker, so Denied has the writes
	Masked  []string  // the secret files that it saw stand-ins for
	Command string
	Output  string
	Failed  bool
}

// A Hint says what the sandbox denied, and the narrowest grant that would allow it.
type Hint struct {
	Text string
	// Incidental is set if nothing shows that the command needed it.
	Incidental bool
}

// Explain returns the hints for a command. Refused writes come from the broker. A file that
// is only read, outside the grants, is just absent, and a missing credential fails far away:
// for those the output gives the sign. The model can forge that, and choose the paths, so
// no hint tells whether a denied file exists.
func (p *Policy) Explain(o Outcome) (hints []Hint) {
	const window, most = 32 << 10, 3
	if p.opts.Mode == FullAccess {
		return nil
	}
	if len(o.Output) > 2*window {
		o.Output = o.Output[:window] + "\n" + o.Output[len(o.Output)-window:]
	}
	add := func(text string, incidental bool) {
		if text != "" && len(hints) < most && !slices.ContainsFunc(hints, func(h Hint) bool { return h.Text == text }) {
			hints = append(hints, Hint{text, incidental})
		}
	}
	var unnamed []Attempt
	for _, a := range deepest(o.Denied) {
		switch {
		case isRoutine(a.Path) && (!o.Failed || !strings.Contains(o.Output, a.Path)):
		case names(o.Output, a.Path) || a.Dir && strings.Contains(o.Output, filepath.Dir(a.Path)):
			add(p.explainAttempt(a), false)
		case a.Write || a.Socket:
			unnamed = append(unnamed, a)
		}
	}
	for _, text := range p.likelyCauses(o) {
		add(text, false)
	}
	for _, a := range p.attemptsIn(o) {
		add(p.explainAttempt(a), false)
	}
	troubled := o.Failed || strings.TrimSpace(o.Output) == "" ||
		containsAny(strings.ToLower(o.Output), "error", "denied", "cannot", "can't", "could not", "couldn't", "unable", "failed to", "read-only", "warning")
	for _, a := range unnamed {
		if troubled || names(o.Command, a.Path) {
			add(p.explainAttempt(a), !o.Failed)
		}
	}
	return hints
}

// names reports whether text holds the last name of path as a word.
func names(text, path string) bool {
	return regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(strings.ToValidUTF8(filepath.Base(path), "")) + `($|[^\w-])`).MatchString(text)
}

// isRoutine reports whether programs try path each time that they run, and do well without it.
func isRoutine(path string) bool {
	return containsAny(path+"/", "/__pycache__/", "/go/telemetry/", "/.cargo/.global-cache", "/.cargo/.package-cache", "/usr/lib/chromium/",
		"/nscd/", "/run/systemd/", "/sss/pipes/", "/dbus/", "/dev/log/", "/fontconfig/", "/.pki/") ||
		strings.HasSuffix(path, "/.config/go") || strings.HasSuffix(path, "/.rustup")
}

// deepest drops the attempts on directories that lead to another attempt.
func deepest(all []Attempt) []Attempt {
	return slices.DeleteFunc(slices.Clone(all), func(a Attempt) bool {
		return a.Dir && slices.ContainsFunc(all, func(b Attempt) bool { return b.Write && b.Path != a.Path && safefile.Within(b.Path, a.Path) })
	})
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func (p *Policy) explainAttempt(a Attempt) string {
	path := p.seenAs(a.Path)
	switch {
	case strings.ContainsFunc(path, unicode.IsControl), p.granted(path, false) && !a.Write && !a.Socket:
		return ""
	case a.Socket && p.integrationFor(path) == "" && !p.granted(path, true) && !p.isOwn(path, true):
		return fmt.Sprintf("if a server of this machine listens on %s, it is out of reach; %s", path, Access{Path: path, Write: true}.Advice())
	case p.inPrivateTemp(path) && !a.Write && safefile.Within(path, "/tmp") && path != "/tmp" && !p.isOwn(path, false):
		return fmt.Sprintf("/tmp is private to this session; if %s is the host's, %s", path, Access{Path: path}.Advice())
	case a.Write && p.granted(path, true) && !p.IsControl(path) && p.IsSecret(path):
		return p.SecretDenial(path).Error()
	}
	if d, ok := errors.AsType[*Denial](p.check(path, a.Write, a.Dir || p.granted(path, false))); ok {
		return d.Message
	}
	return ""
}

// seenAs follows the links in a path, but for those outside the grants: where they lead is not the model's to know.
func (p *Policy) seenAs(path string) string {
	at := resolver{}.resolve(path)
	if slices.ContainsFunc(at.via, func(l Link) bool { return !p.granted(l.Path, false) && !slices.Contains(p.links, l) }) {
		return path
	}
	return at.path
}

// attemptsIn returns what the output's errors name that the broker cannot have seen.
func (p *Policy) attemptsIn(o Outcome) (found []Attempt) {
	const maxLines = 200
	lines := 0
	for line := range strings.Lines(o.Output) {
		lower := strings.ToLower(line)
		write := !o.Watched && containsAny(lower, "operation not permitted", "permission denied", "read-only file system", "resource busy")
		socket := containsAny(lower, "socket", "connect")
		if !write && !containsAny(lower, "no such file", "enoent", "does not exist", "permission denied", "eacces", "does not appear to be a git repository") {
			continue
		}
		if lines++; lines > maxLines {
			break
		}
		for _, name := range pathsIn(line) {
			path := p.userPath(p.opts.Dir, name)
			// Outside the grants everything seems missing, but /no/such/place is missing anyway.
			top, _, _ := strings.Cut(path[1:], "/")
			known := func(a Attempt) bool {
				return (a.Write || a.Socket) && (safefile.Within(a.Path, path) || safefile.Within(path, a.Path))
			}
			if _, err := os.Lstat("/" + top); err != nil || slices.ContainsFunc(o.Denied, known) || (p.inPrivateTemp(path) || isRoutine(path)) && !o.Failed {
				continue
			}
			// git ends the paths that it quotes without naming the cause, so a remote is asked for as a push needs it.
			push := strings.Contains(lower, "git repository") && !p.granted(path, false)
			found = append(found, Attempt{Path: path, Write: write || push, Dir: push, Socket: socket && containsAny(filepath.Base(path), "sock", ".s.")})
		}
	}
	return found
}

// pathsIn returns the paths in an error message: what is quoted, and words, if they have a slash.
func pathsIn(line string) (paths []string) {
	const maxLine, maxPaths = 4096, 8
	line = strings.NewReplacer("‘", "'", "’", "'", `"`, "'", "`", "'", "unix://", "").Replace(line[:min(len(line), maxLine)])
	parts := strings.Split(line, "'")
	for i, part := range parts {
		if i%2 == 1 && i < len(parts)-1 {
			paths = append(paths, part)
			continue
		}
		for word := range strings.FieldsSeq(part) {
			paths = append(paths, strings.TrimRight(strings.Trim(word, "()[]<>"), ":;,.)"))
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { // file.go:12 is where the error was raised
		return !strings.Contains(path, "/") || strings.Contains(path, "://") || strings.HasSuffix(strings.TrimRight(path, "0123456789"), ":")
	})
	return paths[:min(len(paths), maxPaths)]
}

// likelyCauses names what is held back from commands, if the output shows that it was missed.
func (p *Policy) likelyCauses(o Outcome) (causes []string) {
	lower := strings.ToLower(o.Output)
	rejected := regexp.MustCompile(`\be?401\b.{0,40}(unauthorized|authentication|client error|error)|(error|status|code|http\S*)\W{1,3}e?401\b|` +
		`(invalid|incorrect|bad) (api.?key|token|credentials)|authentication failed|\buser for [\w.-]+(:\d+)?: `).MatchString(lower)
	if name := p.missedIntegration(lower, rejected); name != "" {
		causes = append(causes, "this may need credentials that are hidden from commands; "+Access{Integration: name}.Advice())
	}
	held := p.HeldBack()
	for _, name := range held {
		if strings.Contains(o.Output, name) && (o.Failed || containsAny(lower, "error", "not set", "missing", "unbound", "required")) {
			causes = append(causes, fmt.Sprintf("the variable %s is held back from commands; the user can let it in with `pass_env = [%q]` under [sandbox]", name, name))
		}
	}
	var likely []string
	for _, path := range o.Masked {
		blamed := func(line string) bool {
			return strings.Contains(line, filepath.Base(path)) && (o.Failed || containsAny(strings.ToLower(line), "error", "could not", "unable", "invalid", "fail"))
		}
		denied := slices.ContainsFunc(o.Denied, func(a Attempt) bool { return a.Path == path })
		if !safefile.WithinAny(path, p.searched) || p.Lent(path) || denied || p.IsControl(path) || safefile.WithinAny(path, p.hidden) {
			continue
		}
		if slices.ContainsFunc(strings.Split(o.Output, "\n"), blamed) || rejected && (causes == nil || filepath.Base(path) == ".npmrc") && filepath.Dir(path) == p.opts.Dir {
			likely = append(likely, path)
		}
	}
	for _, path := range likely {
		if !strings.ContainsFunc(path, unicode.IsControl) {
			causes = append(causes, fmt.Sprintf("commands see a stand-in for the secret file %s; if they need its real values, %s", path, Access{Path: path}.Advice()))
		}
	}
	if rejected && causes == nil && len(held) > 0 {
		causes = append(causes, fmt.Sprintf("a server wanted credentials, and these variables are held back from commands: %s; "+
			"the user can let one in with `pass_env` under [sandbox]", strings.Join(held[:min(len(held), 8)], ", ")))
	}
	if containsAny(lower, "no usable sandbox", "failed to move to new namespace", "suid sandbox helper", "without --no-sandbox") {
		causes = append(causes, "Chromium cannot make a sandbox of its own inside belay's; start it with --no-sandbox")
	}
	if o.Watched && strings.Contains(lower, "interrupted system call") {
		causes = append(causes, "a signal can interrupt a file operation while it waits for the sandbox; that operation did nothing, and may pass if run again")
	}
	if p.opts.Network.Mode == network.Off && containsAny(lower, "network is unreachable", "could not resolve", "name resolution", "enetunreach", "eai_again",
		"enotfound", "name or service not known", "no such host", "dial tcp", "dial udp", "failed to connect", "couldn't connect",
		"socket: operation not permitted", "socket: permission denied", "address family not supported") {
		causes = append(causes, "the network is off; the user can turn it on with --network guarded, or for one host with --allow-host HOST")
	}
	return causes
}

// missedIntegration returns the integration whose tool says, in output, that it has no credentials.
// rejected says that a server has answered 401.
func (p *Policy) missedIntegration(output string, rejected bool) string {
	for _, sign := range []struct {
		integration string
		texts       []string
		tool        []string // words by which a rejection is known to be this tool's
	}{
		{"ssh-agent", []string{
			"permission denied (publickey", "host key verification failed", "connection to your authentication agent",
			"error connecting to agent", "couldn't get agent socket", "couldn't load public key", "no private key found for",
		}, nil},
		{"git-credentials", []string{"could not read username for", "could not read password for"}, []string{"fatal: authentication"}},
		{"gpg", []string{"gpg failed to sign", "no gpg-agent running", "gpg: no default secret key", "connect to the agent", "gpg: signing failed", "no agent running"}, nil},
		{"gh", []string{"gh auth login"}, nil},
		{"docker", []string{"connect to the docker daemon", "connect to the docker api"}, nil},
		{"aws", []string{"unable to locate credentials"}, nil},
		{"gcloud", []string{"gcloud auth login"}, nil},
		{"npm", []string{"eneedauth", "code e401", "err_pnpm_fetch_401"}, []string{"npm", "yarn", "yn0041"}},
		{"pypi", nil, []string{"pip", "/simple", "twine", "poetry"}},
		{"cargo", []string{"cargo login"}, []string{"cargo", "crates"}},
		{"maven", nil, []string{"maven", "gradle", "could not transfer"}},
	} {
		if (containsAny(output, sign.texts...) || rejected && containsAny(output, sign.tool...)) && !slices.Contains(p.integrated, sign.integration) {
			return sign.integration
		}
	}
	return ""
}
