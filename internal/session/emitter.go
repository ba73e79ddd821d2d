package session

import (
	"sync"

	"belay/internal/event"
	"belay/internal/secret"
)

// An emitter redacts events and hands them to the sink in order, one at a time,
// with no lock held.
type emitter struct {
	sink     event.Sink
	redactor *secret.Redactor

	mu         sync.Mutex
	queue      []event.Event
	delivering bool       // a goroutine is emptying the queue
	idle       *sync.Cond // signals that delivering has become false
	// A secret may be split across deltas, so those of the model and of each
	// subagent go through a stream. The key is the events' Parent.
	streams map[string]*deltas
}

type deltas struct {
	*secret.Stream
	last event.Event
}

func newEmitter(sink event.Sink, redactor *secret.Redactor) *emitter {
	m := &emitter{sink: sink, redactor: redactor, streams: map[string]*deltas{}}
	m.idle = sync.NewCond(&m.mu)
	return m
}

// emit returns once the sink has seen e, with two exceptions. A warning or a notice
// may come from code that holds a lock of its own, so another goroutine delivers it.
// A command may come from the sink itself, so it never waits for the sink.
func (m *emitter) emit(e event.Event) {
	if m.sink == nil {
		return
	}
	aside := e.Type == event.Warning || e.Type == event.Notice
	m.mu.Lock()
	for m.delivering && !aside && e.Type != event.Command {
		m.idle.Wait()
	}
	m.enqueue(e)
	first := !m.delivering
	m.delivering = true
	m.mu.Unlock()
	if first && aside {
		go m.deliver()
	} else if first {
		m.deliver()
	}
}

func (m *emitter) deliver() {
	m.mu.Lock()
	for len(m.queue) > 0 {
		e := m.queue[0]
		m.queue = m.queue[1:]
		m.mu.Unlock()
		m.sink(e)
		m.mu.Lock()
	}
	m.delivering = false
	m.idle.Broadcast()
	m.mu.Unlock()
}

// wait returns when the sink has seen every event so far.
func (m *emitter) wait() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.delivering {
		m.idle.Wait()
	}
}

// enqueue adds e to the queue, redacted.
func (m *emitter) enqueue(e event.Event) {
	delta := e.Type == event.TextDelta || e.Type == event.Reasoning
	d := m.streams[e.Parent]
	if d != nil && d.last.Type != e.Type && (delta || e.Type == event.Assistant || e.Type == event.Retry || e.Type == event.AgentEnd) {
		d.last.Text = d.Flush()
		if d.last.Text != "" {
			m.queue = append(m.queue, d.last)
		}
		delete(m.streams, e.Parent)
		d = nil
	}
	if delta {
		if d == nil {
			d = &deltas{m.redactor.Stream(), e}
			m.streams[e.Parent] = d
		}
		e.Text = d.Write(e.Text)
		if e.Text != "" {
			m.queue = append(m.queue, e)
		}
		return
	}
	for _, text := range []*string{&e.Text, &e.Summary, &e.Diff, &e.Reason, &e.Path} {
		*text = m.redactor.String(*text)
	}
	if e.Input != nil {
		e.Input = m.redactor.JSON(e.Input)
	}
	m.queue = append(m.queue, e)
}
