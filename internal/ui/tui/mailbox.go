package tui

import (
	"sync"

	tea "charm.land/bubbletea/v2"

	"belay/internal/event"
	"belay/internal/text"
)

// A message is an event of the session, or else a function to call.
type message struct {
	event event.Event
	call  func()
}

// A mailbox carries messages from any goroutine to the interface, in order. A
// sender never waits, so a slow terminal cannot slow a turn, and the interface
// may call the session without a deadlock.
type mailbox struct {
	mu       sync.Mutex
	messages []message
	ready    chan struct{}
}

func newMailbox() *mailbox { return &mailbox{ready: make(chan struct{}, 1)} }

func (b *mailbox) post(call func()) { b.add(message{call: call}) }

func (b *mailbox) add(l message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.merge(l.event) {
		b.messages = append(b.messages, l)
	}
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

// merge adds live output to what is waiting for the same call. Only its end is
// ever shown, so endless output takes bounded memory.
func (b *mailbox) merge(e event.Event) bool {
	for i := len(b.messages) - 1; i >= 0 && e.Type == event.ToolOutput; i-- {
		waiting := &b.messages[i].event
		if waiting.Type != event.ToolOutput {
			break
		}
		if waiting.CallID == e.CallID && waiting.Parent == e.Parent {
			waiting.Text = text.Tail(waiting.Text+e.Text, liveBytes)
			return true
		}
	}
	return false
}

// next is the command that waits for messages, and takes all that there are.
func (b *mailbox) next() tea.Msg {
	<-b.ready
	b.mu.Lock()
	defer b.mu.Unlock()
	messages := b.messages
	b.messages = nil
	return messages
}
