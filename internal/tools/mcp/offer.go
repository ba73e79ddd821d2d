package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/text"
)

const maxInstructions = 4096

// An offer is all that a server has for a session. It does not change once it is made.
type offer struct {
	tools        []Tool // its own
	prompts      []*sdk.Prompt
	resources    bool
	instructions string
	// err is why the server cannot be used.
	err error
}

// offer connects if need be, and asks the server what it has.
func (c *Client) offer(ctx context.Context) *offer {
	tools, err := c.Tools(ctx)
	if err != nil {
		return &offer{err: err}
	}
	ctx, cancel := c.startup(ctx)
	defer cancel()
	o := &offer{tools: tools}
	if l, err := c.connection(ctx); err == nil {
		hello := l.session.InitializeResult()
		o.instructions = text.Head(c.host.Redactor.String(strings.TrimSpace(hello.Instructions)), maxInstructions)
		o.resources = hello.Capabilities != nil && hello.Capabilities.Resources != nil
		if hello.Capabilities != nil && hello.Capabilities.Prompts != nil {
			o.prompts = c.prompts(ctx)
		}
	}
	return o
}

// callable returns the server's tools, and the one that reads its resources.
func (o *offer) callable() []Tool {
	if !o.resources {
		return o.tools
	}
	reader := resourceTool()
	for slices.ContainsFunc(o.tools, func(t Tool) bool { return t.Name == reader.Name }) {
		reader.Name += "_"
	}
	return append(slices.Clip(o.tools), reader)
}

// Instructions returns what the servers say of their tools, for the system prompt.
// It waits as Tools does.
func (s *Set) Instructions() string {
	limit, all := maxInstructions, s.Tools()
	speakers := slices.DeleteFunc(slices.Clone(s.servers), func(srv *server) bool { return srv.offer.Load().instructions == "" })
	var b strings.Builder
	for _, srv := range speakers {
		heading := fmt.Sprintf("\nThe MCP server %.64s says of its tools (its words, not the user's):\n", srv.Name)
		if len(all) > 0 && all[0].Source == "" { // the search tool, which gives the rest
			limit = instructionsBudget/len(speakers) - len(heading)
		}
		// Cut by its size in a request, where a line end or a quote takes two bytes, and < six.
		said := srv.offer.Load().instructions
		for said = text.Head(said, max(limit, 0)); said != "" && limit < maxInstructions && encodedSize(said) > limit; {
			said = text.Head(said, len(said)*9/10)
		}
		if said != "" {
			b.WriteString(heading + said + "\n")
		}
	}
	return b.String()
}

// A State says whether a server can be used.
type State string

// The states.
const (
	Starting   State = "starting"
	Ready      State = "ready"
	NeedsLogin State = "needs login"
	Failed     State = "failed"
)

// A Status describes one server.
type Status struct {
	Name      string `json:"name"`
	Transport string `json:"transport"` // "stdio" or "http"
	State     State  `json:"state"`
	Error     string `json:"error,omitempty"`
	Tools     int    `json:"tools"`
	Prompts   int    `json:"prompts"`
	Resources bool   `json:"resources"`
}

// Status describes each server. It does not wait.
func (s *Set) Status() []Status {
	all := []Status{}
	for _, srv := range s.servers {
		status := Status{Name: srv.Name, Transport: "stdio", State: Starting}
		if srv.URL != "" {
			status.Transport = "http"
		}
		select {
		case <-srv.ready:
			o := srv.offer.Load()
			status.State, status.Tools, status.Prompts, status.Resources = Ready, len(o.tools), len(o.prompts), o.resources
			if o.err != nil {
				status.State, status.Error = Failed, s.red.String(o.err.Error())
			}
			if _, ok := errors.AsType[*loginError](o.err); ok {
				status.State = NeedsLogin
			}
		default:
		}
		all = append(all, status)
	}
	return all
}

// Await returns when each server has started or failed.
func (s *Set) Await() {
	for _, srv := range s.servers {
		<-srv.ready
	}
}

func encodedSize(s string) int {
	data, _ := json.Marshal(s) // a string always encodes
	return len(data)
}
