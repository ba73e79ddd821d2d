package session

import (
	"context"
	"slices"

	"belay/internal/llm"
	"belay/internal/session/prompts"
	"belay/internal/tools/mcp"
)

// MCPStatus describes an MCP server.
type MCPStatus = mcp.Status

// MCP describes the MCP servers as they are now. It does not wait for them.
func (s *Session) MCP() []MCPStatus { return s.toolkit.mcp.Status() }

// AwaitMCP returns when each MCP server has started or failed, so that Commands has their prompts.
func (s *Session) AwaitMCP() { s.toolkit.mcp.Await() }

// withServerCommands adds the MCP servers' prompts to commands.
func (s *Session) withServerCommands(commands []prompts.Command) []prompts.Command {
	commands = slices.Clip(commands)
	for _, p := range s.toolkit.mcp.Prompts() {
		commands = append(commands, prompts.Command{Name: p.Command, Description: p.Description, Hint: p.Hint})
	}
	return commands
}

// attachServerPrompt adds the MCP prompt that a message names, if it names one. As an
// attachment, nothing in it is taken for the person's own words.
func (s *Session) attachServerPrompt(ctx context.Context, message []llm.Part) ([]llm.Part, error) {
	if len(message) == 0 || message[0].Name != "" {
		return message, nil
	}
	name, args, _ := prompts.SplitCommand(message[0].Text)
	if _, own := s.library.Command(name); own {
		return message, nil
	}
	fetched, err := s.toolkit.mcp.Expand(ctx, name, args)
	if err != nil {
		return nil, &InputError{err}
	}
	return slices.Concat(message, s.labelImages(fetched)), nil
}
