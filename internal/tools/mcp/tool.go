package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/tool"
)

const (
	// maxName is the shortest limit on a tool's name among the providers.
	maxName   = 64
	maxResult = 48_000
)

func (s *Set) build() (tools []tool.Tool) {
	uses := map[string]int{}
	each := func(visit func(*server, Tool)) {
		for _, srv := range s.servers {
			if srv.joined {
				for _, t := range srv.offer.Load().callable() {
					visit(srv, t)
				}
			}
		}
	}
	each(func(srv *server, t Tool) { uses[plainName(srv.Name, t.Name)]++ })
	each(func(srv *server, t Tool) {
		// Where two tools would share a name neither keeps it, so that a rule or an
		// approval for one never comes to mean the other.
		name := plainName(srv.Name, t.Name)
		if len(name) > maxName || uses[name] > 1 {
			sum := sha256.Sum256([]byte(srv.Name + "\x00" + t.Name))
			name = fmt.Sprintf("%.*s_%x", maxName-9, name, sum[:4])
		}
		tools = append(tools, s.tool(name, srv, t))
	})
	return tools
}

func plainName(server, tool string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, "mcp__"+server+"__"+tool)
}

func (s *Set) tool(name string, srv *server, t Tool) tool.Tool {
	plan := func(call tool.Call) (tool.Action, error) {
		s.load(name)
		e := tool.Effect{Summary: t.Name + " " + string(call.Args)}
		if !t.ReadOnly {
			e.Remote = fmt.Sprintf("call %s on the MCP server %s", t.Name, srv.Name)
			e.Opaque, e.Class = true, tool.Ask
			e.Why = "the server does not mark this tool as read-only"
		}
		return tool.Action{
			Effect: e,
			Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
				res, err := srv.call(ctx, t, call.Args)
				if err != nil {
					return tool.Result{}, fmt.Errorf("MCP server %q: %w", srv.Name, err)
				}
				return tool.Result{Text: s.bound(res.Text), Parts: res.Media, Failed: res.Failed}, nil
			},
		}, nil
	}
	return tool.Tool{
		ToolSpec: llm.ToolSpec{Name: name, Description: s.red.String(t.Description), Schema: s.red.JSON(t.Schema)},
		Source:   "mcp", Server: srv.Name, Mutating: !t.ReadOnly, Parallel: t.ReadOnly, Plan: plan,
	}
}

func (srv *server) call(ctx context.Context, t Tool, args json.RawMessage) (Result, error) {
	if t.resources {
		return srv.client.resource(ctx, args)
	}
	return srv.client.Call(ctx, t.Name, args)
}

// bound redacts before it cuts, since half a secret would not be recognised.
func (s *Set) bound(content string) string {
	if content = s.red.String(content); len(content) <= maxResult {
		return content
	}
	return fmt.Sprintf("%s\n[truncated: %d more bytes; ask the tool for less]", text.Head(content, maxResult), len(content)-maxResult)
}
