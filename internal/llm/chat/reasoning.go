package chat

import (
	"cmp"
	"encoding/json"
	"strings"

	"belay/internal/llm/wire"
)

// maxBlocks bounds the entries of reasoning_details in one reply.
const maxBlocks = 1 << 16

// A reasoningDelta holds the fields that servers add to a message and want back.
type reasoningDelta struct {
	Content *string         `json:"reasoning_content"` // DeepSeek, llama.cpp
	Plain   json.RawMessage `json:"reasoning"`         // Ollama, vLLM, OpenRouter
	Details []detail        `json:"reasoning_details"` // OpenRouter
	Extra   json.RawMessage `json:"extra_content"`     // Gemini
}

// attached is what the decoder keeps of a reply or a call, to go back unchanged.
type attached struct {
	Extra            json.RawMessage `json:"extra_content,omitempty"`
	Reasoning        json.RawMessage `json:"reasoning,omitempty"`
	ReasoningContent json.RawMessage `json:"reasoning_content,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
}

func (a *attached) read(data json.RawMessage) {
	if data != nil {
		_ = json.Unmarshal(data, a) // Data that is no object adds nothing.
	}
}

type detail map[string]json.RawMessage

// A block is one entry of reasoning_details, whose text arrives in pieces.
type block struct {
	fields  detail
	textKey string // "text", "summary", or "" for a block that arrives whole
	text    strings.Builder
}

// reasoning gathers the deltas of one message.
type reasoning struct {
	content, plain strings.Builder
	hasContent     bool // DeepSeek wants the field back even if it was empty
	blocks         []*block
	extra          json.RawMessage
}

// add returns the part of the delta that a person can read.
func (r *reasoning) add(in reasoningDelta) string {
	var content, plain string
	if in.Content != nil {
		content, r.hasContent = *in.Content, true
	}
	_ = json.Unmarshal(in.Plain, &plain) // Anything but a string is not reasoning text.
	r.content.WriteString(content)
	r.plain.WriteString(plain)
	if wire.IsSet(in.Extra) {
		r.extra = in.Extra
	}
	for _, d := range in.Details {
		r.addDetail(d)
	}
	return cmp.Or(content, plain)
}

func (r *reasoning) addDetail(d detail) {
	var key string
	switch string(d["type"]) {
	case `"reasoning.text"`:
		key = "text"
	case `"reasoning.summary"`:
		key = "summary"
	}
	var b *block
	if n := len(r.blocks); n > 0 {
		b = r.blocks[n-1]
	}
	if b == nil || key == "" || b.textKey != key || string(b.fields["index"]) != string(d["index"]) || wire.IsSet(b.fields["signature"]) {
		b = &block{fields: detail{}, textKey: key}
		r.blocks = append(r.blocks, b)
	}
	for name, value := range d {
		if !wire.IsSet(b.fields[name]) {
			b.fields[name] = value
		}
	}
	if text := ""; key != "" && json.Unmarshal(d[key], &text) == nil {
		b.text.WriteString(text)
	}
}

// fields returns what to send back with the message.
func (r *reasoning) fields() attached {
	fields := attached{Extra: r.extra}
	if r.hasContent {
		fields.ReasoningContent = wire.JSON(r.content.String())
	}
	if r.plain.Len() > 0 {
		fields.Reasoning = wire.JSON(r.plain.String())
	}
	var details []detail
	for _, b := range r.blocks {
		if b.text.Len() > 0 {
			b.fields[b.textKey] = wire.JSON(b.text.String())
		}
		details = append(details, b.fields)
	}
	if details != nil {
		fields.ReasoningDetails = wire.JSON(details)
	}
	return fields
}
