package transcript

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// A Transcript is a session's conversation and the log behind it. It is safe for
// concurrent use. The zero value keeps a conversation in memory only.
type Transcript struct {
	// Redactor takes secrets out of everything that is added.
	Redactor *secret.Redactor
	// Skipped counts the damaged lines that were left out on loading.
	Skipped int

	mu sync.Mutex
	state
	id, path string
	header   *Record // written with the first record, so that an unused session leaves no file
	log      *safefile.Journal
}

// ID names the session.
func (t *Transcript) ID() string { return t.id }

// Path is the log's file, or "" when nothing is stored.
func (t *Transcript) Path() string { return t.path }

// Dir is the directory in which the session began.
func (t *Transcript) Dir() string { return view(t, &t.dir) }

// Survey is what the model was told of the checkout when the conversation began.
func (t *Transcript) Survey() string { return view(t, &t.survey) }

// Messages returns the conversation. The caller must not change it.
func (t *Transcript) Messages() []*llm.Message { return slices.Clip(view(t, &t.messages)) }

// Turns lists the turns that have not been rewound.
func (t *Transcript) Turns() []Turn { return slices.Clone(view(t, &t.turns)) }

// LastTurn is the number of the latest turn, rewound or not, and 0 before the first.
func (t *Transcript) LastTurn() int { return view(t, &t.lastTurn) }

// Planning reports whether the session was last in plan mode.
func (t *Transcript) Planning() bool { return view(t, &t.planning) }

// Todos returns the task list.
func (t *Transcript) Todos() []event.Todo { return view(t, &t.todos) }

// Spent returns what the session has used.
func (t *Transcript) Spent() Spent { return view(t, &t.spent) }

// Undone lists the turns that the model has been told are undone.
func (t *Transcript) Undone() []int { return view(t, &t.undone) }

// Pinned returns the user's requests and the task list.
func (t *Transcript) Pinned() ([]string, []event.Todo) { return view(t, &t.requests), t.Todos() }

// Unfinished returns the calls that have no result, and the ids of those that
// were waiting for a person.
func (t *Transcript) Unfinished() (calls []llm.ToolCall, waiting []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.open), slices.Clone(t.waiting)
}

func view[T any](t *Transcript, field *T) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return *field
}

// NextTurn returns the lowest number that a new turn may have.
func (t *Transcript) NextTurn() int { return view(t, &t.lastTurn) + 1 }

// Begin starts a turn. Its number must be NextTurn or more.
func (t *Transcript) Begin(number int, prompt string) error {
	return t.Append(Record{Type: TypeTurn, Number: number, Time: time.Now().UTC(), Text: prompt})
}

// Request adds what the user wrote, which compaction keeps, behind a preface
// from belay, which it does not.
func (t *Transcript) Request(text, preface string, media ...llm.Part) error {
	return t.Append(Record{Type: TypeRequest, Text: text, Preface: preface, Media: media})
}

// Add adds a message.
func (t *Transcript) Add(m *llm.Message) error {
	return t.Append(Record{Type: TypeMessage, Message: m})
}

// Answer adds the result of a call in the last assistant message.
func (t *Transcript) Answer(res llm.ToolResult) error {
	return t.Append(Record{Type: TypeResult, Result: &res})
}

// Replace compacts the conversation. The log keeps what came before.
func (t *Transcript) Replace(messages []*llm.Message) error {
	return t.Append(Record{Type: TypeCompaction, Messages: messages})
}

// Append redacts r, stores it and applies it. A record that cannot be stored is
// not applied, but for a result, without which the conversation could not go on.
func (t *Transcript) Append(r Record) error {
	// Reasoning is signed, so reasoning that holds a secret is dropped, not changed.
	if m := r.Message; m != nil && m.Native != nil && !slices.Equal(t.Redactor.JSON(m.Native.Data), m.Native.Data) {
		r.Message = &llm.Message{Role: m.Role, Text: m.Text, Calls: m.Calls}
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(r)
	if err != nil {
		return err
	}
	line := buf.Bytes()
	if clean := t.Redactor.JSON(line); !slices.Equal(clean, line) {
		data := map[string][]byte{}
		r.eachMedia(func(p *llm.Part) { data[p.Digest] = p.Data })
		line, r = clean, Record{}
		if err := json.Unmarshal(line, &r); err != nil {
			return err
		}
		r.eachMedia(func(p *llm.Part) { p.Data = data[p.Digest] })
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err = t.write(r, line); err == nil || r.Type == TypeResult {
		t.apply(r)
	}
	if err != nil {
		return fmt.Errorf("cannot store the session: %w", err)
	}
	return nil
}

func (t *Transcript) write(r Record, line json.RawMessage) (err error) {
	if t.path == "" {
		return nil
	}
	if err := t.storeMedia(r); err != nil {
		return err
	}
	if t.log == nil {
		if t.log, err = safefile.OpenJournal(t.path); err != nil {
			return err
		}
	}
	if t.header != nil {
		if err := t.log.Append(t.header); err != nil {
			return err
		}
		t.header = nil
	}
	return t.log.Append(line)
}

// Sync makes what was appended survive a loss of power.
func (t *Transcript) Sync() error {
	if log := view(t, &t.log); log != nil {
		return log.Sync()
	}
	return nil
}

// Close closes the log.
func (t *Transcript) Close() error {
	if log := view(t, &t.log); log != nil {
		return log.Close()
	}
	return nil
}
