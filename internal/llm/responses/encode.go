// Package responses speaks OpenAI's Responses API. It asks the server to store
// nothing, so every request carries the whole history, with reasoning as
// encrypted items.
package responses

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

type dialect struct{ ep llm.Endpoint }

// New returns the dialect for ep.
func New(ep llm.Endpoint) wire.Dialect { return &dialect{ep: ep} }

func (d *dialect) Path(base string) string {
	return strings.TrimSuffix(cmp.Or(base, "/v1"), "/responses") + "/responses"
}

func (d *dialect) Header(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}

func (d *dialect) Encode(req *llm.Request, use func(wire.Option) bool) []byte {
	var items []any
	for _, m := range req.Messages {
		if m.Role == llm.Assistant {
			items = d.assistant(items, m)
			continue
		}
		for _, r := range m.Results {
			var output any = wire.NotBlank(r.Text)
			if len(r.Media) > 0 {
				output = content(r.Text, r.Media)
			}
			items = append(items, wire.Object{"type": "function_call_output", "call_id": wire.PlainID(r.ID), "output": output})
		}
		if m.Role == llm.User || m.Text != "" {
			items = append(items, wire.Object{"type": "message", "role": "user", "content": content(m.Text, m.Media)})
		}
	}
	return wire.Body(d.head(req, use), "input", items)
}

func content(text string, media []llm.Part) []wire.Object {
	parts := []wire.Object{{"type": "input_text", "text": wire.NotBlank(text)}}
	for _, p := range media {
		if p.MediaType == llm.PDF {
			parts = append(parts, wire.Object{"type": "input_file", "filename": "document.pdf", "file_data": wire.DataURL(p)})
		} else {
			parts = append(parts, wire.Object{"type": "input_image", "image_url": wire.DataURL(p), "detail": "auto"})
		}
	}
	return parts
}

func (d *dialect) head(req *llm.Request, use func(wire.Option) bool) wire.Object {
	head := wire.Object{"model": d.ep.Model, "stream": true, "store": false}
	if req.System != "" {
		head["instructions"] = req.System
	}
	if d.ep.Temperature != nil {
		head["temperature"] = *d.ep.Temperature
	}
	if use(wire.CacheKey) {
		head["prompt_cache_key"] = wire.ConversationKey(req)
	}
	if use(wire.EncryptedReasoning) {
		head["include"] = []string{"reasoning.encrypted_content"}
	}
	if limit := cmp.Or(req.MaxTokens, d.ep.MaxOutputTokens); limit > 0 {
		head["max_output_tokens"] = limit
	}
	if effort := d.ep.ReasoningEffort; effort != "" {
		reasoning := wire.Object{"effort": effort}
		if effort != "none" && use(wire.ReasoningSummary) {
			reasoning["summary"] = "auto"
		}
		head["reasoning"] = reasoning
	} else if use(wire.DefaultSummary) {
		head["reasoning"] = wire.Object{"summary": "auto"}
	}
	var tools []wire.Object
	for _, t := range req.Tools {
		// Strict mode is the default here, and would make every argument required.
		tools = append(tools, wire.Object{"type": "function", "name": t.Name, "description": t.Description, "parameters": wire.Schema(t), "strict": false})
	}
	if tools != nil {
		head["tools"] = tools
	}
	if req.Schema != nil && use(wire.ReplySchema(req.Schema)) {
		head["text"] = wire.Object{"format": wire.Object{"type": "json_schema", "name": "reply", "strict": true, "schema": req.Schema}}
	}
	return head
}

// assistant appends a reply's items.
func (d *dialect) assistant(items []any, m *llm.Message) []any {
	led := len(items) // The API refuses reasoning that leads to no item.
	for _, p := range wire.Pieces(m, d.ep) {
		switch p.Kind {
		case wire.Opaque:
			items = append(items, p.Data)
			continue
		case wire.Text:
			item := p.With(wire.Object{"type": "message", "role": "assistant", "status": "completed",
				"content": []wire.Object{{"type": "output_text", "text": p.Text, "annotations": []string{}}}})
			if item["id"] == nil { // The API's type for this item requires one.
				item["id"] = fmt.Sprint("msg_", len(items))
			}
			items = append(items, item)
		case wire.Call:
			items = append(items, p.With(wire.Object{"type": "function_call", "call_id": wire.PlainID(p.Call.ID), "name": p.Call.Name, "arguments": p.Call.Args}))
		}
		led = len(items)
	}
	return items[:led]
}
