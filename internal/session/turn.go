package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"belay/internal/agent"
	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/gate/hooks"
	"belay/internal/llm"
	"belay/internal/session/prompts"
	"belay/internal/session/transcript"
)

const (
	// maxStopBlocks bounds how often Stop hooks may send the model back to work.
	maxStopBlocks = 8
	// scanWait is how long a prompt waits for the search for secrets, so that
	// one pasted into it is known. Tool results wait for the whole search.
	scanWait = 250 * time.Millisecond
)

// A turn is the state of one prompt's work.
type turn struct {
	budget        *agent.Budget
	tally         *gate.Turn
	cost          bill
	stopBlocks    int
	schemaRetries int
	promptCalls   int // made for the prompt's mentions and shell lines
	used          usedPaths
}

// A turnTracker knows the running turn, and the tokens that the session has used.
type turnTracker struct {
	mu      sync.Mutex
	running *turn
	ended   llm.Usage
}

func (k *turnTracker) begin(t *turn) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.running = t
}

func (k *turnTracker) end(used llm.Usage) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.running = nil
	k.ended.Add(used)
}

// current returns the running turn, or nil.
func (k *turnTracker) current() *turn {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.running
}

func (k *turnTracker) usage() llm.Usage {
	k.mu.Lock()
	defer k.mu.Unlock()
	total := k.ended
	if k.running != nil {
		_, spent := k.running.budget.Spent()
		total.Add(spent)
	}
	return total
}

// Turn works on a prompt until the model answers, a limit is reached or ctx
// ends. The session stays usable whatever the outcome.
func (s *Session) Turn(ctx context.Context, prompt ...llm.Part) event.Report {
	began := time.Now()
	prompt = s.labelImages(prompt)
	limits := s.cfg.Limits
	t := &turn{
		budget: &agent.Budget{MaxReplies: limits.MaxTurns, MaxTokens: limits.MaxTokens},
		tally:  &gate.Turn{MaxCalls: limits.MaxToolCalls},
	}
	t.cost.unpriced = s.model.Load().endpoint.Price == nil
	t.budget.Affordable = func() error { return t.cost.check(limits.MaxCostUSD) }
	s.turns.begin(t)
	r := event.Report{SessionID: s.id}
	timed, cancel := s.withTimeLimit(ctx)
	defer cancel()
	r.Result, r.Changes, r.Err = s.work(timed, t, prompt)
	if r.Err != nil && timed.Err() != nil {
		r.Err = context.Cause(timed)
	}

	r.Result = s.redactor.String(r.Result)
	s.keepNamedFiles(r.Result)
	r.Turns, r.Usage = t.budget.Spent()
	r.CostUSD = t.cost.total()
	if r.CostUSD != nil {
		r.SessionCostUSD = s.log.Spent().CostUSD()
	}
	t.tally.Tally(&r)
	s.turns.end(r.Usage)
	s.conclude(ctx, &r)
	r.DurationMS = time.Since(began).Milliseconds()

	stored := r
	stored.Result, stored.Structured = "", nil
	if len(s.log.Turns()) > 0 {
		if err := cmp.Or(s.log.Append(transcript.Record{Type: transcript.TypeEnd, Number: s.log.LastTurn(), Report: &stored}), s.log.Sync()); err != nil && r.Err == nil {
			s.warn(err.Error())
		}
	}
	s.Emit(event.Event{Type: event.AgentEnd, Success: new(r.Err == nil), Count: r.Turns, Changes: r.Changes})
	s.Emit(event.Event{Type: event.TaskComplete, Report: &r})
	return r
}

// conclude sets the report's outcome from its error.
func (s *Session) conclude(ctx context.Context, r *event.Report) {
	switch {
	case r.Err == nil:
		r.Outcome = event.Success
		if s.schema != nil {
			r.Result = llm.Unfence(r.Result)
			r.Structured = []byte(r.Result)
		}
		return
	case ctx.Err() != nil:
		r.Outcome, r.Err = event.Interrupted, context.Canceled
		r.Error = new("interrupted")
		return
	case errors.Is(r.Err, gate.ErrLimit):
		r.Outcome = event.LimitExceeded
	default:
		r.Outcome = event.Failure
	}
	r.Error = new(s.redactor.String(r.Err.Error()))
	s.hook(ctx, hooks.Input{Event: "ErrorOccurred", Error: *r.Error})
}

