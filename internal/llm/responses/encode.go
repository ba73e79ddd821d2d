// Package responses speaks OpenAI's Responses API. It asks the server to store
// nothing, so every request carries the whole history, with reasoning as
// encrypted items.
package responses

import (
	"cmp"
	"net/http"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

var (
	encrypted = wire.Option{Phrases: "encrypted content is not supported|reasoning.encrypted_content|'include'|\"include\""}
	summaries = wire.Option{Phrases: "reasoning.summary|reasoning summaries"}
)

const schemaPhrases = "text.format|response_format|json_schema|json schema|structured output|grammar"

type dialect struct {
	ep    llm.Endpoint
	cache wire.Cache
}

// New returns the dialect for ep.
func New(ep llm.Endpoint) wire.Dialect { return &dialect{ep: ep} }

func (d *dialect) Path(base string) string {
	return strings.TrimSuffix(cmp.Or(base, "/v1"), "/responses") + "/responses"
}

func (d *dialect) Header(h http.Header) {
	if d.ep.Key != "" {
		h.Set("Authorization", "Bearer "+d.ep.Key)
	}
}

func (d *dialect) Encode(req *llm.Request, use func(wire.Option) bool) []byte {
	messages := d.cache.Encode(req.Messages, d.items)
	body := wire.Open(d.head(req, use), "input", messages)
	for _, items := range messages {
		if len(items) > 0 {
			body = append(wire.Comma(body), items...)
		}
	}
	return append(body, "]}"...)
}

func (d *dialect) head(req *llm.Request, use func(wire.Option) bool) wire.Object {
	head := wire.Object{"model": d.ep.Model, "stream": true, "store": false}
	if req.System != "" {
		head["instructions"] = req.System
	}
	if use(encrypted) {
		head["include"] = []string{"reasoning.encrypted_content"}
	}
	if limit := cmp.Or(req.MaxTokens, d.ep.MaxOutputTokens); limit > 0 {
		head["max_output_tokens"] = limit
	}
	if effort := d.ep.ReasoningEffort; effort != "" {
		reasoning := wire.Object{"effort": effort}
		if effort != "none" && use(summaries) {
			reasoning["summary"] = "auto"
		}
		head["reasoning"] = reasoning
	}
	var tools []wire.Object
	for _, t := range req.Tools {
		// Strict mode is the default here, and would make every argument required.
		tools = append(tools, wire.Object{"type": "function", "name": t.Name, "description": t.Description, "parameters": wire.Schema(t), "strict": false})
	}
	if tools != nil {
		head["tools"] = tools
	}
	if req.Schema != nil && use(wire.Option{Phrases: schemaPhrases, Value: string(req.Schema)}) {
		head["text"] = wire.Object{"format": wire.Object{"type": "json_schema", "name": "reply", "strict": true, "schema": req.Schema}}
	}
	return head
}

func (d *dialect) items(m *llm.Message) []byte {
	if m.Role == llm.Assistant {
		return wire.List(d.assistant(m))
	}
	var items []any
	for _, r := range m.Results {
		items = append(items, wire.Object{"type": "function_call_output", "call_id": wire.PlainID(r.ID), "output": wire.NotBlank(r.Text)})
	}
	if m.Role == llm.User || m.Text != "" {
		items = append(items, wire.Object{"type": "message", "role": "user",
			"content": []wire.Object{{"type": "input_text", "text": wire.NotBlank(m.Text)}}})
	}
	return wire.List(items)
}

func (d *dialect) assistant(m *llm.Message) []any {
	var items []any
	led := 0 // The API refuses reasoning that leads to no item.
	for _, p := range wire.Pieces(m, d.ep) {
		switch p.Kind {
		case wire.Opaque:
			items = append(items, p.Data)
			continue
		case wire.Text:
			items = append(items, p.With(wire.Object{"type": "message", "role": "assistant", "status": "completed",
				"content": []wire.Object{{"type": "output_text", "text": p.Text, "annotations": []string{}}}}))
		case wire.Call:
			items = append(items, p.With(wire.Object{"type": "function_call", "call_id": wire.PlainID(p.Call.ID), "name": p.Call.Name, "arguments": p.Call.Args}))
		}
		led = len(items)
	}
	return items[:led]
}
