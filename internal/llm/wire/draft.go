package wire

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"belay/internal/llm"
)

const maxParts = 1024

// A Kind says what a part of a reply is.
type Kind string

// The kinds of part. An Opaque part is one that only its provider reads, such as
// signed or encrypted reasoning.
const (
	Text   Kind = "text"
	Call   Kind = "call"
	Opaque Kind = "opaque"
)

// An Object is a JSON object. Its encoding is deterministic.
type Object map[string]any

// A Part is a piece of a reply that is still arriving.
type Part struct {
	Kind     Kind
	ID, Name string // of a call, as the server gave them
	Index    int    // of a call, where the server numbers them
	// Data goes back to the provider with this part: all of an Opaque part, and
	// further fields of any other.
	Data json.RawMessage

	body      strings.Builder
	nesting   nesting
	id        string // unique in the conversation
	announced bool
	canonical string // the arguments when announced, in a form that can be compared
	repeat    bool   // the server has sent this call before
	tags      tagReader
}

// Body returns the text or the arguments so far.
func (p *Part) Body() string { return p.body.String() }

// Closed reports whether a call's arguments have reached their closing brace.
func (p *Part) Closed() bool { return p.nesting.closed }

// nesting follows the braces of JSON text that arrives in pieces.
type nesting struct {
	depth                     int
	inString, escaped, closed bool
}

func (n *nesting) scan(text string) {
	for i := 0; i < len(text) && !n.closed; i++ {
		switch c := text[i]; {
		case n.escaped:
			n.escaped = false
		case n.inString:
			n.escaped, n.inString = c == '\\', c != '"'
		case c == '"':
			n.inString = true
		case c == '{':
			n.depth++
		case c == '}':
			n.depth--
			n.closed = n.depth == 0
		}
	}
}

// A Draft is a reply that is still arriving. It tells the observer of its growth.
type Draft struct {
	Parts []*Part
	Stop  llm.Stop
	Usage llm.Usage

	req    *llm.Request
	obs    llm.Observer
	names  renaming
	grew   func()
	reason string // the server's word for the ending
	void   bool   // the calls must not run
}

// End takes the server's reason for the end of the reply. A refusal stands.
func (d *Draft) End(reason string) {
	if reason == "" || d.Stop == llm.StopRefusal {
		return
	}
	d.Stop, d.reason = llm.StopUnknown, reason
	// Gemini puts its own word last, as in "function_call_filter: MALFORMED_FUNCTION_CALL".
	word := strings.ToLower(reason[strings.LastIndexByte(reason, ' ')+1:])
	for _, e := range endings {
		if slices.Contains(strings.Fields(e.reasons), word) {
			d.Stop, d.void = e.stop, e.void
		}
	}
}

// Add appends an empty part.
func (d *Draft) Add(kind Kind) (*Part, error) {
	if len(d.Parts) == maxParts {
		return nil, TooLarge("it has more than 1024 parts")
	}
	d.grew()
	p := &Part{Kind: kind}
	if i := slices.IndexFunc(d.Parts, func(q *Part) bool { return q.Kind == Text }); i >= 0 && kind == Text {
		// Only the first text can start with a think tag, and it is over now.
		d.show(d.Parts[i], true)
		p.tags.answering = true
	}
	d.Parts = append(d.Parts, p)
	return p, nil
}

// Write appends to a part's text or arguments.
func (d *Draft) Write(p *Part, delta string) {
	if delta == "" || p.Closed() && delta == p.Body() { // Some servers repeat whole arguments.
		return
	}
	d.grew()
	p.body.WriteString(delta)
	switch {
	case p.Kind == Text:
		d.show(p, false)
	case p.Kind == Call && !p.Closed():
		if p.nesting.scan(delta); p.Closed() && p.Name != "" && json.Valid([]byte(p.Body())) {
			d.announce(p)
		}
	}
}

func (d *Draft) show(p *Part, end bool) {
	reasoning, answer := p.tags.next(p.Body(), end)
	d.Reason(reasoning)
	if answer != "" && d.obs.Text != nil {
		d.obs.Text(answer)
	}
}

