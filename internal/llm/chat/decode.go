package chat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

// A chunk is one event of a stream, or a whole completion.
type chunk struct {
	Error   json.RawMessage `json:"error"`
	Object  string          `json:"object"` // "error" where vLLM sends one bare
	Choices []struct {
		Delta        *delta          `json:"delta"`
		Message      *delta          `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Total      int `json:"total_tokens"`            // Gemini counts its thinking only here
		CacheHits  int `json:"prompt_cache_hit_tokens"` // DeepSeek
		Details    struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
}

type delta struct {
	Content json.RawMessage `json:"content"`
	Refusal string          `json:"refusal"`
	Calls   []callDelta     `json:"tool_calls"`
	reasoningDelta
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"` // Gemini's thought signature
}

type call struct {
	*wire.Part
	index *int
	// doubtful: only a repeated name set it apart from the call before.
	doubtful bool
}

type decoder struct {
	draft     *wire.Draft
	text      *wire.Part
	calls     []call
	reasoning reasoning
	started   bool
	finished  bool
}

func (*dialect) NewDecoder(d *wire.Draft) wire.Decoder { return &decoder{draft: d} }

func (d *decoder) Event(_ string, data []byte) (bool, error) {
	if string(data) != "[DONE]" {
		return false, d.chunk(data, false)
	}
	// A proxy may close a broken stream with [DONE], so without a finish reason
	// the reply must look whole.
	if !d.finished && (!d.started || slices.ContainsFunc(d.calls, func(c call) bool { return !c.Closed() })) {
		return false, wire.ErrCut
	}
	return true, d.finish()
}

func (d *decoder) Whole() bool { return d.finished && d.finish() == nil }

func (d *decoder) Body(data []byte) error {
	if err := d.chunk(data, true); err != nil {
		return err
	}
	if !d.started {
		return errors.New("it holds no message")
	}
	return d.finish()
}

func (d *decoder) chunk(data []byte, whole bool) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return err
	}
	if wire.IsSet(c.Error) {
		return wire.ParseFault(c.Error)
	} else if c.Object == "error" {
		return wire.ParseFault(data)
	}
	if u := c.Usage; u.Prompt > 0 || u.Completion > 0 {
		d.draft.Usage = llm.Usage{InputTokens: u.Prompt, OutputTokens: max(u.Completion, u.Total-u.Prompt), CachedTokens: max(u.Details.Cached, u.CacheHits), CacheWriteTokens: u.Details.Written}
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	if wire.IsSet(choice.Error) {
		return wire.ParseFault(choice.Error)
	}
	// Some streams end by repeating, as a message, all that they have sent.
	if choice.Delta == nil && !d.started {
		choice.Delta, whole = choice.Message, true
	}
	if choice.Delta != nil {
		d.started = true
		if err := d.delta(choice.Delta, whole); err != nil {
			return err
		}
	}
	switch choice.FinishReason {
	case "":
		return nil
	case "error", "abort", "network_error", "insufficient_system_resource":
		return wire.ParseFault([]byte("the reply ended with " + choice.FinishReason))
	}
	d.draft.End(choice.FinishReason)
	d.finished = true
	return nil
}

func (d *decoder) delta(in *delta, whole bool) (err error) {
	if len(d.reasoning.blocks)+len(in.Details) > maxBlocks {
		return wire.TooLarge(fmt.Sprintf("it has more than %d blocks of reasoning", maxBlocks))
	}
	d.draft.Reason(d.reasoning.add(in.reasoningDelta))
	if in.Refusal != "" {
		d.draft.Stop = llm.StopRefusal
	}
	text, err := contentText(in.Content)
	if err != nil {
		return err
	}
	if d.text == nil {
		if d.text, err = d.draft.Add(wire.Text); err != nil {
			return err
		}
	}
	d.draft.Write(d.text, text+in.Refusal)
	for _, c := range in.Calls {
		if err := d.call(c, whole); err != nil {
			return err
		}
	}
	return nil
}

// contentText reads content that is a string, or a list of typed parts.
func contentText(content json.RawMessage) (text string, err error) {
	if !wire.IsSet(content) {
		return "", nil
	}
	if content[0] != '[' {
		err = json.Unmarshal(content, &text)
		return text, err
	}
	var parts []struct{ Type, Text string }
	err = json.Unmarshal(content, &parts)
	var all strings.Builder
	for _, p := range parts {
		if p.Type == "text" {
			all.WriteString(p.Text)
		}
	}
	return all.String(), err
}

func (d *decoder) call(in callDelta, whole bool) error {
	name, args := in.Function.Name, wire.Arguments(in.Function.Arguments)
	c, found := d.latest(in)
	if whole || !found || d.startsAnother(c, in) {
		if name == "" && args == "" && in.ID == "" && in.Extra == nil {
			return nil
		}
		part, err := d.draft.Add(wire.Call)
		if err != nil {
			return err
		}
		part.Index = len(d.calls)
		if !whole {
			part.Index = *cmp.Or(in.Index, new(0))
		}
		c = call{part, in.Index, found && !whole && name == c.Name && (in.ID == "" || in.ID == c.ID)}
		d.calls = append(d.calls, c)
	}
	c.ID = cmp.Or(c.ID, in.ID)
	if name != c.Name && len(c.Name) < 256 {
		c.Name += name
	}
	if wire.IsSet(in.Extra) {
		c.Data = wire.JSON(attached{Extra: in.Extra})
	}
	d.draft.Write(c.Part, args)
	return nil
}

// latest finds the call that a delta would continue: the last with its id and
// index, else the last with its index, else, if it has no index, the last of all.
func (d *decoder) latest(in callDelta) (latest call, found bool) {
	for _, c := range slices.Backward(d.calls) {
		if in.Index != nil && c.index != nil && *in.Index != *c.index {
			continue
		}
		if in.ID == "" || in.ID == c.ID {
			return c, true
		}
		if !found {
			latest, found = c, true
		}
	}
	return latest, found
}

// startsAnother tells a new call from more of c when the index does not. Only a
// name can start a call; but some servers repeat the name with every delta, and
// some send it in pieces.
func (d *decoder) startsAnother(c call, in callDelta) bool {
	name := in.Function.Name
	switch {
	case name == "" || c.Name == "":
		return false
	case c.Closed(), in.ID != "" && c.ID != "" && in.ID != c.ID:
		return true
	}
	return name != c.Name && (c.Body() != "" || !d.draft.Offers(c.Name+name))
}

func (d *decoder) finish() error {
	for _, c := range d.calls {
		if c.doubtful && c.Body() == "" {
			d.draft.Parts = slices.DeleteFunc(d.draft.Parts, func(p *wire.Part) bool { return p == c.Part })
		}
	}
	fields := wire.JSON(d.reasoning.fields())
	if string(fields) == "{}" {
		return nil
	}
	part, err := d.draft.Add(wire.Opaque)
	if err == nil {
		part.Data = fields
	}
	return err
}
