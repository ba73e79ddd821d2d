// Package agent is the loop: ask the model, run its calls through the gate, and
// ask again until it answers. It knows no terminal and no storage.
package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/llm"
)

// maxParallel bounds the calls that run side by side.
const maxParallel = 8

// A History is a conversation that may be stored as it grows.
type History interface {
	Messages() []*llm.Message
	Add(*llm.Message) error
	// Answer adds the result of a call in the last assistant message.
	Answer(llm.ToolResult) error
	// Replace puts a compacted conversation in place of the present one.
	Replace([]*llm.Message) error
	// Pinned returns what compaction must keep.
	Pinned() (requests []string, todos []event.Todo)
}

// An Agent runs one conversation: the session's own, or a subagent's.
type Agent struct {
	Model   llm.Model
	Context *Context
	System  func() string
	History History
	Gate    *gate.Gate
	Scope   gate.Scope
	Budget  *Budget
	Emit    event.Sink
	// Focus, if set, makes Compact write a summary, and says what that must keep.
	Focus string
	// Step, if set, runs before each request and may add to the history. When
	// the model has answered it runs with the answer, and the loop goes on if it
	// added anything.
	Step func(ctx context.Context, answer *string) (added bool, err error)
}

// Run returns the model's answer. However it ends, every call in the history
// has a result.
func (a *Agent) Run(ctx context.Context) (string, error) {
	var answer, cutOff string // cutOff is the start of an answer that met the output limit
	steps, misses := newRepeats(), 0
	for {
		if err := a.ready(ctx); err != nil {
			return answer, err
		}
		reply, results, err := a.exchange(ctx)
		if err != nil {
			return answer, err
		}
		answer, cutOff = cutOff+reply.Message.Text, ""

		var stuck *setback
		var last bool
		switch {
		case reply.Stop == llm.StopRefusal:
			return answer, errors.New("the model refused to answer")
		case len(results) > 0:
			misses = 0
			stuck, last = steps.check(reply.Message.Calls, results)
		default:
			if stuck = unfinished(reply, a.Scope.Offered()); stuck == nil {
				if more, err := a.step(ctx, &answer); err != nil || !more {
					return answer, err
				}
				misses = 0
				continue
			}
			if cutOff = strings.TrimSuffix(answer, reply.Message.Text); reply.Stop == llm.StopLength {
				cutOff = answer
			}
			misses++
			last = misses == maxUnfinished
		}
		if stuck == nil || ctx.Err() != nil {
			continue
		}
		if last {
			return answer, stuck.err
		}
		a.emit(event.Event{Type: event.Notice, Text: "told the model: " + stuck.advice})
		if err := a.History.Add(&llm.Message{Role: llm.User, Text: "[belay] " + stuck.advice}); err != nil {
			return answer, err
		}
	}
}

// ready says whether the turn may make another request.
func (a *Agent) ready(ctx context.Context) error {
	for _, err := range []error{ctx.Err(), a.Scope.Turn.Err(), a.Budget.check()} {
		if err != nil {
			return err
		}
	}
	_, err := a.step(ctx, nil)
	return err
}

func (a *Agent) step(ctx context.Context, answer *string) (bool, error) {
	if a.Step == nil {
		return false, nil
	}
	return a.Step(ctx, answer)
}

// exchange gets one reply and runs its calls.
func (a *Agent) exchange(ctx context.Context) (*llm.Reply, []llm.ToolResult, error) {
	batch := a.Gate.Batch(a.Scope)
	defer batch.Close()
	reply, err := a.fit(ctx, func() (*llm.Reply, error) { return a.ask(ctx, batch) })
	if err != nil {
		return nil, nil, err
	}
	if reply.Warning != "" && !a.Context.warned {
		a.Context.warned = true
		a.emit(event.Event{Type: event.Warning, Text: reply.Warning})
	}
	a.emit(event.Event{Type: event.Assistant, Text: reply.Message.Text, Usage: &reply.Usage})
	if err := a.History.Add(reply.Message); err != nil {
		return nil, nil, err
	}
	results, err := a.runCalls(ctx, batch, reply.Message.Calls)
	return reply, results, err
}

func (a *Agent) request() *llm.Request {
	return &llm.Request{System: a.System(), Messages: a.History.Messages(), Tools: a.Scope.Offered()}
}

func (a *Agent) ask(ctx context.Context, batch *gate.Batch) (*llm.Reply, error) {
	req := a.request()
	reply, err := a.Model.Stream(ctx, req, llm.Observer{
		Text:      func(delta string) { a.emit(event.Event{Type: event.TextDelta, Text: delta}) },
		Reasoning: func(delta string) { a.emit(event.Event{Type: event.Reasoning, Text: delta}) },
		Call:      func(call llm.ToolCall) { batch.Expect(ctx, call) },
		Warn:      func(text string) { a.emit(event.Event{Type: event.Warning, Text: text}) },
		Retry: func(attempt int, wait time.Duration, cause error) {
			batch.Close()
			a.retrying(attempt, wait, cause)
		},
	})
	if err != nil {
		return nil, err
	}
	a.Budget.spend(1, reply.Usage)
	a.Context.measure(req, reply.Usage)
	return reply, nil
}

func (a *Agent) retrying(attempt int, wait time.Duration, cause error) {
	a.emit(event.Event{Type: event.Retry, Count: attempt, Text: fmt.Sprintf("%v; retrying in %v", cause, wait.Round(100*time.Millisecond))})
}

// runCalls runs neighbouring read-only calls side by side, and any other alone,
// so that changes happen in the order that the model gave.
func (a *Agent) runCalls(ctx context.Context, batch *gate.Batch, calls []llm.ToolCall) (all []llm.ToolResult, err error) {
	for _, call := range calls {
		batch.Expect(ctx, call)
	}
	for len(calls) > 0 {
		n := 0
		for len(calls) > 1 && n < min(len(calls), maxParallel) && batch.Parallel(calls[n]) {
			n++
		}
		n = max(n, 1)
		results := make([]llm.ToolResult, n)
		var wg sync.WaitGroup
		for i, call := range calls[:n] {
			results[i] = llm.ToolResult{ID: call.ID, Text: "Not run: the turn was interrupted.", Failed: true}
			if ctx.Err() == nil && err == nil {
				wg.Go(func() {
					res := batch.Run(ctx, call)
					results[i].Text, results[i].Media, results[i].Failed = res.Text, res.Parts, res.Failed
				})
			}
		}
		wg.Wait()
		for _, res := range results {
			if failed := a.History.Answer(res); err == nil {
				err = failed
			}
		}
		all, calls = append(all, results...), calls[n:]
	}
	return all, err
}

func (a *Agent) emit(e event.Event) {
	e.Parent = a.Scope.Parent
	a.Emit(e)
}
