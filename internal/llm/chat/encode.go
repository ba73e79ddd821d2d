// Package chat speaks the Chat Completions API, as OpenAI defines it and as the
// many servers that copy it depart from it.
package chat

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

// A quirk is how one service departs from what most servers take.
type quirk struct {
	host, model string // a domain, and a prefix of the model's id
	// newLimit: the output limit is called max_completion_tokens.
	newLimit bool
	// schemaWithTools: the model can still call tools when given a schema. Other
	// servers refuse the pair, or let the schema's grammar rule out every call.
	schemaWithTools bool
	// askForCache: prompts are cached only on request.
	askForCache bool
}

var quirks = []quirk{
	{host: "api.openai.com", newLimit: true, schemaWithTools: true},
	{host: "openai.azure.com", newLimit: true, schemaWithTools: true},
	{host: "openrouter.ai", model: "anthropic/", askForCache: true},
}

var (
	streamUsage = wire.Option{Phrases: "stream_options|include_usage"}
	oldLimit    = wire.Option{Phrases: "max_completion_tokens"}
	cacheMark   = wire.Option{Phrases: "cache_control"}
)

const schemaPhrases = "response_format|response format|json_schema|json schema|structured output|grammar"

type dialect struct {
	ep    llm.Endpoint
	quirk quirk
	cache wire.Cache
}

// New returns the dialect for ep.
func New(ep llm.Endpoint) wire.Dialect {
	d := &dialect{ep: ep}
	if u, err := url.Parse(ep.BaseURL); err == nil {
		for _, q := range quirks {
			if strings.HasSuffix("."+u.Hostname(), "."+q.host) && strings.HasPrefix(ep.Model, q.model) {
				d.quirk = q
			}
		}
	}
	return d
}

func (d *dialect) Path(base string) string {
	return strings.TrimSuffix(cmp.Or(base, "/v1"), "/chat/completions") + "/chat/completions"
}

func (d *dialect) Header(h http.Header) {
	if d.ep.Key != "" {
		h.Set("Authorization", "Bearer "+d.ep.Key)
	}
}

func (d *dialect) Encode(req *llm.Request, use func(wire.Option) bool) []byte {
	messages := d.cache.Encode(req.Messages, d.message)
	var system []byte
	if req.System != "" {
		system = wire.JSON(wire.Object{"role": "system", "content": req.System})
	}
	body := wire.Open(d.head(req, use), "messages", append(messages, system))
	body = append(body, system...)
	const userEnd = `,"role":"user"}`
	var last llm.Role
	for i, m := range req.Messages {
		switch {
		case len(messages[i]) == 0:
			continue
		case m.Role == llm.User && last == llm.User:
			// Many chat templates insist that roles alternate, so join the texts.
			body = append(body[:len(body)-len(`"`+userEnd)], `\n\n`...)
			body = append(append(body, messages[i][1:]...), userEnd...)
		case m.Role == llm.User:
			body = append(wire.Comma(body), `{"content":`...)
			body = append(append(body, messages[i]...), userEnd...)
		default:
			body = append(wire.Comma(body), messages[i]...)
		}
		last = m.Role
	}
	return append(body, "]}"...)
}

func (d *dialect) head(req *llm.Request, use func(wire.Option) bool) wire.Object {
	head := wire.Object{"model": d.ep.Model, "stream": true}
	if use(streamUsage) {
		head["stream_options"] = wire.Object{"include_usage": true}
	}
	if limit := cmp.Or(req.MaxTokens, d.ep.MaxOutputTokens); limit > 0 {
		if !d.quirk.newLimit && use(oldLimit) {
			head["max_tokens"] = limit
		} else {
			head["max_completion_tokens"] = limit
		}
	}
	if d.ep.ReasoningEffort != "" {
		head["reasoning_effort"] = d.ep.ReasoningEffort
	}
	if d.quirk.askForCache && len(req.Tools) > 0 && use(cacheMark) {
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
	if req.Schema != nil && (tools == nil || d.quirk.schemaWithTools) && use(wire.Option{Phrases: schemaPhrases, Value: string(req.Schema)}) {
		head["response_format"] = wire.Object{"type": "json_schema",
			"json_schema": wire.Object{"name": "reply", "strict": true, "schema": req.Schema}}
	}
	return head
}

// message encodes a user message as its text alone, and any other as its objects.
func (d *dialect) message(m *llm.Message) []byte {
	switch m.Role {
	case llm.Assistant:
		return wire.JSON(d.assistant(m))
	case llm.Tool:
		var objects []any
		for _, r := range m.Results {
			objects = append(objects, wire.Object{"role": "tool", "tool_call_id": r.ID, "content": wire.NotBlank(r.Text)})
		}
		if m.Text != "" {
			objects = append(objects, wire.Object{"role": "user", "content": m.Text})
		}
		return wire.List(objects)
	}
	return wire.JSON(wire.NotBlank(m.Text))
}

func (d *dialect) assistant(m *llm.Message) wire.Object {
	object := wire.Object{"role": "assistant", "content": wire.NotBlank(m.Text)}
	var calls []wire.Object
	for _, p := range wire.Pieces(m, d.ep) {
		switch p.Kind {
		case wire.Opaque:
			object = p.With(object)
		case wire.Call:
			calls = append(calls, p.With(wire.Object{"id": p.Call.ID, "type": "function",
				"function": wire.Object{"name": p.Call.Name, "arguments": p.Call.Args}}))
		}
	}
	if calls != nil {
		object["tool_calls"] = calls
		if strings.TrimSpace(m.Text) == "" {
			object["content"] = nil
		}
	}
	return object
}
