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

var (
	cacheMarks = wire.Option{Phrases: "cache_control"}
	// Older models take a budget of tokens in place of an effort.
	adaptive = wire.Option{Phrases: "adaptive|effort"}
)

const (
	schemaPhrases = "output_config|output_format|output format|json_schema|json schema|structured output|grammar"
	cacheMark     = `,"cache_control":{"type":"ephemeral"}}`
	defaultLimit  = 32000
	leastBudget   = 1024
)

type dialect struct {
	ep    llm.Endpoint
	cache wire.Cache
}

// New returns the dialect for ep, whose base URL may or may not end in /v1.
func New(ep llm.Endpoint) wire.Dialect { return &dialect{ep: ep} }

func (d *dialect) Path(base string) string {
	return strings.TrimSuffix(strings.TrimSuffix(base, "/v1/messages"), "/v1") + "/v1/messages"
}

func (d *dialect) Header(h http.Header) {
	h.Set("Anthropic-Version", "2023-06-01")
	if d.ep.Key != "" {
		h.Set("X-Api-Key", d.ep.Key)
	}
}

// A turn is a run of messages from one side, which the API wants as one.
type turn struct {
	assistant bool
	blocks    [][]byte
}

func (d *dialect) Encode(req *llm.Request, use func(wire.Option) bool) []byte {
	messages := d.cache.Encode(req.Messages, d.blocks)
	var turns []turn
	for i, m := range req.Messages {
		switch assistant := m.Role == llm.Assistant; {
		case len(messages[i]) == 0:
		case len(turns) > 0 && turns[len(turns)-1].assistant == assistant:
			last := &turns[len(turns)-1]
			last.blocks = append(last.blocks, messages[i])
		default:
			turns = append(turns, turn{assistant, messages[i : i+1 : i+1]})
		}
	}
	if len(turns) == 0 || turns[0].assistant {
		turns = append([]turn{{blocks: [][]byte{wire.JSON(textBlock(wire.Blank))}}}, turns...)
	}

	marks := use(cacheMarks)
	body := wire.Open(d.head(req, use, marks), "messages", messages)
	for i, t := range turns {
		if body = wire.Comma(body); t.assistant {
			body = append(body, `{"role":"assistant","content":[`...)
		} else {
			body = append(body, `{"role":"user","content":[`...)
		}
		for _, blocks := range t.blocks {
			body = append(wire.Comma(body), blocks...)
		}
		// The last user turn writes the cache, and the one before reads what the
		// last request wrote. A request with no tools is not going to be extended.
		if marks && !t.assistant && i >= len(turns)-3 && len(req.Tools) > 0 {
			body = append(body[:len(body)-1], cacheMark...)
		}
		body = append(body, "]}"...)
	}
	return append(body, "]}"...)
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
	if req.Schema != nil && use(wire.Option{Phrases: schemaPhrases, Value: string(req.Schema)}) {
		output["format"] = wire.Object{"type": "json_schema", "schema": req.Schema}
	}
	switch effort := d.ep.ReasoningEffort; {
	case effort == "" || effort == "none":
	case use(adaptive):
		head["thinking"] = wire.Object{"type": "adaptive"}
		output["effort"] = strings.Replace(effort, "minimal", "low", 1)
	case limit >= 2*leastBudget:
		head["thinking"] = wire.Object{"type": "enabled", "budget_tokens": min(budget(effort), limit/2)}
	}
	if len(output) > 0 {
		head["output_config"] = output
	}
	return head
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

// blocks encodes a message's content. The API refuses blank text.
func (d *dialect) blocks(m *llm.Message) []byte {
	if m.Role == llm.Assistant {
		return wire.List(d.assistant(m))
	}
	var blocks []any
	for _, r := range m.Results {
		block := wire.Object{"type": "tool_result", "tool_use_id": wire.PlainID(r.ID), "content": wire.NotBlank(r.Text)}
		if r.Failed {
			block["is_error"] = true
		}
		blocks = append(blocks, block)
	}
	if m.Role == llm.User || m.Text != "" {
		blocks = append(blocks, textBlock(wire.NotBlank(m.Text)))
	}
	return wire.List(blocks)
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
