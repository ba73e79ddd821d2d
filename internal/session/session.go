package session

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"belay/internal/agent"
	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/llm"
	"belay/internal/llm/models"
	"belay/internal/secret"
	"belay/internal/session/prompts"
	"belay/internal/session/transcript"
	"belay/internal/tool"
)

// Options say which session to open and who answers its questions.
type Options struct {
	Config *config.Config
	// Continue, Resume and Fork choose a stored session; at most one is set.
	Continue     bool
	Resume, Fork string
	NoSession    bool
	Auto         bool
	// Plan and Build choose the mode. With neither, a stored session goes on in its own.
	Plan, Build bool
	// Debug, if set, gets a redacted log of what happens.
	Debug io.Writer
	// Schema, if set, is a JSON Schema that each turn's result must match.
	Schema []byte
	// Images are sent with the first prompt.
	Images []llm.Part
	// SystemPrompt, if set, replaces belay's own instructions, and AppendSystemPrompt is added to them.
	SystemPrompt, AppendSystemPrompt string
	// Person is nil in a headless run.
	Person Person
	Sink   event.Sink
	// Withhold, if set, is asked about each tool; one for which it returns true
	// is not offered.
	Withhold func(tool.Tool) bool
	// Withheld, if set, says why a tool is not offered, or returns "". The model reads
	// that when it calls the tool. The answer for an empty name goes in the system prompt.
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
	opts     Options
	cfg      *config.Config
	id       string
	redactor *secret.Redactor
	events   *emitter
	closers  []func() error

	// The conversation.
	log     *transcript.Transcript
	library *prompts.Library
	schema  *resultSchema
	album   album
	inbox   inbox
	turns   turnTracker
	warned  sync.Map // the warnings about nested instructions that have been given

	// The model.
	models *models.Finder
	model  atomic.Pointer[model]

	// What the model acts on, and through.
	checkout    *checkout.Checkout
	hold        hold
	toolkit     *toolkit
	gate        *gate.Gate
	facts       *factCache
	points      atomic.Pointer[checkpoints] // the last turn's
	undoneFiles map[int]int                 // of each undone turn, how many files the model has been told of
	caveats     []string                    // the standing ones that a turn has ended with
	plan        atomic.Bool
}

// Close ends every process that the session started and releases the checkout.
func (s *Session) Close() error {
	var errs []error
	for i := len(s.closers) - 1; i >= 0; i-- {
		errs = append(errs, s.closers[i]())
	}
	s.closers = nil
	s.events.wait()
	return errors.Join(errs...)
}

func (s *Session) onClose(f func() error) { s.closers = append(s.closers, f) }

// redact takes secrets out of text, after a search for those that are new on disk.
func (s *Session) redact(ctx context.Context, text string) string {
	ctx, guard := context.WithoutCancel(ctx), s.checkout.Sandbox.Guard()
	if err := guard.Sync(ctx); err != nil {
		return "[withheld, because the search for secrets failed: " + err.Error() + "]"
	}
	guard.Trace(ctx, text, s.wasSent)
	return s.redactor.String(text)
}

// wasSent reports whether the model or the user has written a value in this conversation.
func (s *Session) wasSent(value string) bool {
	return slices.ContainsFunc(s.log.Messages(), func(m *llm.Message) bool {
		return strings.Contains(m.Text, value) ||
			slices.ContainsFunc(m.Calls, func(c llm.ToolCall) bool { return strings.Contains(c.Args, value) })
	})
}

// Redact takes the known secret values out of text.
func (s *Session) Redact(text string) string { return s.redactor.String(text) }

// Compact shortens the conversation now. focus, if not empty, says what the summary must keep.
func (s *Session) Compact(ctx context.Context, focus string) error {
	a := s.agent(&turn{budget: &agent.Budget{}, tally: &gate.Turn{}})
	a.Focus = s.redactor.String(focus)
	return a.Compact(ctx, true)
}
