// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

const (
	defaultLimit = 32000
	leastBudget  = 1024
)

type dialect struct{ ep llm.Endpoint }

// New returns the dialect for ep, whose base URL may or may not end in /v1.
func New(ep llm.Endpoint) wire.Dialect { return &dialect{ep: ep} }

func (d *dialect) Path(base string) string {
	return strings.TrimSuffix(strings.TrimSuffix(base, "/v1/messages"), "/v1") + "/v1/messages"
}

func (d *dialect) Header(h http.Header, key string) {
	h.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		h.Set("X-Api-Key", key)
	}
}

// A turn is a run of messages from one side, which the API wants as one.
type turn struct {
	Role    llm.Role `json:"role"`
	Content []any    `json:"content"`
}

func (d *dialect) Encode(req *llm.Request, use func(wire.Option) bool) []byte {
	var turns []*turn
	add := func(role llm.Role, blocks ...any) {
		if len(turns) == 0 || turns[len(turns)-1].Role != role {
			turns = append(turns, &turn{Role: role})
		}
		last := turns[len(turns)-1]
		last.Content = append(last.Content, blocks...)
	}
	if len(req.Messages) == 0 || req.Messages[0].Role == llm.Assistant {
		add(llm.User, textBlock(wire.Blank))
	}
	for _, m := range req.Messages {
		if m.Role == llm.Assistant {
			add(llm.Assistant, d.assistant(m)...)
		} else if blocks := user(m); blocks != nil {
			add(llm.User, blocks...)
		}
	}

	marks := use(wire.CacheMarks)
	var messages []any
	for i, t := range turns {
		// The last user turn writes the cache, and the one before reads what the
		// last request wrote. A request with no tools is not going to be extended.
		if block, ok := t.Content[len(t.Content)-1].(wire.Object); ok && marks && t.Role == llm.User && i >= len(turns)-3 && len(req.Tools) > 0 {
			block["cache_control"] = wire.Object{"type": "ephemeral"}
		}
		messages = append(messages, t)
	}
	return wire.Body(d.head(req, use, marks), "messages", messages)
}

func (d *dialect) head(req *llm.Request, use func(wire.Option) bool, marks bool) wire.Object {
	limit := cmp.Or(req.MaxTokens, d.ep.MaxOutputTokens, min(defaultLimit, cmp.Or(d.ep.ContextWindow/4, defaultLimit)))
	head := wire.Object{"model": d.ep.Model, "stream": true, "max_tokens": limit}
	if strings.TrimSpace(req.System) != "" {
		system := textBlock(req.System)
		if marks {
			system["cache_control"] = wire.Object{"type": "ephemeral"}
		}
		head["system"] = []wire.Object{system}
	}
	var tools []wire.Object
	for _, t := range req.Tools {
		tools = append(tools, wire.Object{"name": t.Name, "description": t.Description, "input_schema": wire.Schema(t)})
	}
	if tools != nil {
		head["tools"] = tools
	}
	output := wire.Object{}
	if req.Schema != nil && use(wire.ReplySchema(req.Schema)) {
		output["format"] = wire.Object{"type": "json_schema", "schema": req.Schema}
	}
	if thinking, effort := d.thinking(limit, use); thinking != nil {
		head["thinking"] = thinking
		if effort != "" {
			output["effort"] = effort
		}
	}
	if len(output) > 0 {
		head["output_config"] = output
	}
	if d.ep.Temperature != nil {
		head["temperature"] = *d.ep.Temperature
	}
	return head
}

// thinking says the endpoint's effort in the first way that the model has not refused.
func (d *dialect) thinking(limit int, use func(wire.Option) bool) (thinking wire.Object, effort string) {
	switch asked := d.ep.ReasoningEffort; {
	case asked == "none" && use(wire.ThinkingDisabled):
		return wire.Object{"type": "disabled"}, ""
	case asked == "none" && use(wire.ThinkingBetweenTools):
		return wire.Object{"type": "between_tools"}, ""
	case asked == "" && use(wire.DefaultThinking), asked != "" && use(wire.AdaptiveThinking):
		thinking = wire.Object{"type": "adaptive"}
		effort = strings.NewReplacer("none", "low", "minimal", "low").Replace(asked)
	case asked == "" || asked == "none" || limit < 2*leastBudget:
		return nil, ""
	default:
		thinking = wire.Object{"type": "enabled", "budget_tokens": min(budget(asked), limit/2)}
	}
	if use(wire.ThinkingSummary) {
		thinking["display"] = "summarized"
	}
	return thinking, effort
}

func budget(effort string) int {
	switch effort {
	case "minimal", "low":
		return leastBudget
	case "medium":
		return 8 * leastBudget
	}
	return 16 * leastBudget
}

func textBlock(text string) wire.Object { return wire.Object{"type": "text", "text": text} }

func mediaBlocks(media []llm.Part) (blocks []any) {
	for _, p := range media {
		kind := "image"
		if p.MediaType == llm.PDF {
			kind = "document"
		}
		blocks = append(blocks, wire.Object{"type": kind, "source": wire.Object{"type": "base64", "media_type": p.MediaType, "data": wire.Base64(p)}})
	}
	return blocks
}

// user encodes what the user or the tools said. The API refuses blank text.
func user(m *llm.Message) []any {
	var blocks []any
	for _, r := range m.Results {
		block := wire.Object{"type": "tool_result", "tool_use_id": wire.PlainID(r.ID), "content": wire.NotBlank(r.Text)}
		if len(r.Media) > 0 {
			block["content"] = append([]any{textBlock(wire.NotBlank(r.Text))}, mediaBlocks(r.Media)...)
		}
		if r.Failed {
			block["is_error"] = true
		}
		blocks = append(blocks, block)
	}
	blocks = append(blocks, mediaBlocks(m.Media)...)
	if m.Role == llm.User || m.Text != "" {
		blocks = append(blocks, textBlock(wire.NotBlank(m.Text)))
	}
	return blocks
}

func (d *dialect) assistant(m *llm.Message) []any {
	var blocks []any
	said := false // A message may be neither empty nor end in thinking.
	for _, p := range wire.Pieces(m, d.ep) {
		switch {
		case p.Kind == wire.Opaque:
			blocks, said = append(blocks, p.Data), false
		case p.Kind == wire.Call:
			blocks, said = append(blocks, wire.Object{"type": "tool_use", "id": wire.PlainID(p.Call.ID), "name": p.Call.Name, "input": json.RawMessage(p.Call.Args)}), true
		case strings.TrimSpace(p.Text) != "":
			blocks, said = append(blocks, textBlock(p.Text)), true
		}
	}
	if !said && len(m.Calls) == 0 {
		blocks = append(blocks, textBlock(wire.Blank))
	}
	return blocks
}
