package session

import (
	"slices"
	"sync"
	"testing"

	"belay/internal/event"
	"belay/internal/secret"
)

func TestTheSinkMayCallBack(t *testing.T) {
	var m *emitter
	var seen []event.Type
	var held sync.Mutex // stands for the lock of a part that warns
	m = newEmitter(func(e event.Event) {
		held.Lock()
		seen = append(seen, e.Type)
		held.Unlock()
		if e.Type == event.ToolCall {
			m.emit(event.Event{Type: event.Command})
			m.emit(event.Event{Type: event.Notice})
		}
	}, secret.NewRedactor())

	held.Lock()
	m.emit(event.Event{Type: event.Warning})
	held.Unlock()
	m.emit(event.Event{Type: event.ToolCall})
	m.emit(event.Event{Type: event.ToolResult})
	if want := []event.Type{event.Warning, event.ToolCall, event.Command, event.Notice, event.ToolResult}; !slices.Equal(seen, want) {
		t.Errorf("the sink saw %v, want %v", seen, want)
	}
}
