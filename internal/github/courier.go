package github

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox"
)

// courierVars are all that a courier inherits: the way to the network.
const courierVars = `PATH DEVELOPER_DIR HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR GIT_SSL_CAINFO GIT_SSL_CAPATH CURL_CA_BUNDLE`

// A courier is an empty repository, in a sandbox of its own, that borrows the
// checkout's objects and knows one remote, "target". None of the checkout's
// configuration, hooks or refs reach it, and no command of the model can see it.
type courier struct {
	checkout  *Checkout
	sandbox   *sandbox.Sandbox
	home, dir string
	args, env []string
}

// courier prepares one for target. commit is any of the repository's, and shows
// which hash it uses.
func (c *Checkout) courier(ctx context.Context, target *url.URL, commit string, write bool) (_ *courier, err error) {
	session := c.Sandbox.Policy()
	k := &courier{checkout: c, args: []string{"-c", "http.followRedirects=false", "--config-env=remote.target.url=BELAY_REMOTE"}}
	if k.home, err = privateDir(session); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			k.close()
		}
	}()
	k.dir = filepath.Join(k.home, "courier")
	objects := objectDirs(session)
	if err := k.create(session, objects, len(commit) == 64); err != nil {
		return nil, err
	}
	cfg := c.Credentials.cfg
	o := policy.Options{
		Dir: k.dir, Home: k.home, DataDir: cfg.DataDir, ConfigDir: cfg.ConfigDir,
		Env: []string{"HOME=" + k.home}, ReadOnly: objects,
	}
	for name := range strings.FieldsSeq(courierVars) {
		if value := cfg.Getenv(name); value != "" {
			o.Env = append(o.Env, name+"="+value)
		}
	}
	if target.Scheme == "file" {
		err = k.reachLocal(&o, target.Path, write)
	} else {
		err = k.reach(ctx, target)
	}
	if err != nil {
		return nil, err
	}
	p, err := policy.New(o)
	if err != nil {
		return nil, err
	}
	k.sandbox, err = sandbox.Open(p, sandbox.Options{Tier: cfg.Sandbox.Tier, StateDir: cfg.DataDir})
	return k, err
}

// privateDir makes a temporary directory that the model cannot write.
func privateDir(session *policy.Policy) (string, error) {
	for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp"} {
		parent, err := filepath.EvalSymlinks(parent)
		if err != nil || slices.ContainsFunc(session.Grants(), func(g policy.Grant) bool { return g.Write && safefile.Within(parent, g.Path) }) {
			continue
		}
		if dir, err := os.MkdirTemp(parent, "belay-git-"); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("there is no temporary directory outside the writable grants; the user must set TMPDIR to one")
}

// readable resolves a path that the model may have turned into a link, and
// returns "" unless the session could read what it leads to.
func readable(session *policy.Policy, path string) string {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || session.CheckRead(path) != nil ||
		!slices.ContainsFunc(session.Grants(), func(g policy.Grant) bool { return safefile.Within(path, g.Path) }) {
		return ""
	}
	return path
}

// objectDirs returns the repository's object directory and its alternates.
func objectDirs(session *policy.Policy) (dirs []string) {
	own := readable(session, filepath.Join(session.Git().CommonDir, "objects"))
	if own == "" {
		return nil
	}
	alternates, _ := safefile.ReadHeadFollow(filepath.Join(own, "info", "alternates"), 4096) // most have none
	for _, dir := range append([]string{own}, strings.Split(string(alternates), "\n")...) {
		if dir != "" && !filepath.IsAbs(dir) {
			dir = filepath.Join(own, dir)
		}
		if dir = readable(session, dir); filepath.Base(dir) == "objects" {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (k *courier) create(session *policy.Policy, objects []string, sha256 bool) error {
	files := map[string]string{
		"HEAD":                    "ref: refs/heads/courier\n",
		"config":                  "[core]\n\tbare = true\n",
		"objects/info/alternates": strings.Join(objects, "\n") + "\n",
	}
	if sha256 {
		files["config"] += "\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	if path := readable(session, filepath.Join(session.Git().CommonDir, "shallow")); filepath.Base(path) == "shallow" {
		roots, err := safefile.ReadHeadFollow(path, 16<<20)
		if err != nil {
			return err
		}
		files["shallow"] = string(roots)
	}
	err := errors.Join(os.MkdirAll(filepath.Join(k.dir, "objects", "info"), 0o700), os.Mkdir(filepath.Join(k.dir, "refs"), 0o700))
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(k.dir, name), []byte(text), 0o600))
	}
	return err
}

func (k *courier) reachLocal(o *policy.Options, path string, write bool) error {
	resolved, err := filepath.EvalSymlinks(path)
	_, bare := os.Stat(filepath.Join(path, "objects"))
	_, checkout := os.Stat(filepath.Join(path, ".git"))
	if err != nil || resolved != path || bare != nil && checkout != nil {
		return fmt.Errorf("the remote %s is not a git repository, or has moved since the session began", path)
	}
	o.Network.Mode = network.Off
	if write {
		o.Writable = []string{path}
	} else {
		o.ReadOnly = append(o.ReadOnly, path)
	}
	k.env = []string{"BELAY_REMOTE=" + path}
	return nil
}

// reach passes URL and token in the environment: a command line is public.
func (k *courier) reach(ctx context.Context, target *url.URL) error {
	site := k.checkout.Site
	target, err := site.Route(target)
	if err != nil {
		return err
	}
	k.env = []string{"BELAY_REMOTE=" + target.String()}
	if _, own := target.User.Password(); own || !sameOrigin(target, site.Web) {
		return nil
	}
	if token, _ := k.checkout.Credentials.get(ctx); token != "" {
		basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
		k.checkout.Credentials.red.Add(basic)
		k.args = append(k.args, "--config-env=http."+site.Web.String()+"/.extraHeader=BELAY_HEADER")
		k.env = append(k.env, "BELAY_HEADER=Authorization: Basic "+basic)
	}
	return nil
}

func (k *courier) git(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	env := append([]string{"GIT_DIR=" + k.dir, "GIT_CONFIG_NOSYSTEM=1"}, k.env...)
	return k.checkout.git(ctx, k.sandbox, sandbox.Command{Env: env}, slices.Concat(k.args, args)...)
}

func (k *courier) close() {
	if k.sandbox != nil {
		_ = k.sandbox.Close() // the transfer's outcome is known by now
	}
	_ = os.RemoveAll(k.home) // it holds no secret
}
