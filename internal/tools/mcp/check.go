package mcp

import (
	"context"
	"sync"
	"time"

	"belay/internal/config"
	"belay/internal/sandbox"
)

// A Handshake is the outcome of starting one server.
type Handshake struct {
	Server string `json:"server"`
	OK     bool   `json:"ok"`
	// Error is why the server cannot be used.
	Error      string `json:"error,omitempty"`
	Tools      int    `json:"tools"`
	DurationMS int64  `json:"duration_ms"`
}

// Check starts every configured server side by side, lists its tools and stops it.
func Check(ctx context.Context, cfg *config.Config, sb *sandbox.Sandbox) []Handshake {
	servers, _ := Servers(cfg)
	host := NewHost(cfg, sb)
	results := make([]Handshake, len(servers))
	var wg sync.WaitGroup
	for i := range servers {
		wg.Go(func() {
			s, began := &servers[i], time.Now()
			c := NewClient(s, host)
			defer c.Close()
			tools, err := c.Tools(ctx)
			results[i] = Handshake{Server: s.Name, OK: err == nil, Tools: len(tools), DurationMS: time.Since(began).Milliseconds()}
			if err != nil {
				host.Redactor.AddEnv(s.Given(), nil)
				results[i].Error = host.Redactor.String(err.Error())
			}
		})
	}
	wg.Wait()
	return results
}
