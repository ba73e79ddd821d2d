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
	// Data goes back to the provider with this part: all of an Opaque part, and
	// further fields of any other.
	Data json.RawMessage

	body      strings.Builder
	nesting   nesting
	id        string // unique in the conversation
	announced bool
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

	req *llm.Request
	obs llm.Observer
	ids map[string]bool
}

func newDraft(req *llm.Request, obs llm.Observer) *Draft {
	return &Draft{Stop: llm.StopEnd, req: req, obs: obs, ids: map[string]bool{}}
}

// Add appends an empty part.
func (d *Draft) Add(kind Kind) (*Part, error) {
	if len(d.Parts) == maxParts {
		return nil, TooLarge("it has more than 1024 parts")
	}
	p := &Part{Kind: kind}
	d.Parts = append(d.Parts, p)
	return p, nil
}

// Write appends to a part's text or arguments.
func (d *Draft) Write(p *Part, delta string) {
	if delta == "" {
		return
	}
	p.body.WriteString(delta)
	switch {
	case p.Kind == Text && d.obs.Text != nil:
		d.obs.Text(delta)
	case p.Kind == Call && !p.Closed():
		if p.nesting.scan(delta); p.Closed() && p.Name != "" && json.Valid([]byte(p.Body())) {
			d.announce(p)
		}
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
	if delta != "" && d.obs.Reasoning != nil {
		d.obs.Reasoning(delta)
	}
}

func (d *Draft) announce(p *Part) {
	if p.announced {
		return
	}
	p.announced, p.id = true, p.ID
	if p.id == "" || d.taken(p.id) {
		p.id = "call_" + rand.Text()
	}
	d.ids[p.id] = true
	if d.obs.Call != nil {
		d.obs.Call(p.call())
	}
}

func (p *Part) call() llm.ToolCall { return llm.ToolCall{ID: p.id, Name: p.Name, Args: p.Body()} }

func (d *Draft) taken(id string) bool {
	return d.ids[id] || slices.ContainsFunc(d.req.Messages, func(m *llm.Message) bool {
		return slices.ContainsFunc(m.Calls, func(c llm.ToolCall) bool { return c.ID == id })
	})
}

func (d *Draft) reply(ep llm.Endpoint) *llm.Reply {
	m := &llm.Message{Role: llm.Assistant}
	var text strings.Builder
	var layout []slot
	native := false
	for _, p := range d.Parts {
		s := slot{Kind: p.Kind, Data: p.Data}
		switch {
		case p.Kind == Text && p.Body() != "":
			text.WriteString(p.Body())
			s.Bytes = len(p.Body())
		case p.Kind == Call && (p.Closed() || d.Stop == llm.StopEnd):
			d.announce(p)
			m.Calls = append(m.Calls, p.call())
		case p.Kind != Opaque || p.Data == nil:
			continue
		}
		layout = append(layout, s)
		native = native || p.Data != nil
	}
	m.Text = text.String()
	if native {
		m.Native = &llm.Native{API: ep.API, Model: ep.Model, Data: JSON(layout)}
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
