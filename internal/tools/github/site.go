package github

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"belay/internal/network"
)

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
	return a.Scheme == b.Scheme && strings.EqualFold(network.HostPort(a), network.HostPort(b))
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

// Route returns the URL by which a remote is reached. A relay has no SSH keys,
// so a remote on the site goes by HTTPS, whatever its own scheme.
func (s Site) Route(remote *url.URL) (*url.URL, error) {
	web := remote.Scheme == "http" || remote.Scheme == "https"
	switch {
	case s.Web.Scheme != "https" && !s.loopback():
		return nil, errInsecure
	case remote.Scheme == "file" || sameOrigin(remote, s.Web):
		return remote, nil
	case s.hosts(remote) && (!web || remote.Port() == "" && !s.loopback()):
		return s.Web.JoinPath(remote.Path), nil
	case web:
		return remote, nil
	}
	return nil, fmt.Errorf("%s is not on %s, and needs SSH keys that this tool does not have; use git in Bash", Show(remote), s.Web.Host)
}
