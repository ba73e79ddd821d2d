package session

import (
	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/policy"
	"belay/internal/session/transcript"
)

func (s *Session) mode() gate.Mode {
	switch {
	case s.plan.Load():
		return gate.Plan
	case s.cfg.Policy == string(policy.ReadOnly):
		return gate.ReadOnly
	}
	return gate.Build
}

// policy is the policy that commands run under now.
func (s *Session) policy() *policy.Policy {
	if s.plan.Load() {
		return s.checkout.Policy().ReadOnly()
	}
	return s.checkout.Policy()
}

// SetPlan enters or leaves plan mode, on a person's word. If the checkout is
// leased to another belay the session stays in plan mode, with a warning.
func (s *Session) SetPlan(on bool) {
	if err := s.setPlan(on); err != nil {
		s.warn("still in plan mode: " + err.Error())
	}
}

func (s *Session) setPlan(on bool) error {
	if s.plan.Load() == on {
		return nil
	}
	name := "plan"
	if !on {
		name = "build"
		if err := s.claim(); err != nil {
			return err
		}
	}
	s.plan.Store(on)
	s.storeMode()
	s.Emit(event.Event{Type: event.Command, Source: "builtin", Name: "mode", Text: name, Success: new(true)})
	return nil
}

// storeMode logs a change of mode, for a later resume. A session with no turn has no log yet.
func (s *Session) storeMode() {
	if plan := s.plan.Load(); plan != s.log.Planning() && s.log.LastTurn() > 0 {
		_ = s.log.Append(transcript.Record{Type: transcript.TypeMode, Plan: plan}) // a log that cannot be written ends the turn at its next message
	}
}
