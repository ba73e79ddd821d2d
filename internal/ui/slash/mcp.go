package slash

import (
	"context"
	"strings"

	"belay/internal/session"
	"belay/internal/text"
)

func servers(_ context.Context, s *session.Session, _ string) (reply Reply, err error) {
	for _, server := range s.MCP() {
		facts := []string{string(server.State), server.Transport}
		if server.Tools > 0 {
			facts = append(facts, text.Count(server.Tools, "tool"))
		}
		if server.Prompts > 0 {
			facts = append(facts, text.Count(server.Prompts, "prompt"))
		}
		if server.Resources {
			facts = append(facts, "resources")
		}
		if server.Error != "" {
			facts = append(facts, s.Redact(server.Error))
		}
		reply.Table = append(reply.Table, Row{server.Name, strings.Join(facts, " · ")})
	}
	if reply.Table == nil {
		reply = Reply{Text: "There are no MCP servers. `belay mcp add` adds one, and `belay init --import` copies another agent's.", Format: Note}
	}
	return reply, nil
}
