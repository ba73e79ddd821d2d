// Package chat speaks the Chat Completions API, as OpenAI defines it and as the
// many servers that copy it depart from it.
package chat

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

type dialect struct{ ep llm.Endpoint }

// New returns the dialect for ep.
func New(ep llm.Endpoint) wire.Dialect { return &dialect{ep} }

func (d *dialect) Path(base string) string {
	return strings.TrimSuffix(cmp.Or(base, "/v1"), "/chat/completions") + "/chat/completions"
}

func (d *dialect) Header(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}

// A long conversation is mostly these, and a struct encodes several times faster than a map.
type (
	result struct {
		Content string `json:"content"`
		Role    string `json:"role"`
		CallID  string `json:"tool_call_id"`
	}
	function struct {
		Arguments string `json:"arguments"`
		Name      string `json:"name"`
	}
	reply struct {
		Content *string `json:"content"`
		attached
		Role  string     `json:"role"`
		Calls []sentCall `json:"tool_calls,omitempty"`
	}
	sentCall struct {
		attached
		Function function `json:"function"`
		ID       string   `json:"id"`
		Type     string   `json:"type"`
	}
)

func (d *dialect) Encode(req *llm.Request, use func(wire.Option) bool) []byte {
	var messages []any
	var last wire.Object
	add := func(m wire.Object) { messages, last = append(messages, m), m }
	if req.System != "" {
		add(wire.Object{"role": "system", "content": req.System})
	}
	afterReply, afterResult := wire.Object{"role": "assistant"}, wire.Object{"role": "tool"}
	for _, m := range req.Messages {
		if m.Role == llm.Assistant {
			messages, last = append(messages, d.assistant(m, use)), afterReply
			continue
		}
		for _, r := range m.Results {
			messages, last = append(messages, result{wire.NotBlank(r.Text), "tool", callID(r.ID, use)}), afterResult
		}
		// A tool's message holds only text, so its media follows in one from the user.
		text, media := m.Text, m.AllMedia()
		if m.Role != llm.User && text == "" && len(media) > 0 {
			text = "[belay] Attached to the results above:"
		}
		switch {
		case m.Role != llm.User && text == "":
			continue
		case last["role"] == "tool" && !use(wire.UserAfterTool):
			messages = append(messages, d.assistant(&llm.Message{}, use))
			fallthrough
		case last["role"] != "user": // Many chat templates insist that roles alternate.
			add(wire.Object{"role": "user"})
		}
		last["content"] = extend(last["content"], wire.NotBlank(text), media)
	}
	return wire.Body(d.head(req, use), "messages", messages)
}

// extend adds to a user message's content, which stays a string as long as it is only text.
func extend(content any, text string, media []llm.Part) any {
	parts, _ := content.([]wire.Object)
	if earlier, ok := content.(string); ok {
		text = earlier + "\n\n" + text
	}
	if len(parts)+len(media) == 0 {
		return text
	}
	parts = append(parts, wire.Object{"type": "text", "text": text})
	for _, p := range media {
		if p.MediaType == llm.PDF {
			parts = append(parts, wire.Object{"type": "file", "file": wire.Object{"filename": "document.pdf", "file_data": wire.DataURL(p)}})
		} else {
			parts = append(parts, wire.Object{"type": "image_url", "image_url": wire.Object{"url": wire.DataURL(p)}})
		}
	}
	return parts
}

func (d *dialect) head(req *llm.Request, use func(wire.Option) bool) wire.Object {
	head := wire.Object{"model": d.ep.Model, "stream": true}
	if use(wire.StreamUsage) {
		head["stream_options"] = wire.Object{"include_usage": true}
	}
	if limit := cmp.Or(req.MaxTokens, d.ep.MaxOutputTokens); limit > 0 {
		if use(wire.MaxTokens) {
			head["max_tokens"] = limit
		} else {
			head["max_completion_tokens"] = limit
		}
	}
	if d.ep.Temperature != nil {
		head["temperature"] = *d.ep.Temperature
	}
	if effort := d.ep.ReasoningEffort; effort == "none" && use(wire.ThinkingSwitch) {
		head["thinking"] = wire.Object{"type": "disabled"}
	} else if effort != "" {
		head["reasoning_effort"] = effort
	}
	if use(wire.ChatCacheKey) {
		head["prompt_cache_key"] = wire.ConversationKey(req)
	}
	if len(req.Tools) > 0 && use(wire.ChatCacheMark) {
		head["cache_control"] = wire.Object{"type": "ephemeral"}
	}
	var tools []wire.Object
	for _, t := range req.Tools {
		tools = append(tools, wire.Object{"type": "function",
			"function": wire.Object{"name": t.Name, "description": t.Description, "parameters": wire.Schema(t)}})
	}
	if tools != nil {
		head["tools"] = tools
	}
	if req.Schema != nil && (tools == nil || use(wire.SchemaWithTools)) && use(wire.ReplySchema(req.Schema)) {
		head["response_format"] = wire.Object{"type": "json_schema",
			"json_schema": wire.Object{"name": "reply", "strict": true, "schema": req.Schema}}
	}
	return head
}

func (d *dialect) assistant(m *llm.Message, use func(wire.Option) bool) *reply {
	r := &reply{Role: "assistant"}
	for _, p := range wire.Pieces(m, d.ep) {
		switch {
		case p.Kind == wire.Opaque && use(wire.ReasoningBack):
			r.read(p.Data)
		case p.Kind == wire.Call:
			c := sentCall{ID: callID(p.Call.ID, use), Type: "function", Function: function{p.Call.Args, p.Call.Name}}
			c.read(p.Data)
			r.Calls = append(r.Calls, c)
		}
	}
	if r.ReasoningContent == nil && !use(wire.NoReasoningField) {
		r.ReasoningContent = json.RawMessage(`""`)
	}
	if r.Calls != nil && r.Calls[0].Extra == nil && !use(wire.UnsignedCalls) {
		// Gemini takes this signature for a call that it did not write.
		r.Calls[0].Extra = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
	}
	if r.Calls == nil || strings.TrimSpace(m.Text) != "" {
		r.Content = new(wire.NotBlank(m.Text))
	}
	return r
}

func callID(id string, use func(wire.Option) bool) string {
	if use(wire.AnyCallID) {
		return id
	}
	return wire.Digest(id)[:9]
}
