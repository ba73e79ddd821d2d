package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

type event struct {
	Type    string          `json:"type"`
	Index   int             `json:"index"`
	Message message         `json:"message"`
	Block   json.RawMessage `json:"content_block"`
	Delta   struct {
		Text        string `json:"text"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
		PartialJSON string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
	} `json:"delta"`
	Usage usage           `json:"usage"`
	Error json.RawMessage `json:"error"`
}

type message struct {
	Content    []json.RawMessage `json:"content"`
	StopReason string            `json:"stop_reason"`
	Usage      usage             `json:"usage"`
	Error      json.RawMessage   `json:"error"`
}

type usage struct {
	Input   int `json:"input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Read    int `json:"cache_read_input_tokens"`
	Output  int `json:"output_tokens"`
}

// A block is a content block that is still arriving.
type block struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	Signature string          `json:"signature"`
	Input     json.RawMessage `json:"input"`

	part      *wire.Part
	signature strings.Builder
}

type decoder struct {
	draft  *wire.Draft
	blocks []*block
	open   map[int]*block
	usage  usage
}

func (*dialect) NewDecoder(d *wire.Draft) wire.Decoder {
	return &decoder{draft: d, open: map[int]*block{}}
}

func (d *decoder) Whole() bool { return false }

func (d *decoder) Body(data []byte) error {
	var m message
	switch err := json.Unmarshal(data, &m); {
	case err != nil:
		return err
	case wire.IsSet(m.Error):
		return wire.ParseFault(m.Error)
	case m.Content == nil:
		return errors.New("it holds no content")
	}
	for i, raw := range m.Content {
		if err := d.start(i, raw); err != nil {
			return err
		}
	}
	d.count(m.Usage)
	d.draft.End(m.StopReason)
	d.finish()
	return nil
}

func (d *decoder) Event(name string, data []byte) (bool, error) {
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	if name = cmp.Or(e.Type, name); name == "error" || wire.IsSet(e.Error) {
		return false, wire.ParseFault(data)
	}
	switch name {
	case "message_start":
		d.count(e.Message.Usage)
	case "content_block_start":
		return false, d.start(e.Index, e.Block)
	case "content_block_delta":
		b, started := d.open[e.Index]
		if !started {
			return false, errors.New("a delta arrived before its content block")
		}
		d.draft.Reason(e.Delta.Thinking)
		d.draft.Write(b.part, e.Delta.Text+e.Delta.Thinking+e.Delta.PartialJSON)
		b.signature.WriteString(e.Delta.Signature)
	case "message_delta":
		d.count(e.Usage)
		d.draft.End(e.Delta.StopReason)
	case "message_stop":
		d.finish()
		return true, nil
	}
	return false, nil
}

func (d *decoder) start(index int, raw json.RawMessage) (err error) {
	b := &block{}
	if err := json.Unmarshal(raw, b); err != nil {
		return err
	}
	kind := wire.Opaque
	switch b.Type {
	case "text":
		kind = wire.Text
	case "tool_use":
		kind = wire.Call
	}
	if b.part, err = d.draft.Add(kind); err != nil {
		return err
	}
	b.part.ID, b.part.Name, b.part.Index = b.ID, b.Name, index
	if b.Type == "redacted_thinking" {
		b.part.Data = raw
	}
	d.draft.Reason(b.Thinking)
	d.draft.Write(b.part, b.Text+b.Thinking)
	d.blocks, d.open[index] = append(d.blocks, b), b
	return nil
}

// count takes in running totals, any of which an event may leave out.
func (d *decoder) count(u usage) {
	t := &d.usage
	*t = usage{cmp.Or(u.Input, t.Input), cmp.Or(u.Written, t.Written), cmp.Or(u.Read, t.Read), cmp.Or(u.Output, t.Output)}
	d.draft.Usage = llm.Usage{InputTokens: t.Input + t.Written + t.Read, OutputTokens: t.Output, CachedTokens: t.Read, CacheWriteTokens: t.Written}
}

func (d *decoder) finish() {
	for i, b := range d.blocks {
		cutOff := d.draft.Stop != llm.StopEnd && i == len(d.blocks)-1
		switch signature := cmp.Or(b.signature.String(), b.Signature); {
		case b.Type == "tool_use" && b.part.Body() == "" && !cutOff:
			d.draft.Write(b.part, wire.Arguments(b.Input))
		case b.Type == "thinking" && (signature != "" || !cutOff):
			b.part.Data = wire.JSON(wire.Object{"type": "thinking", "thinking": b.part.Body(), "signature": signature})
		}
	}
}
