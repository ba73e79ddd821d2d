// Package github talks to GitHub on the model's behalf: the REST API, and git
// transfers that run apart from anything the model can change. The token stays in
// here.
package github

import (
	"cmp"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/gcfg"

	"belay/internal/egress"
	"belay/internal/redact"
	"belay/internal/textfile"
)

const maxGitConfig = 1 << 20

// A Site is one GitHub: the public service, or an Enterprise server.
type Site struct {
	// API ends in a slash. Web is the origin of its pages and its git.
	API, Web *url.URL
}

// NewSite returns the site of an api_url.
func NewSite(apiURL string) (Site, error) {
	api, err := url.Parse(strings.TrimRight(apiURL, "/") + "/")
	if err != nil {
		return Site{}, err
	}
	web := &url.URL{Scheme: api.Scheme, Host: strings.ToLower(api.Host)}
	// api.github.com and api.NAME.ghe.com; an Enterprise server's API has a path.
	if api.Path == "/" && strings.Count(web.Host, ".") > 1 {
		web.Host = strings.TrimPrefix(web.Host, "api.")
	}
	return Site{API: api, Web: web}, nil
}

func (s Site) loopback() bool {
	addr, err := netip.ParseAddr(s.API.Hostname())
	return err == nil && addr.IsLoopback() || s.API.Hostname() == "localhost"
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(egress.HostPort(a), egress.HostPort(b))
}

// hosts reports whether a remote's URL is on the site.
func (s Site) hosts(u *url.URL) bool {
	host, own := strings.ToLower(u.Hostname()), s.Web.Hostname()
	if host == own || host == "www."+own {
		return true
	}
	// People name one SSH alias per account, as in github.com-work.
	return u.Scheme == "ssh" && (host == "ssh."+own || strings.HasPrefix(host, own+"-") && !strings.Contains(host[len(own):], "."))
}

// A Remote is a git remote, as it was when it was read.
type Remote struct {
	Name, Owner, Repo string
	// Fetch and Push are where git would go. A local repository has the scheme
	// "file" and a path free of links.
	Fetch, Push *url.URL
}

// FullName is owner/repo.
func (r Remote) FullName() string { return r.Owner + "/" + r.Repo }

// Show returns a remote's URL without its credentials.
func Show(u *url.URL) string {
	if u.Scheme == "file" {
		return u.Path
	}
	shown := *u
	shown.User, shown.RawQuery = nil, ""
	return shown.String()
}

// Remotes are a checkout's remotes on a site. Own takes pushes. Base has the
// issues and pull requests: it is "upstream" in a fork, and otherwise Own.
type Remotes struct{ Own, Base Remote }

// FindRemotes reads git's configuration files, the checkout's last. It runs no
// program. Credentials that it finds in URLs go to red.
func FindRemotes(site Site, root string, configs []string, red *redact.Redactor) (Remotes, bool) {
	c := gitConfig{urls: map[string]string{}, pushURLs: map[string]string{}}
	for _, path := range configs {
		c.read(path)
	}
	var onSite, elsewhere []Remote
	for _, name := range c.names {
		raw := c.urls[name]
		fetch, _ := rewrite(raw, c.insteadOf)
		push, rewritten := rewrite(raw, c.pushInsteadOf)
		if explicit := c.pushURLs[name]; explicit != "" || !rewritten {
			push, _ = rewrite(cmp.Or(explicit, raw), c.insteadOf)
		}
		_, credentials := redact.StripURLs(fetch + " " + push)
		red.Add(credentials...)

		r := Remote{Name: name, Fetch: parseRemote(fetch, root), Push: parseRemote(push, root)}
		named := parseRemote(raw, root)
		if named == nil || r.Fetch == nil || r.Push == nil {
			continue
		}
		if site.hosts(r.Fetch) && !site.hosts(named) {
			named = r.Fetch
		}
		if r.Owner, r.Repo = ownerAndRepo(named.Path); r.Owner == "" {
			continue
		}
		if site.hosts(named) {
			onSite = append(onSite, r)
		} else if site.loopback() {
			// A stand-in or a tunnel on this machine answers for any remote.
			elsewhere = append(elsewhere, r)
		}
	}
	if len(onSite) == 0 {
		onSite = elsewhere
	}
	if len(onSite) == 0 {
		return Remotes{}, false
	}
	pick := func(name string, otherwise Remote) Remote {
		if i := slices.IndexFunc(onSite, func(r Remote) bool { return r.Name == name }); i >= 0 {
			return onSite[i]
		}
		return otherwise
	}
	own := pick("origin", onSite[0])
	return Remotes{Own: own, Base: pick("upstream", own)}, true
}

