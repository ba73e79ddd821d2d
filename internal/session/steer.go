package session

import (
	"context"

	"belay/internal/event"
	"belay/internal/hooks"
)

// Steer adds the user's words to the running turn, at its next step.
func (s *Session) Steer(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steering = append(s.steering, text)
}

// Unread takes back the steering that the model has not been given.
func (s *Session) Unread() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	unread := s.steering
	s.steering = nil
	return unread
}

func (s *Session) steer(ctx context.Context) (steered bool, err error) {
	for _, input := range s.Unread() {
		text, _, _ := s.library.Expand(input)
		if out := s.hook(ctx, hooks.Input{Event: "UserPromptSubmit", Prompt: s.redactor.String(text)}); out.Block || out.Stop {
			s.warn("a UserPromptSubmit hook refused the message: " + out.Reason)
			continue
		}
		if err := s.request(text); err != nil {
			return false, err
		}
		s.Emit(event.Event{Type: event.Context, Source: "steer", Text: input})
		steered = true
	}
	return steered, nil
}
