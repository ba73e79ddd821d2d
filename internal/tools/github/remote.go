package github

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/secret"
)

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
func FindRemotes(site Site, root string, configs []string, red *secret.Redactor) (Remotes, bool) {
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
		_, credentials := secret.StripURLs(fetch + " " + push)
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