// ownerAndRepo returns nothing unless both are safe in an API path.
func ownerAndRepo(path string) (owner, repo string) {
	path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(path, "/"), ".git"), "/")
	parts := strings.Split(path, "/")
	if len(parts) < 2 {
		return "", ""
	}
	parts = parts[len(parts)-2:]
	for _, part := range parts {
		if strings.Trim(part, ".") == "" || url.PathEscape(part) != part {
			return "", ""
		}
	}
	return parts[0], parts[1]
}

// parseRemote reads git's forms: a URL, user@host:path, or a local path. It
// returns nil for any other, such as a remote helper's.
func parseRemote(raw, root string) *url.URL {
	before, after, colon := strings.Cut(raw, ":")
	switch {
	case raw == "" || strings.HasPrefix(after, ":"):
		return nil
	case !colon || strings.Contains(before, "/"):
		return localRemote(raw, root)
	case !strings.HasPrefix(after, "//"):
		raw = "ssh://" + before + "/" + strings.TrimPrefix(after, "/")
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil:
		return nil
	case u.Scheme == "file":
		return localRemote(u.Path, root)
	case u.Host == "" || !slices.Contains([]string{"http", "https", "ssh", "git"}, u.Scheme):
		return nil
	}
	return u
}

func localRemote(path, root string) *url.URL {
	if !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return &url.URL{Scheme: "file", Path: path}
}

type gitConfig struct {
	names                    []string
	urls, pushURLs           map[string]string
	insteadOf, pushInsteadOf []replacement
}

type replacement struct{ prefix, with string }

func (c *gitConfig) read(path string) {
	text, err := textfile.Read(path, maxGitConfig)
	if err != nil {
		return
	}
	// Only the sections of interest are parsed, each on its own, so that a line
	// that git accepts and the library does not costs one section and not the file.
	var sections []string
	wanted := false
	for line := range strings.Lines(text) {
		if head := strings.ToLower(strings.TrimSpace(line)); strings.HasPrefix(head, "[") {
			if wanted = strings.HasPrefix(head, "[remote") || strings.HasPrefix(head, "[url"); wanted {
				sections = append(sections, "")
			}
		}
		if wanted && len(sections[len(sections)-1]) < 16<<10 {
			sections[len(sections)-1] += line
		}
	}
	for _, section := range sections {
		_ = gcfg.ReadWithCallback(strings.NewReader(section), c.set) // what came before a bad line still counts
	}
}

func (c *gitConfig) set(section, name, key, value string, _ bool) error {
	switch key := strings.ToLower(section + "." + key); {
	case value == "":
	case key == "remote.url" && c.urls[name] == "":
		c.names, c.urls[name] = append(c.names, name), value
	case key == "remote.pushurl" && c.pushURLs[name] == "":
		c.pushURLs[name] = value
	case key == "url.insteadof":
		c.insteadOf = append(c.insteadOf, replacement{value, name})
	case key == "url.pushinsteadof":
		c.pushInsteadOf = append(c.pushInsteadOf, replacement{value, name})
	}
	return nil
}

// rewrite applies the replacement with the longest prefix, as git does.
func rewrite(raw string, replacements []replacement) (string, bool) {
	var best replacement
	for _, r := range replacements {
		if strings.HasPrefix(raw, r.prefix) && len(r.prefix) > len(best.prefix) {
			best = r
		}
	}
	return best.with + raw[len(best.prefix):], best.prefix != ""
}