// Settle gives a part the whole of its text or arguments, some or all of which
// may have been written already.
func (d *Draft) Settle(p *Part, whole string) {
	if rest, ok := strings.CutPrefix(whole, p.Body()); ok {
		d.Write(p, rest)
	} else if whole != "" {
		p.body.Reset()
		p.body.WriteString(whole)
		p.nesting = nesting{}
		p.nesting.scan(whole)
	}
}

// Offers reports whether the request offers a tool whose name starts with prefix.
func (d *Draft) Offers(prefix string) bool {
	return slices.ContainsFunc(d.req.Tools, func(t llm.ToolSpec) bool { return strings.HasPrefix(t.Name, prefix) })
}

// Reason shows reasoning to the observer. It does not keep it.
func (d *Draft) Reason(delta string) {
	if delta == "" {
		return
	}
	d.grew()
	if d.obs.Reasoning != nil {
		d.obs.Reasoning(delta)
	}
}

func (d *Draft) announce(p *Part) {
	if p.announced {
		return
	}
	p.canonical = p.Body()
	if args, err := llm.RepairArgs(p.Body()); err == nil {
		p.canonical = string(args)
	}
	p.repeat = slices.ContainsFunc(d.Parts, p.repeats)
	p.announced = true
	if p.repeat {
		return
	}
	id := p.ID
	if id == "" || d.taken(id) {
		id = "call_" + rand.Text()
	}
	p.id = id
	if d.obs.Call != nil {
		d.obs.Call(d.call(p))
	}
}

// repeats reports whether p is the call q sent again. Calls that the server tells
// apart are two, however alike.
func (p *Part) repeats(q *Part) bool {
	same := p.ID != "" && p.ID == q.ID || p.ID == "" && p.Index == q.Index
	return same && q.announced && p.Name == q.Name && p.canonical == q.canonical
}

func (d *Draft) call(p *Part) llm.ToolCall {
	return d.names.apply(llm.ToolCall{ID: p.id, Name: p.Name, Args: p.Body()})
}

func (d *Draft) taken(id string) bool {
	return slices.ContainsFunc(d.Parts, func(p *Part) bool { return p.id == id }) ||
		slices.ContainsFunc(d.req.Messages, func(m *llm.Message) bool {
			return slices.ContainsFunc(m.Calls, func(c llm.ToolCall) bool { return c.ID == id })
		})
}

func (d *Draft) reply(ep llm.Endpoint, restart bool) *llm.Reply {
	m := &llm.Message{Role: llm.Assistant}
	layout := []slot{}
	native, first := restart, true
	for _, p := range d.Parts {
		s := slot{Kind: p.Kind, Data: p.Data}
		switch p.Kind {
		case Text:
			d.show(p, true)
			text := p.Body()
			if first {
				text, first = withoutThinking(text, d.req), false
			}
			if text == "" {
				continue
			}
			m.Text, s.Bytes = m.Text+text, len(text)
		case Call:
			if d.void || d.Stop == llm.StopRefusal || !p.Closed() && d.Stop != llm.StopEnd {
				continue
			}
			if d.announce(p); p.repeat {
				continue
			}
			m.Calls = append(m.Calls, d.call(p))
		case Opaque:
			if p.Data == nil {
				continue
			}
		}
		layout = append(layout, s)
		native = native || p.Data != nil
	}
	if m.Calls == nil && d.Stop == llm.StopEnd && slices.Contains(strings.Fields(callEndings), d.reason) {
		d.Stop = llm.StopUnknown
	}
	if native {
		m.Native = &llm.Native{API: ep.API, Model: ep.Model, Data: JSON(layout), Restart: restart}
	}
	return &llm.Reply{Message: m, Stop: d.Stop, Usage: d.Usage}
}

// Arguments reads a call's arguments, which most servers send as a string of
// JSON and some as the object itself.
func Arguments(field json.RawMessage) string {
	var text string
	if json.Unmarshal(field, &text) != nil {
		return string(field)
	}
	return text
}
