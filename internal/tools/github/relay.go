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

	"belay/internal/git"
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox"
)

// relayVars are the only variables that a relay inherits: those that git needs to reach the network.
const relayVars = `PATH DEVELOPER_DIR HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR GIT_SSL_CAINFO GIT_SSL_CAPATH CURL_CA_BUNDLE`

// A relay knows one remote, "target". No command of the model can see it.
type relay struct {
	checkout  *Checkout
	sandbox   *sandbox.Sandbox
	home, dir string
	args, env []string
}

// openRelay prepares a relay for target. commit is any of the repository's, and shows
// which hash it uses.
func (c *Checkout) openRelay(ctx context.Context, target *url.URL, commit string, write bool) (_ *relay, err error) {
	session := c.Sandbox.Policy()
	r := &relay{checkout: c, args: []string{"-c", "http.followRedirects=false", "--config-env=remote.target.url=BELAY_REMOTE"}}
	if r.home, err = privateDir(session); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	r.dir = filepath.Join(r.home, "relay")
	objects := objectDirs(session)
	if err := r.create(session, objects, commit); err != nil {
		return nil, err
	}
	cfg := c.Credentials.cfg
	o := policy.Options{
		Dir: r.dir, Home: r.home, DataDir: cfg.DataDir, ConfigDir: cfg.ConfigDir,
		Env: []string{"HOME=" + r.home}, ReadOnly: objects,
	}
	for name := range strings.FieldsSeq(relayVars) {
		if value := cfg.Getenv(name); value != "" {
			o.Env = append(o.Env, name+"="+value)
		}
	}
	if target.Scheme == "file" {
		err = r.useLocalRemote(&o, target.Path, write)
	} else {
		err = r.useRemote(ctx, target)
	}
	if err != nil {
		return nil, err
	}
	p, err := policy.New(o)
	if err != nil {
		return nil, err
	}
	r.sandbox, err = sandbox.Open(p, sandbox.Options{Tier: cfg.Sandbox.Tier, StateDir: cfg.DataDir})
	return r, err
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
	for _, dir := range append([]string{own}, git.Alternates(own)...) {
		if dir = readable(session, dir); filepath.Base(dir) == "objects" {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (r *relay) create(session *policy.Policy, objects []string, commit string) error {
	err := git.MakeEmpty(r.dir, commit, git.Setting{Section: "core", Key: "bare", Value: "true"})
	files := map[string]string{"objects/info/alternates": strings.Join(objects, "\n") + "\n"}
	if path := readable(session, filepath.Join(session.Git().CommonDir, "shallow")); filepath.Base(path) == "shallow" {
		roots, err := safefile.ReadHeadFollow(path, 16<<20)
		if err != nil {
			return err
		}
		files["shallow"] = string(roots)
	}
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
	}
	return err
}

func (r *relay) useLocalRemote(o *policy.Options, path string, write bool) error {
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
	r.env = []string{"BELAY_REMOTE=" + path}
	return nil
}

// useRemote passes URL and token in the environment: a command line is public.
func (r *relay) useRemote(ctx context.Context, target *url.URL) error {
	site := r.checkout.Site
	target, err := site.Route(target)
	if err != nil {
		return err
	}
	r.env = []string{"BELAY_REMOTE=" + target.String()}
	if _, own := target.User.Password(); own || !sameOrigin(target, site.Web) {
		return nil
	}
	if token, _ := r.checkout.Credentials.get(ctx); token != "" {
		basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
		r.checkout.Credentials.red.Add(basic)
		r.args = append(r.args, "--config-env=http."+site.Web.String()+"/.extraHeader=BELAY_HEADER")
		r.env = append(r.env, "BELAY_HEADER=Authorization: Basic "+basic)
	}
	return nil
}

// git runs one command. Its messages are in English, since pushFailure reads them.
func (r *relay) git(ctx context.Context, args ...string) (git.Output, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	env := append([]string{"GIT_DIR=" + r.dir, "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}, r.env...)
	out, err := r.sandbox.Git().With(r.args...).Run(ctx, git.Command{Args: args, Env: env, Writes: true, Online: true})
	if err == nil && out.Code != 0 {
		err = &git.Error{Output: out}
	}
	return out, err
}

func (r *relay) close() {
	if r.sandbox != nil {
		_ = r.sandbox.Close() // the transfer's outcome is known by now
	}
	_ = os.RemoveAll(r.home) // it holds no secret
}
