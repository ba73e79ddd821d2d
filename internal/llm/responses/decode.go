package responses

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

type event struct {
	Type      string          `json:"type"`
	Index     *int            `json:"output_index"`
	ItemID    string          `json:"item_id"`
	Item      json.RawMessage `json:"item"`
	Delta     json.RawMessage `json:"delta"`
	Arguments json.RawMessage `json:"arguments"`
	Response  response        `json:"response"`
	Error     json.RawMessage `json:"error"`
}

type response struct {
	Status     string            `json:"status"`
	Output     []json.RawMessage `json:"output"`
	Error      json.RawMessage   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   int `json:"input_tokens"`
		Output  int `json:"output_tokens"`
		Details struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

type item struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Phase     string          `json:"phase"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Encrypted string          `json:"encrypted_content"`
	Content   []struct {
		Type, Text, Refusal string
	} `json:"content"`

	raw json.RawMessage
}

func parseItem(raw json.RawMessage) (it item, kind wire.Kind, err error) {
	err = json.Unmarshal(raw, &it)
	it.raw = raw
	switch it.Type {
	case "message":
		kind = wire.Text
	case "function_call":
		kind = wire.Call
	case "reasoning":
		kind = wire.Opaque
	}
	return it, kind, err
}

// An output is an item of the reply, with what events know it by.
type output struct {
	*wire.Part
	itemID string
	index  *int
	done   bool
}

type decoder struct {
	draft   *wire.Draft
	outputs []*output
	phase   string // of the last message
}

func (*dialect) NewDecoder(d *wire.Draft) wire.Decoder { return &decoder{draft: d} }

func (d *decoder) Whole() bool { return false }

func (d *decoder) Body(data []byte) error {
	var r response
	if err := json.Unmarshal(data, &r); err != nil {
		return err
	}
	if r.Output == nil && r.Status == "" && !wire.IsSet(r.Error) {
		return errors.New("it holds no output")
	}
	return d.finish(r)
}

func (d *decoder) Event(name string, data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return false, wire.ErrCut
	}
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	name = strings.TrimPrefix(cmp.Or(e.Type, name), "response.")
	if name == "error" || wire.IsSet(e.Error) {
		return false, wire.ParseFault(data)
	}
	switch name {
	case "completed", "incomplete", "failed":
		e.Response.Status = cmp.Or(e.Response.Status, name)
		return true, d.finish(e.Response)
	case "output_item.added", "output_item.done":
		return false, d.item(e, name == "output_item.added")
	case "refusal.delta":
		d.draft.Stop = llm.StopRefusal
		return false, d.write(wire.Text, e, d.draft.Write, e.Delta)
	case "output_text.delta":
		return false, d.write(wire.Text, e, d.draft.Write, e.Delta)
	case "function_call_arguments.delta":
		return false, d.write(wire.Call, e, d.draft.Write, e.Delta)
	case "function_call_arguments.done":
		return false, d.write(wire.Call, e, d.draft.Settle, e.Arguments)
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		d.draft.Reason(wire.Arguments(e.Delta))
	}
	return false, nil
}

func (d *decoder) write(kind wire.Kind, e event, write func(*wire.Part, string), text json.RawMessage) error {
	o, err := d.find(kind, e)
	if err == nil {
		write(o.Part, wire.Arguments(text))
	}
	return err
}

// find returns the open item that an event is about, and starts one if the
// server did not. Servers leave out the id, the index or both, and some proxies
// change the id with every event.
func (d *decoder) find(kind wire.Kind, e event) (*output, error) {
	var best *output
	for _, o := range slices.Backward(d.outputs) {
		switch {
		case o.Kind != kind || o.done || e.Index != nil && o.index != nil && *e.Index != *o.index:
		case e.ItemID == o.itemID:
			return o, nil
		case best == nil:
			best = o
		}
	}
	if best != nil {
		return best, nil
	}
	return d.add(kind, e)
}

func (d *decoder) add(kind wire.Kind, e event) (*output, error) {
	part, err := d.draft.Add(kind)
	if err != nil {
		return nil, err
	}
	part.Index = *cmp.Or(e.Index, new(len(d.outputs)))
	o := &output{Part: part, itemID: e.ItemID, index: e.Index}
	d.outputs = append(d.outputs, o)
	return o, nil
}

func (d *decoder) item(e event, added bool) error {
	it, kind, err := parseItem(e.Item)
	if kind == "" {
		return nil
	} else if err != nil {
		return err
	}
	e.ItemID = it.ID
	locate := d.find
	if added {
		locate = d.add
	}
	o, err := locate(kind, e)
	if err != nil {
		return err
	}
	if o.done = !added; added {
		o.ID, o.Name = it.CallID, it.Name
	} else {
		d.fill(o.Part, it)
	}
	return nil
}

// fill completes a part from its finished item.
func (d *decoder) fill(p *wire.Part, it item) {
	switch p.Kind {
	case wire.Opaque:
		// With nothing stored, an item that holds only an id cannot be sent back.
		if it.Encrypted != "" || len(it.Content) > 0 {
			p.Data = it.raw
		}
		return
	case wire.Call:
		p.ID, p.Name = cmp.Or(p.ID, it.CallID), cmp.Or(it.Name, p.Name)
		d.draft.Settle(p, wire.Arguments(it.Arguments))
	case wire.Text:
		var text strings.Builder
		for _, c := range it.Content {
			if c.Type == "refusal" {
				d.draft.Stop = llm.StopRefusal
			}
			text.WriteString(c.Text + c.Refusal)
		}
		d.draft.Settle(p, text.String())
		d.phase = it.Phase
	}
	fields := wire.Object{}
	// The API pairs reasoning with the item after it by id.
	if it.ID != "" && slices.ContainsFunc(d.draft.Parts, func(p *wire.Part) bool { return p.Kind == wire.Opaque && p.Data != nil }) {
		fields["id"] = it.ID
	}
	if it.Phase != "" {
		fields["phase"] = it.Phase
	}
	if len(fields) > 0 {
		p.Data = wire.JSON(fields)
	}
}

func (d *decoder) finish(r response) error {
	if wire.IsSet(r.Error) {
		return wire.ParseFault(r.Error)
	}
	if r.Status != "" && r.Status != "completed" && r.Status != "incomplete" {
		return wire.ParseFault([]byte("the response's status is " + r.Status))
	}
	if err := d.merge(r.Output); err != nil {
		return err
	}
	if d.draft.End(cmp.Or(r.Incomplete.Reason, r.Status)); d.draft.Stop == llm.StopEnd && d.phase == "commentary" {
		d.draft.End(d.phase)
	}
	d.draft.Usage = llm.Usage{InputTokens: r.Usage.Input, OutputTokens: r.Usage.Output, CachedTokens: r.Usage.Details.Cached, CacheWriteTokens: r.Usage.Details.Written}
	return nil
}

// merge takes from the final list of items whatever the events left out. Items
// are paired by kind and order, not by id, so that a server whose ids differ
// between the two cannot make a call run twice.
func (d *decoder) merge(items []json.RawMessage) error {
	streamed := map[wire.Kind][]*output{}
	for _, o := range d.outputs {
		streamed[o.Kind] = append(streamed[o.Kind], o)
	}
	var order []*wire.Part
	for _, raw := range items {
		it, kind, err := parseItem(raw)
		if kind == "" {
			continue
		} else if err != nil {
			return err
		}
		var o *output
		if rest := streamed[kind]; len(rest) > 0 {
			o, streamed[kind] = rest[0], rest[1:]
		} else if o, err = d.add(kind, event{}); err != nil {
			return err
		}
		if !o.done || kind == wire.Opaque && o.Data == nil {
			d.fill(o.Part, it)
		}
		order = append(order, o.Part)
	}
	if len(order) == len(d.draft.Parts) {
		d.draft.Parts = order
	}
	return nil
}
