package wire

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"belay/internal/llm"
)

// Blank stands for a text that is empty where an API requires one.
const Blank = "(empty)"

// A slot is one entry of the list that llm.Native holds. The list gives the
// order of a reply's parts and what the provider attached to each. Text and
// arguments stay in the Message alone, so that redacting them there is enough.
type slot struct {
	Kind  Kind            `json:"kind"`
	Bytes int             `json:"bytes,omitempty"` // how much of the message's text
	Data  json.RawMessage `json:"data,omitempty"`
}

// A Piece is a part of an earlier reply, ready to be sent back.
type Piece struct {
	Kind Kind
	Text string
	Call llm.ToolCall // with a name, and arguments that are a JSON object
	Data json.RawMessage
}

// With returns the piece's Data with the given fields added.
func (p Piece) With(fields Object) Object {
	if p.Data == nil {
		return fields
	}
	var attached map[string]json.RawMessage
	_ = json.Unmarshal(p.Data, &attached) // Data that is no object adds nothing.
	for name, value := range attached {
		if _, ok := fields[name]; !ok {
			fields[name] = value
		}
	}
	return fields
}

// Pieces splits an assistant message as it arrived. Opaque parts and attached
// fields are included only for the API and model that wrote them.
func Pieces(m *llm.Message, ep llm.Endpoint) []Piece {
	var layout []slot
	if n := m.Native; n != nil && n.API == ep.API && n.Model == ep.Model && json.Unmarshal(n.Data, &layout) != nil {
		layout = nil
	}
	text, calls := m.Text, m.Calls
	total := 0
	for _, s := range layout {
		total += s.Bytes
	}
	var pieces []Piece
	for _, s := range layout {
		switch {
		case s.Kind == Opaque && s.Data != nil:
			pieces = append(pieces, Piece{Kind: Opaque, Data: s.Data})
		case s.Kind == Text && text != "":
			n := len(text)
			if total == len(m.Text) && s.Bytes > 0 {
				n = min(n, s.Bytes)
			}
			pieces, text = append(pieces, Piece{Kind: Text, Text: text[:n], Data: s.Data}), text[n:]
		case s.Kind == Call && len(calls) > 0:
			pieces, calls = append(pieces, callPiece(calls[0], s.Data)), calls[1:]
		}
	}
	if text != "" {
		pieces = append(pieces, Piece{Kind: Text, Text: text})
	}
	for _, call := range calls {
		pieces = append(pieces, callPiece(call, nil))
	}
	return pieces
}

// callPiece makes a call acceptable as history: servers parse old arguments, and
// would refuse every later request for one bad call.
func callPiece(call llm.ToolCall, data json.RawMessage) Piece {
	if !strings.HasPrefix(call.Args, "{") || !json.Valid([]byte(call.Args)) {
		repaired, err := llm.RepairArgs(call.Args)
		if call.Args = string(repaired); err != nil {
			call.Args = "{}"
		}
	}
	if !isIdentifier(call.Name) {
		call.Name = "invalid_tool_name"
	}
	return Piece{Kind: Call, Call: call, Data: data}
}

func isIdentifier(s string) bool {
	return s != "" && len(s) <= 128 && !strings.ContainsFunc(s, notIdentifier)
}

func notIdentifier(r rune) bool {
	return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// PlainID returns id, or a stable stand-in if id, which another provider may
// have made, is too long or has characters that strict APIs refuse.
func PlainID(id string) string {
	if isIdentifier(id) && len(id) <= 64 {
		return id
	}
	return "call_" + Digest(id)
}

// NotBlank returns text, or Blank if it holds only space.
func NotBlank(text string) string {
	if strings.TrimSpace(text) == "" {
		return Blank
	}
	return text
}

// Schema returns a tool's schema, or that of an object with no fields if the
// tool has none that could be sent.
func Schema(tool llm.ToolSpec) json.RawMessage {
	if !IsSet(tool.Schema) || !json.Valid(tool.Schema) {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Schema
}

// JSON encodes v compactly, without escaping for HTML. Any json.RawMessage in v
// must be valid.
func JSON(v any) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return []byte("null")
	}
	return buf.Bytes()[:buf.Len()-1]
}

// Body encodes a request: the fields of head, then the history as an array called
// name. The history goes last so that each request's bytes extend those of the one before.
func Body(head Object, name string, history []any) []byte {
	fields := JSON(head)
	return slices.Concat(fields[:len(fields)-1], []byte(`,"`+name+`":`), JSON(append([]any{}, history...)), []byte("}"))
}
