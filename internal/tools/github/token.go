package github

import (
	"context"
	"strings"
	"sync"
	"time"

	"belay/internal/config"
	"belay/internal/host"
	"belay/internal/secret"
)

const ghTimeout = 20 * time.Second

// Credentials find the token for a site. They are safe for concurrent use.
type Credentials struct {
	cfg      *config.Config
	site     Site
	lookPath func(string) (string, error)
	red      *secret.Redactor

	mu            sync.Mutex
	token, source string
}

// NewCredentials returns credentials that ask gh, found with lookPath, only when
// a token is needed and no variable holds one. Any token goes to red.
func NewCredentials(cfg *config.Config, site Site, lookPath func(string) (string, error), red *secret.Redactor) *Credentials {
	c := &Credentials{cfg: cfg, site: site, lookPath: lookPath, red: red}
	names := []string{"GH_TOKEN", "GITHUB_TOKEN"}
	switch host := site.Web.Host; {
	case cfg.GitHub.TokenEnv != "":
		names = []string{cfg.GitHub.TokenEnv}
	case host != "github.com" && !strings.HasSuffix(host, ".ghe.com"):
		names = append([]string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}, names...)
	}
	for _, name := range names {
		if token := strings.TrimSpace(cfg.Getenv(name)); token != "" {
			c.token, c.source = token, name
			red.Add(token)
			break
		}
	}
	return c
}

// get returns the token, or "" if there is none, and where it came from.
func (c *Credentials) get(ctx context.Context) (token, source string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token != "" || c.cfg.GitHub.TokenEnv != "" {
		return c.token, c.source
	}
	gh, err := c.lookPath("gh")
	if err != nil {
		return "", ""
	}
	// It runs outside the checkout, whose files the model can write.
	out, err := host.Run(ctx, host.Command{
		Argv: []string{gh, "auth", "token", "--hostname", c.site.Web.Host}, Dir: "/", Env: c.cfg.HostEnv(), Timeout: ghTimeout, Limit: 64 << 10,
	})
	if words := strings.Fields(string(out.Stdout)); err == nil && out.Exit == 0 && len(words) == 1 {
		c.token, c.source = words[0], "`gh auth token`"
		c.red.Add(c.token)
	}
	return c.token, c.source
}

// hint says how to supply a token.
func (c *Credentials) hint() string {
	if name := c.cfg.GitHub.TokenEnv; name != "" {
		return "the user must set " + name
	}
	return "the user must set GH_TOKEN, or run `gh auth login`"
}

// describe names the token in an error.
func (c *Credentials) describe(ctx context.Context) string {
	if _, source := c.get(ctx); source != "" {
		return "the token from " + source
	}
	return "a request with no token"
}
