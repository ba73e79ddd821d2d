package gate

import (
	"context"
	"sync"

	"belay/internal/llm"
)

// maxEarly bounds the verdicts that are asked for ahead of their calls.
const maxEarly = 16

// A Batch takes the calls of one reply through the gate. It hides the judge's
// latency by asking about each command as soon as it is known, side by side.
// An early verdict is used once, and only if the facts that the judge was given
// still hold when its call runs.
type Batch struct {
	gate   *Gate
	scope  Scope
	inCell bool

	mu    sync.Mutex
	early map[string]*query
	wg    sync.WaitGroup
}

// A query is a question that was put to the judge ahead of its call.
type query struct {
	command, reason string
	readOnly        bool
	cancel          context.CancelFunc

	asked   chan struct{} // closed once request is set
	request JudgeRequest
	done    chan struct{} // closed once verdict is set
	verdict Verdict
}

// Batch starts a batch of calls with the authority of scope. Close it after use.
func (g *Gate) Batch(scope Scope) *Batch {
	return &Batch{gate: g, scope: scope, early: map[string]*query{}}
}

// Expect announces a call that will probably be run. It never acts on it.
func (b *Batch) Expect(ctx context.Context, call llm.ToolCall) {
	// A hook may refuse or rewrite the command, and comes before the judge.
	if call.Name != "Bash" || b.gate.Hooks.Has("PreToolUse", call.Name) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.early[call.ID] != nil || len(b.early) >= maxEarly {
		return
	}
	if c, ok := b.dryRun(call); ok {
		if d := b.gate.Rules.Decide(call.Name, c.action.Effect); denied(d) == nil && !c.exempt(d) {
			b.early[call.ID] = b.askEarly(ctx, c.action.Command, c.action.Reason, c.readOnly)
		}
	}
}

// Parallel reports whether call may run beside others of its kind.
func (b *Batch) Parallel(call llm.ToolCall) bool {
	if tool, err := b.scope.find(call.Name); err != nil || !tool.Parallel {
		return false
	}
	c, ok := b.dryRun(call)
	return ok && !c.action.Alone && !c.action.Mutates()
}

// Close drops the verdicts that no call used. The batch can be used again.
func (b *Batch) Close() {
	b.mu.Lock()
	for _, q := range b.early {
		q.cancel()
	}
	clear(b.early)
	b.mu.Unlock()
	b.wg.Wait()
}

// dryRun plans a call with no hooks and no events.
func (b *Batch) dryRun(call llm.ToolCall) (*invocation, bool) {
	c := &invocation{Batch: b, id: call.ID}
	return c, c.parse(call) == nil && c.plan() == nil
}

func (b *Batch) askEarly(ctx context.Context, command, reason string, readOnly bool) *query {
	ctx, cancel := context.WithCancel(ctx)
	q := &query{
		command: command, reason: reason, readOnly: readOnly, cancel: cancel,
		asked: make(chan struct{}), done: make(chan struct{}),
	}
	b.wg.Go(func() {
		defer close(q.done)
		q.request = JudgeRequest{command, reason, b.gate.Judge.Facts(ctx, readOnly)}
		close(q.asked)
		q.verdict = b.gate.Judge.Ask(ctx, q.request)
		b.scope.Turn.judged(q.verdict.Usage)
	})
	return q
}

// verdict returns the judge's verdict on exactly this request.
func (b *Batch) verdict(ctx context.Context, id string, request JudgeRequest) Verdict {
	b.mu.Lock()
	q := b.early[id]
	delete(b.early, id)
	b.mu.Unlock()
	if q != nil {
		defer q.cancel()
		<-q.asked
		if q.request == request {
			<-q.done
			return q.verdict
		}
		q.cancel()
		if q.request.Facts != request.Facts {
			b.askAgain(ctx)
		}
	}
	verdict := b.gate.Judge.Ask(ctx, request)
	b.scope.Turn.judged(verdict.Usage)
	return verdict
}

// askAgain asks anew about every waiting command, after the facts changed.
func (b *Batch) askAgain(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, q := range b.early {
		q.cancel()
		b.early[id] = b.askEarly(ctx, q.command, q.reason, q.readOnly)
	}
}