func (s *Session) work(ctx context.Context, t *turn, parts []llm.Part) (string, *event.Changes, error) {
	parts, err := s.attachServerPrompt(ctx, parts)
	if err != nil {
		return "", nil, err
	}
	input := llm.PartsText(parts)
	prompt, isCommand, restore, err := s.expand(input)
	if err != nil {
		return "", nil, err
	}
	defer restore()
	scan, cancel := context.WithTimeout(ctx, scanWait)
	_ = s.checkout.Sandbox.Guard().Sync(scan) // a failed search stops the first tool
	cancel()
	if out := s.hook(ctx, hooks.Input{Event: "UserPromptSubmit", Prompt: s.redactor.String(prompt.Text(nil))}); out.Block || out.Stop {
		return "", nil, fmt.Errorf("a UserPromptSubmit hook refused the prompt: %s", cmp.Or(out.Reason, "it gave no reason"))
	}
	release, err := s.Hold(ctx)
	if err != nil {
		return "", nil, err
	}
	defer release()
	if err := cmp.Or(s.takeSurvey(ctx), s.tellUndone()); err != nil {
		return "", nil, err
	}
	points, err := s.beginTurn(input)
	if err != nil {
		return "", nil, err
	}
	s.storeMode()
	s.Emit(event.Event{Type: event.TurnStart, Text: input, Count: points.meta.Number})
	t.tally.Checkpoints = points

	var answer string
	if err = s.request(s.compose(ctx, t, prompt, wordsOf(parts, prompt, isCommand))); err == nil {
		a := s.agent(t)
		model, stop := whileThinking(ctx, a.Model, func(ctx context.Context) {
			_, _ = s.facts.repository(ctx) // the next command asks again, and reports an error
		})
		a.Model = model
		answer, err = a.Run(ctx)
		stop()
		if err == nil && s.opts.Person == nil {
			err = t.tally.JudgeErr()
		}
	}
	s.toolkit.endTurn()
	s.toolkit.lsp.MarkStale() // undo and the user come next
	changes, failed := points.end()
	if failed != nil {
		failed = fmt.Errorf("the turn's checkpoint is incomplete: %w", failed)
	}
	return answer, changes, cmp.Or(err, failed)
}

// request adds the user's words, with the queued notes in the same message, since
// some chat templates refuse two user messages in a row.
func (s *Session) request(text string) error {
	if err := s.tellChanges(); err != nil {
		return err
	}
	return s.log.Request(text, s.inbox.takeNotes(), s.album.labelled(text)...)
}

// expand replaces a custom command by its prompt. One of the user's own may
// choose a model until restore is called, or turn plan mode on.
func (s *Session) expand(input string) (prompt prompts.Expansion, isCommand bool, restore func(), err error) {
	prompt, c, ok := s.library.Expand(input)
	if !ok {
		return prompt, false, func() {}, nil
	}
	source := "custom"
	if c.Builtin {
		source = "builtin"
	}
	s.Emit(event.Event{Type: event.Command, Source: source, Name: c.Name, Success: new(true)})
	before := s.model.Load()
	if c.Model != "" {
		if err := s.SetModel(c.Model); err != nil {
			return nil, false, nil, &InputError{fmt.Errorf("/%s: %w", c.Name, err)}
		}
	}
	if c.Mode == "plan" {
		s.SetPlan(true)
	}
	return prompt, true, func() {
		if c.Model != "" {
			s.model.Store(before)
		}
	}, nil
}

func (s *Session) agent(t *turn) *agent.Agent {
	m := s.model.Load()
	return &agent.Agent{
		Model: m, Context: m.context, History: history{s.log, s.tellChanges}, Budget: t.budget,
		System: func() string { return s.system(s.mode(), false) },
		Gate:   s.gate, Scope: s.scope(t),
		Emit: s.Emit,
		Step: func(ctx context.Context, answer *string) (bool, error) {
			if answer == nil {
				if err := cmp.Or(s.tellChanges(), s.tellNested(s.log, &t.used)); err != nil {
					return false, err
				}
			}
			if steered, err := s.steer(ctx, t); steered || err != nil || answer == nil {
				return steered, err
			}
			return s.review(ctx, t, *answer)
		},
	}
}

// review sends the model back to work if its answer does not match the schema,
// or a Stop hook objects.
func (s *Session) review(ctx context.Context, t *turn, answer string) (again bool, err error) {
	if err := s.schema.check(s.redactor.String(answer)); err != nil {
		if t.schemaRetries++; t.schemaRetries > maxSchemaRetries {
			return false, fmt.Errorf("the result does not match the output schema: %w", err)
		}
		s.inbox.note("Your answer does not match the schema: %v. Reply again with the JSON alone.", err)
	} else if out := s.hook(ctx, hooks.Input{Event: "Stop", StopActive: t.stopBlocks > 0}); !out.Block || out.Stop {
		return false, nil
	} else if t.stopBlocks++; t.stopBlocks > maxStopBlocks {
		return false, fmt.Errorf("%w: a Stop hook objected %d times: %s", gate.ErrLimit, t.stopBlocks, out.Reason)
	} else {
		s.inbox.note("A Stop hook says that the work is not done: %s", out.Reason)
	}
	return true, s.log.Add(&llm.Message{Role: llm.User, Text: s.inbox.takeNotes()})
}
