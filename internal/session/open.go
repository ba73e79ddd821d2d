package session

import (
	"context"
	"time"

	"belay/internal/checkout"
	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/gate/hooks"
	"belay/internal/gate/judge"
	"belay/internal/gate/ledger"
	"belay/internal/llm"
	"belay/internal/session/transcript"
)

// Open starts a session. Nothing is left running if it fails.
func Open(ctx context.Context, o Options) (*Session, error) {
	s := &Session{opts: o, cfg: o.Config, undoneFiles: map[int]int{}, redactor: checkout.NewRedactor(o.Config)}
	s.events = newEmitter(s.debugSink(o.Sink), s.redactor)
	s.plan.Store(o.Plan)
	for _, step := range []func(context.Context) error{
		s.readSchema, s.readSystemPrompt, s.openTranscript, s.openModel, s.openCheckout, s.openGate, s.openTools, s.start,
	} {
		if err := step(ctx); err != nil {
			s.debugStart(err)
			_ = s.Close()
			return nil, err
		}
	}
	s.events.wait()
	s.debugStart(nil)
	return s, nil
}

func (s *Session) openCheckout(context.Context) (err error) {
	s.checkout, err = checkout.Open(s.cfg, checkout.Options{Redactor: s.redactor, Warn: s.warn, Notify: s.notice})
	if err != nil {
		return err
	}
	s.onClose(s.checkout.Close)
	s.facts = &factCache{sandbox: s.checkout.Sandbox}
	if s.opts.Person == nil {
		s.need() // until Close
	}
	if s.plan.Load() {
		return nil
	}
	return s.claim()
}

func (s *Session) openGate(context.Context) error {
	ruleSet, err := newRules(s.cfg, s.checkout)
	if err != nil {
		return &InputError{err}
	}
	ruleSet.Follow(s.checkout.Policy)
	runner, err := hooks.New(s.cfg, s.id, s.log.Path(), s.warn)
	if err != nil {
		return &InputError{err}
	}
	runner.Sandbox = s.checkout.Sandbox
	j := judge.New(judge.Options{
		Settings: s.cfg.Tools.Bash.Judge, Bypass: s.cfg.JudgeBypass, Notify: s.warn, Redactor: s.redactor,
		Telemetry: transcript.Store(s.cfg.DataDir).Telemetry(s.id),
		Model:     func() (llm.Model, llm.Endpoint, error) { return s.model.Load().judge() },
	})
	s.onClose(j.Close)
	effects := ledger.Open(s.cfg.DataDir, s.cfg.Root)
	effects.Redactor = s.redactor
	s.gate = &gate.Gate{
		Session: s.id, Hooks: runner, Rules: ruleSet, Judge: sessionJudge{j, s.facts, &s.points}, Ledger: effects,
		Redact: s.redact, Emit: s.Emit,
		Person: s.opts.Person, Auto: s.opts.Auto, Approvals: s.cfg.Approvals(), Grants: s.checkout,
		ApprovalTimeout: time.Duration(s.cfg.Limits.ApprovalTimeoutSecs) * time.Second,
	}
	return nil
}

// start announces the session, and closes what an earlier belay left open in it.
func (s *Session) start(ctx context.Context) error {
	resumed := len(s.log.Messages()) > 0
	s.Emit(event.Event{
		Type: event.SessionStart, Name: s.model.Load().name, Path: s.cfg.Dir,
		Resumed: resumed, Headless: s.opts.Person == nil,
	})
	for _, doc := range s.library.Instructions {
		s.Emit(event.Event{Type: event.Context, Source: "instructions", Path: doc.Path})
	}
	for _, warning := range append(s.warnings(), s.checkout.Policy().Warnings()...) {
		s.warn(warning)
	}
	if err := s.closeUnfinished(); err != nil {
		return err
	}
	source := "startup"
	if resumed {
		source = "resume"
	}
	s.hook(ctx, hooks.Input{Event: "SessionStart", Source: source})
	return nil
}
