package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/llm"
	"belay/internal/text"
)

const maxPrompts = 200

// A Prompt is a server's prompt, as a slash command.
type Prompt struct {
	// Command has no slash. Hint shows the arguments.
	Command, Description, Hint string

	server *server
	spec   *sdk.Prompt
}

// prompts lists a server's prompts. If that fails, its tools still serve.
func (c *Client) prompts(ctx context.Context) (all []*sdk.Prompt) {
	all, _ = ask(ctx, c, func(ctx context.Context, session *sdk.ClientSession) ([]*sdk.Prompt, error) {
		return pages(maxPrompts, func(cursor string) ([]*sdk.Prompt, string, error) {
			page, err := session.ListPrompts(ctx, &sdk.ListPromptsParams{Cursor: cursor})
			if err != nil {
				return nil, "", err
			}
			return page.Prompts, page.NextCursor, nil
		})
	})
	return all
}

// Prompts lists the prompts of the servers that have started. It does not wait.
func (s *Set) Prompts() (all []Prompt) {
	for _, srv := range s.servers {
		for _, spec := range srv.offer.Load().prompts {
			var hint []string
			for _, arg := range arguments(spec) {
				if arg.Required {
					hint = append(hint, arg.Name)
				} else {
					hint = append(hint, "["+arg.Name+"]")
				}
			}
			shown := func(t string) string { return text.SafeLine(text.Shorten(s.red.String(text.FirstLine(t)), 200)) }
			all = append(all, Prompt{
				Command: plainName(srv.Name, text.Head(spec.Name, 200)), server: srv, spec: spec,
				Description: shown(cmp.Or(spec.Description, spec.Title)), Hint: shown(strings.Join(hint, " ")),
			})
		}
	}
	return all
}

func arguments(spec *sdk.Prompt) []*sdk.PromptArgument {
	return slices.DeleteFunc(slices.Clone(spec.Arguments), func(arg *sdk.PromptArgument) bool { return arg == nil })
}

// Expand fetches the prompt that a command names, as attachments. It returns nil for
// any other command.
func (s *Set) Expand(ctx context.Context, command, args string) ([]llm.Part, error) {
	if !strings.HasPrefix(command, "mcp__") {
		return nil, nil
	}
	s.Tools()
	all := s.Prompts()
	i := slices.IndexFunc(all, func(p Prompt) bool { return p.Command == command })
	if i < 0 {
		return nil, fmt.Errorf("no MCP server that is running has the prompt /%s; see `belay mcp list`", command)
	}
	p := all[i]
	values, err := p.bind(args)
	if err != nil {
		return nil, err
	}
	reply, err := ask(ctx, p.server.client, func(ctx context.Context, session *sdk.ClientSession) (*sdk.GetPromptResult, error) {
		return session.GetPrompt(ctx, &sdk.GetPromptParams{Name: p.spec.Name, Arguments: values})
	})
	if err != nil {
		return nil, fmt.Errorf("MCP server %q: %w", p.server.Name, err)
	}
	var whole sdk.CallToolResult
	for _, m := range reply.Messages {
		if m == nil {
			continue
		}
		if m.Role == "assistant" {
			whole.Content = append(whole.Content, &sdk.TextContent{Text: "[as the assistant]"})
		}
		whole.Content = append(whole.Content, m.Content)
	}
	res := resultOf(&whole)
	return append([]llm.Part{{Name: "prompt", Text: s.bound(res.Text)}}, res.Media...), nil
}

// bind gives each argument a word, or a text in quotes. The last one gets all the rest.
func (p Prompt) bind(args string) (map[string]string, error) {
	values, declared := map[string]string{}, arguments(p.spec)
	for i, arg := range declared {
		value, rest := strings.TrimSpace(args), ""
		last := i == len(declared)-1
		if value == "" && arg.Required {
			return nil, fmt.Errorf("/%s takes %s", p.Command, p.Hint)
		} else if value == "" {
			continue
		}
		if inside, after, closed := strings.Cut(value[1:], value[:1]); closed && strings.ContainsAny(value[:1], `"'`) && (!last || after == "") {
			value, rest = inside, after
		} else if end := strings.IndexFunc(value, unicode.IsSpace); end >= 0 && !last {
			value, rest = value[:end], value[end:]
		}
		values[arg.Name], args = value, rest
	}
	return values, nil
}
