// Package session wires the parts into one working agent: settings into a
// policy, the policy into the sandbox and the tools, the tools behind the gate,
// and the loop onto a stored conversation. Faces drive it and watch its events.
package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"belay/internal/agent"
	"belay/internal/checkpoint"
	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/hooks"
	"belay/internal/judge"
	"belay/internal/ledger"
	"belay/internal/llm"
	"belay/internal/llm/models"
	"belay/internal/prompts"
	"belay/internal/redact"
	"belay/internal/rules"
	"belay/internal/safefile"
	"belay/internal/sandbox"
	"belay/internal/tool"
	"belay/internal/tools/bash"
	"belay/internal/transcript"
	"belay/internal/workspace"
)

// Options say which session to open and who attends it.
type Options struct {
	Config *config.Config
	// Continue, Resume and Fork choose a stored session; at most one is set.
	Continue     bool
	Resume, Fork string
	NoSession    bool
	Auto, Plan   bool
	// Schema, if set, is a JSON Schema that each turn's result must match.
	Schema []byte
	// Person is nil in a headless run.
	Person Person
	Sink   event.Sink
	// Withhold, if set, is asked about each tool; one for which it returns true
	// is not offered.
	Withhold func(tool.Tool) bool
	// Withheld, if set, says why a tool is, or returns "". The model reads it when
	// it calls that tool, and in its instructions what it says for no name.
	Withheld func(tool string) string
}

// The types with which an interface answers for the person.
type (
	// A Person answers approvals and the model's questions.
	Person = gate.Person
	// An Approval asks whether one call may run.
	Approval = gate.Approval
	// An Answer is the decision on an Approval.
	Answer = gate.Answer
)

// An InputError is a fault in what the user gave: flags, settings or files.
type InputError struct{ Err error }

func (e *InputError) Error() string { return e.Err.Error() }

func (e *InputError) Unwrap() error { return e.Err }

// A Session is one conversation in one workspace. Turn, Shell, Compact and the
// methods of undo run one at a time; the others are safe from any goroutine.
type Session struct {
	opts      Options
	cfg       *config.Config
	id        string
	redactor  *redact.Redactor
	events    *emitter
	log       *transcript.Transcript
	sandbox   *sandbox.Sandbox
	workspace *workspace.Workspace
	library   *prompts.Library
	rules     *rules.Set
	shell     *bash.Shell
	gate      *gate.Gate
	digest    *digest
	toolkit   *toolkit
	schema    *resultSchema
	closers   []func() error

	models  *models.Finder
	plan    atomic.Bool
	model   atomic.Pointer[model]
	current atomic.Pointer[turn]

	mu       sync.Mutex
	lease    *safefile.Lease
	store    *checkpoint.Store // nil until the session may change files
	usage    llm.Usage
	steering []string
	notes    []string // what the model is to be told before its next request
}

// Open starts a session. Nothing is left running if it fails.
func Open(ctx context.Context, o Options) (*Session, error) {
	s := &Session{opts: o, cfg: o.Config, redactor: NewRedactor(o.Config)}
	s.events = &emitter{sink: o.Sink, redactor: s.redactor}
	s.plan.Store(o.Plan)
	for _, step := range []func(context.Context) error{
		s.readSchema, s.openTranscript, s.openModel, s.openSandbox, s.openGate, s.openTools, s.start,
	} {
		if err := step(ctx); err != nil {
			_ = s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Close ends every process that the session started and releases the checkout.
func (s *Session) Close() error {
	var errs []error
	for i := len(s.closers) - 1; i >= 0; i-- {
		errs = append(errs, s.closers[i]())
	}
	s.closers = nil
	return errors.Join(errs...)
}

func (s *Session) onClose(f func() error) { s.closers = append(s.closers, f) }

func (s *Session) openSandbox(context.Context) (err error) {
	s.onClose(s.release) // after the last process has ended
	if s.sandbox, err = OpenSandbox(s.cfg, s.redactor, s.warn); err != nil {
		return err
	}
	s.onClose(s.sandbox.Close)
	var list []rules.Rule
	for _, r := range s.cfg.Rules {
		list = append(list, rules.Rule{
			Action: r.Action, Tool: r.Tool, Pattern: r.Pattern, Integrations: r.Integrations, Project: r.Origin == config.Project, Source: r.Source,
		})
	}
	if s.rules, err = rules.New(list, s.sandbox.Policy()); err != nil {
		return &InputError{err}
	}
	s.workspace = workspace.Open(s.sandbox.Policy(), workspace.Options{
		DataDir: s.cfg.DataDir, IsSecretFile: s.sandbox.Guard().IsSecretFile, Redactor: s.redactor, Hide: s.rules.Hides,
	})
	s.shell = &bash.Shell{Sandbox: s.sandbox, Redactor: s.redactor}
	s.digest = &digest{sandbox: s.sandbox}
	if s.opts.Plan {
		return nil
	}
	return s.claim()
}

func (s *Session) openGate(context.Context) error {
	runner, err := hooks.New(s.cfg, s.id, s.log.Path(), s.warn)
	if err != nil {
		return &InputError{err}
	}
	j := judge.New(judge.Options{
		Settings: s.cfg.Tools.Bash.Judge, Bypass: s.cfg.JudgeBypass, Notify: s.warn, Redactor: s.redactor,
		Telemetry: transcript.Store(s.cfg.DataDir).Telemetry(s.id),
		Model:     func() (llm.Model, llm.Endpoint, error) { return s.model.Load().judge() },
	})
	s.onClose(j.Close)
	effects := ledger.Open(s.cfg.DataDir, s.cfg.Root)
	effects.Redactor = s.redactor
	s.gate = &gate.Gate{
		Session: s.id, Hooks: runner, Rules: s.rules, Judge: j, Facts: s.digest.describe, Ledger: effects,
		Redact: s.redact, Emit: s.Emit,
		Person: s.opts.Person, Auto: s.opts.Auto, Approvals: s.cfg,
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
	for _, warning := range append(s.warnings(), s.sandbox.Policy().Warnings()...) {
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

// redact first lets the guard find the secrets that have appeared.
func (s *Session) redact(ctx context.Context, text string) string {
	if err := s.sandbox.Guard().Sync(context.WithoutCancel(ctx)); err != nil {
		return "[withheld, because the search for secrets failed: " + err.Error() + "]"
	}
	return s.redactor.String(text)
}

// Redact takes the known secret values out of text.
func (s *Session) Redact(text string) string { return s.redactor.String(text) }

// Compact shortens the conversation now.
func (s *Session) Compact(ctx context.Context) error {
	return s.agent(&turn{budget: &agent.Budget{}, tally: &gate.Turn{}}).Compact(ctx, true)
}

func (s *Session) warn(text string) { s.Emit(event.Event{Type: event.Warning, Text: text}) }

func (s *Session) notice(text string) { s.Emit(event.Event{Type: event.Notice, Text: text}) }

// tell queues a note for the model.
func (s *Session) tell(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}
