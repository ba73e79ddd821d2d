package policy

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/secret"
)

// lookup returns the last value of name, as a process would see it.
func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:]
		}
	}
	return ""
}

// Environ returns the environment for commands: the user's, without HeldBack, and with the session's temporary
// directory. Under FullAccess only the variables that hold belay's own keys are held back.
func (p *Policy) Environ() []string {
	env, _ := p.scrubEnv()
	if p.temp == "" || p.opts.Mode == FullAccess {
		return env
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"TMPDIR", "TMP", "TEMP", "GOTMPDIR", "CHROME_CONFIG_HOME", "XDG_RUNTIME_DIR"}, name) && !p.passes(name) &&
			(name != "XDG_RUNTIME_DIR" || !holdsAny(lookup(p.opts.Env, name), p.lent))
	})
	// Chromium does not start without a profile that it can write, and the user's own holds their cookies.
	return append(env, "TMPDIR="+p.TempDir(), "CHROME_CONFIG_HOME="+p.TempDir())
}

// HeldBack returns the sorted names of the variables that commands do not get.
func (p *Policy) HeldBack() []string {
	_, held := p.scrubEnv()
	slices.Sort(held)
	return slices.Compact(held)
}

// WithoutPassed returns the policy without the variables that pass_env and the integrations let in.
func (p *Policy) WithoutPassed() *Policy {
	return p.with(func(q *Policy) { q.opts.PassEnv, q.lentVars = nil, nil })
}

// Passed returns the names of the variables that WithoutPassed holds back.
func (p *Policy) Passed() []string {
	if len(p.opts.PassEnv)+len(p.lentVars) == 0 {
		return nil
	}
	return slices.DeleteFunc(p.WithoutPassed().HeldBack(), func(name string) bool { return !p.passes(name) })
}

func matchesName(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(glob, name) // a malformed glob lets nothing in
		return ok
	})
}

func (p *Policy) passes(name string) bool {
	return matchesName(p.opts.PassEnv, name) || matchesName(p.lentVars, name)
}

func (p *Policy) scrubEnv() (env, held []string) {
	var keys []string
	for _, name := range p.opts.KeyVars {
		if key := lookup(p.opts.Env, name); len(key) >= 16 {
			keys = append(keys, key)
		}
	}
	for _, entry := range p.opts.Env {
		name, value, _ := strings.Cut(entry, "=")
		hold := false
		switch {
		case slices.Contains(p.opts.PassEnv, name), slices.Contains(p.lentVars, name):
		case slices.Contains(p.opts.KeyVars, name):
			hold = true // a glob does not reach belay's own keys
		case p.opts.Mode == FullAccess, p.passes(name):
		case slices.ContainsFunc(p.opts.Bindings, func(b Binding) bool { return b.Env == name }):
			hold = true
		case strings.HasPrefix(name, "GIT_CONFIG_KEY_"), strings.HasPrefix(name, "GIT_CONFIG_VALUE_"):
			// git dies if one of a numbered pair is missing, so these lose only their credentials.
			key := ""
			if n, ok := strings.CutPrefix(name, "GIT_CONFIG_VALUE_"); ok {
				key = lookup(p.opts.Env, "GIT_CONFIG_KEY_"+n)
			}
			entry = name + "=" + secret.ScrubGitValue(key, value)
		default:
			hold = secret.IsVariable(name, value) || slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(value, key) })
		}
		if hold {
			held = append(held, name)
		} else {
			env = append(env, entry)
		}
	}
	return env, held
}

// LookPath finds a program for belay's own use. It skips whatever the model could have written: relative
// entries of PATH, and directories, links and files inside a grant that is writable in any mode.
func (p *Policy) LookPath(name string) (string, error) {
	b := &builder{Policy: p, fs: resolver{}}
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range b.pathDirs() {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, file := range candidates {
		if at := b.fs.resolve(file); at.mode.IsRegular() && at.mode&0o111 != 0 && !b.viaWritableLink(at) && !p.Writable(at.path) {
			return file, nil
		}
	}
	return "", fmt.Errorf("%s: %w (directories that the model can write are not searched)", name, exec.ErrNotFound)
}
