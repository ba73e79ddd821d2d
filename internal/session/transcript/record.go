// Package transcript stores a session as an append-only log of records, and
// folds those records into the conversation that they describe.
package transcript

import (
	"cmp"
	"slices"
	"time"

	"belay/internal/event"
	"belay/internal/llm"
)

// Version is the format that this belay writes, and the newest that it reads.
const Version = 1

// The types of record. A reader skips types that it does not know.
const (
	TypeSession    = "session"    // first: Version, ID, Dir, Time, ForkOf
	TypeSurvey     = "survey"     // Text: the tree and its git state when the conversation began
	TypeTurn       = "turn"       // Number, Time, Text (the prompt)
	TypeRequest    = "request"    // Text, which the user wrote, its Media, and belay's Preface to it
	TypeMessage    = "message"    // Message
	TypeResult     = "result"     // Result
	TypeTodos      = "todos"      // Todos
	TypeApproval   = "approval"   // ID (the call), State
	TypeCompaction = "compaction" // Messages, which replace the conversation
	TypeRewind     = "rewind"     // Number: back to before that turn
	TypeUndone     = "undone"     // Numbers: the turns that the model knows to be undone
	TypeEvent      = "event"      // Event: a call in a subagent or a cell
	TypeCost       = "cost"       // CostUSD, of one reply; nil if it is not known
	TypeMode       = "mode"       // Plan
	TypeEnd        = "end"        // Number, Report
)

// The states of an approval.
const (
	Requested   = "requested"
	Allowed     = "allowed"
	Refused     = "refused"
	Interrupted = "interrupted"
)

// A Record is one line of a session's log.
type Record struct {
	Type     string          `json:"type"`
	Version  int             `json:"version,omitempty"`
	ID       string          `json:"id,omitempty"`
	Dir      string          `json:"dir,omitempty"`
	ForkOf   string          `json:"fork_of,omitempty"`
	Time     time.Time       `json:"time,omitzero"`
	Number   int             `json:"number,omitempty"`
	Numbers  []int           `json:"numbers,omitempty"`
	Text     string          `json:"text,omitempty"`
	State    string          `json:"state,omitempty"`
	Plan     bool            `json:"plan,omitempty"`
	Preface  string          `json:"preface,omitempty"`
	Media    []llm.Part      `json:"media,omitempty"`
	Message  *llm.Message    `json:"message,omitempty"`
	Messages []*llm.Message  `json:"messages,omitempty"`
	Result   *llm.ToolResult `json:"result,omitempty"`
	Todos    []event.Todo    `json:"todos,omitempty"`
	Event    *event.Event    `json:"event,omitempty"`
	CostUSD  *float64        `json:"cost_usd,omitempty"`
	Report   *event.Report   `json:"report,omitempty"`
}

// A Turn is one prompt of the user's.
type Turn struct {
	Number int
	Prompt string
	Time   time.Time
	// Request is the message that the prompt became, if there is one.
	Request *llm.Message

	before conversation
}

// Spent is what a session has used since it began.
type Spent struct {
	Usage    llm.Usage // of the turns that have ended, without the judge's
	dollars  float64
	unpriced bool
}

// CostUSD is nil if a part of the cost is not known.
func (s Spent) CostUSD() *float64 {
	if s.unpriced {
		return nil
	}
	return &s.dollars
}

// A conversation is what a rewind brings back. Its slices only ever grow at the
// end, so a copy of it is a snapshot.
type conversation struct {
	messages []*llm.Message
	requests []string
	todos    []event.Todo
}

// A state is the fold of a log's records.
type state struct {
	conversation
	dir      string
	survey   string
	turns    []Turn
	lastTurn int // numbers are not used again after a rewind
	undone   []int
	planning bool
	spent    Spent            // a rewind gives nothing back
	open     []llm.ToolCall   // calls of the last reply that have no result
	results  []llm.ToolResult // the results of its other calls
	waiting  []string         // calls that wait for a person
}

func (s *state) apply(r Record) {
	switch r.Type {
	case TypeSession:
		s.dir = r.Dir
	case TypeTurn:
		s.closeCalls()
		s.turns = append(s.turns, Turn{Number: r.Number, Prompt: r.Text, Time: r.Time, before: s.conversation})
		s.lastTurn = max(s.lastTurn, r.Number)
	case TypeMessage:
		s.add(r.Message)
	case TypeRequest:
		m := &llm.Message{Role: llm.User, Text: r.Preface + r.Text, Media: r.Media}
		s.add(m)
		if last := len(s.turns) - 1; last >= 0 && s.turns[last].Request == nil {
			s.turns[last].Request = m
		}
		s.requests = append(s.requests, r.Text)
	case TypeResult:
		if r.Result != nil {
			s.answer(*r.Result)
		}
	case TypeSurvey:
		s.survey = r.Text
	case TypeTodos:
		s.todos = r.Todos
	case TypeApproval:
		s.waiting = slices.DeleteFunc(s.waiting, func(id string) bool { return id == r.ID })
		if r.State == Requested {
			s.waiting = append(s.waiting, r.ID)
		}
	case TypeCompaction:
		s.messages, s.open, s.results = nil, nil, nil
		for _, m := range r.Messages {
			s.add(m)
		}
	case TypeRewind:
		if i := slices.IndexFunc(s.turns, func(t Turn) bool { return t.Number == r.Number }); i >= 0 {
			c := s.turns[i].before
			s.conversation = conversation{slices.Clip(c.messages), slices.Clip(c.requests), c.todos}
			s.turns, s.open, s.results = s.turns[:i:i], nil, nil
		}
	case TypeCost:
		s.spent.dollars += *cmp.Or(r.CostUSD, new(0.0))
		s.spent.unpriced = s.spent.unpriced || r.CostUSD == nil
	case TypeEnd:
		if r.Report != nil {
			s.spent.Usage.Add(r.Report.Usage)
			s.spent.unpriced = s.spent.unpriced || r.Report.CostUSD == nil
		}
	case TypeMode:
		s.planning = r.Plan
	case TypeUndone:
		s.undone = r.Numbers
	}
}

// add extends the conversation so that it stays one that providers accept.
func (s *state) add(m *llm.Message) {
	switch {
	case m == nil:
	case m.Role == llm.Tool:
		for _, res := range m.Results {
			s.answer(res)
		}
	default:
		s.closeCalls()
		s.messages = append(s.messages, m)
		s.open = slices.Clone(m.Calls)
	}
}

// answer takes a result. One whose call was lost from the log is dropped, since
// no provider accepts it. The last result completes the Tool message.
func (s *state) answer(res llm.ToolResult) {
	i := slices.IndexFunc(s.open, func(c llm.ToolCall) bool { return c.ID == res.ID })
	if i < 0 {
		return
	}
	s.open = slices.Delete(s.open, i, i+1)
	s.results = append(s.results, res)
	if len(s.open) == 0 {
		s.messages = append(s.messages, &llm.Message{Role: llm.Tool, Results: s.results})
		s.results = nil
	}
}

// closeCalls keeps the conversation valid when results were lost from the log.
func (s *state) closeCalls() {
	for len(s.open) > 0 {
		s.answer(InterruptedResult(s.open[0].ID))
	}
}

// InterruptedResult closes a call that has no result.
func InterruptedResult(callID string) llm.ToolResult {
	return llm.ToolResult{
		ID: callID, Failed: true,
		Text: "This call was interrupted: belay ended before it had a result. It may have run in part, and was not run again.",
	}
}
