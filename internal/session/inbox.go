package session

import (
	"context"
	"fmt"
	"sync"

	"belay/internal/event"
	"belay/internal/gate/hooks"
	"belay/internal/llm"
)

// An inbox holds what the model is to read before its next request.
type inbox struct {
	mu       sync.Mutex
	steering [][]llm.Part // the person's messages
	notes    string       // belay's own
}

// note queues a note for the model.
func (b *inbox) note(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes += "[belay] " + fmt.Sprintf(format, args...) + "\n\n"
}

func (b *inbox) takeNotes() (notes string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	notes, b.notes = b.notes, ""
	return notes
}

// Steer adds a message of the person's to the running turn, at its next step.
func (s *Session) Steer(message ...llm.Part) {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	s.inbox.steering = append(s.inbox.steering, message)
}

// Unread takes back the steering messages that the model has not been given.
func (s *Session) Unread() (messages [][]llm.Part) {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	messages, s.inbox.steering = s.inbox.steering, nil
	return messages
}

// steer adds the waiting steering messages to the conversation.
func (s *Session) steer(ctx context.Context, t *turn) (steered bool, err error) {
	for _, message := range s.Unread() {
		message, err := s.attachServerPrompt(ctx, s.labelImages(message))
		if err != nil {
			s.warn(err.Error())
			continue
		}
		input := llm.PartsText(message)
		prompt, _, isCommand := s.library.Expand(input)
		if out := s.hook(ctx, hooks.Input{Event: "UserPromptSubmit", Prompt: s.redactor.String(prompt.Text(nil))}); out.Block || out.Stop {
			s.warn("a UserPromptSubmit hook refused the message: " + out.Reason)
			continue
		}
		if err := s.request(s.compose(ctx, t, prompt, wordsOf(message, prompt, isCommand))); err != nil {
			return false, err
		}
		s.Emit(event.Event{Type: event.Context, Source: "steer", Text: input})
		steered = true
	}
	return steered, nil
}
