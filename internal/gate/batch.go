package gate

import (
	"context"
	"sync"

	"belay/internal/event"
	"belay/internal/judge"
	"belay/internal/llm"
	"belay/internal/tool"
)

// maxEarly bounds the verdicts that are asked for ahead of their calls.
const maxEarly = 16

// A Judge examines a command. Ask may be called early and in vain; Record is
// called once, for the ruling that decided a command.
type Judge interface {
	Ask(context.Context, judge.Request) judge.Ruling
	Record(judge.Ruling)
}

// A Digest says where a command would run. Its error stops the command.
type Digest func(ctx context.Context, readOnly bool) (dir string, facts judge.Facts, err error)

// A Batch takes the calls of one reply through the gate. It hides the judge's
// latency by asking about each command as soon as it is known, side by side.
// A verdict serves one call, and only if the judge was told what is true when
// that call's turn comes.
type Batch struct {
	gate  *Gate
	scope Scope

	mu    sync.Mutex
	early map[string]*hearing
	wg    sync.WaitGroup
}

// A hearing is one question to the judge.
type hearing struct {
	command, reason string
	readOnly        bool
	cancel          context.CancelFunc

	asked   chan struct{} // closed once request is set
	request judge.Request
	done    chan struct{} // closed once ruling is set
	ruling  judge.Ruling
}

// Batch starts a batch of calls with the authority of scope. Close it after use.
func (g *Gate) Batch(scope Scope) *Batch {
	return &Batch{gate: g, scope: scope, early: map[string]*hearing{}}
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
	if p, ok := b.rehearse(call); ok && denied(b.gate.Rules.Decide(call.Name, p.action.Effect)) == nil {
		b.early[call.ID] = b.hear(ctx, p.action.Command, p.action.Reason, p.readOnly)
	}
}

// Parallel reports whether call may run beside others of its kind.
func (b *Batch) Parallel(call llm.ToolCall) bool {
	if tool, err := b.scope.find(call.Name); err != nil || !tool.Parallel {
		return false
	}
	p, ok := b.rehearse(call)
	return ok && !p.action.Alone && !p.action.Mutates()
}

// Close drops the verdicts that no call used. The batch can be used again.
func (b *Batch) Close() {
	b.mu.Lock()
	for _, h := range b.early {
		h.cancel()
	}
	clear(b.early)
	b.mu.Unlock()
	b.wg.Wait()
}

// rehearse plans a call with no hooks and no events.
func (b *Batch) rehearse(call llm.ToolCall) (*passage, bool) {
	p := &passage{Batch: b, id: call.ID}
	return p, p.parse(call) == nil && p.plan() == nil
}

func (b *Batch) request(ctx context.Context, command, reason string, readOnly bool) (judge.Request, error) {
	dir, facts, err := b.gate.Digest(ctx, readOnly)
	return judge.Request{Command: command, Reason: reason, Dir: dir, Facts: facts}, err
}

func (b *Batch) hear(ctx context.Context, command, reason string, readOnly bool) *hearing {
	ctx, cancel := context.WithCancel(ctx)
	h := &hearing{
		command: command, reason: reason, readOnly: readOnly, cancel: cancel,
		asked: make(chan struct{}), done: make(chan struct{}),
	}
	b.wg.Go(func() {
		defer close(h.done)
		request, err := b.request(ctx, command, reason, readOnly)
		if err != nil {
			// The empty request matches no call, which will meet the error itself.
			close(h.asked)
			return
		}
		h.request = request
		close(h.asked)
		h.ruling = b.gate.Judge.Ask(ctx, request)
		b.scope.Turn.judged(h.ruling.Usage)
	})
	return h
}

// verdict returns a ruling on exactly this request.
func (b *Batch) verdict(ctx context.Context, id string, request judge.Request) judge.Ruling {
	b.mu.Lock()
	h := b.early[id]
	delete(b.early, id)
	b.mu.Unlock()
	if h != nil {
		defer h.cancel()
		<-h.asked
		if h.request == request {
			<-h.done
			return h.ruling
		}
		h.cancel()
		if h.request.Facts != request.Facts {
			b.hearAgain(ctx)
		}
	}
	ruling := b.gate.Judge.Ask(ctx, request)
	b.scope.Turn.judged(ruling.Usage)
	return ruling
}

// hearAgain asks anew about every waiting command, after the facts changed.
func (b *Batch) hearAgain(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, h := range b.early {
		h.cancel()
		b.early[id] = b.hear(ctx, h.command, h.reason, h.readOnly)
	}
}

// judge stops the command unless the judge lets it run.
func (p *passage) judge(ctx context.Context) error {
	var ruling judge.Ruling
	if request, err := p.request(ctx, p.action.Command, p.action.Reason, p.readOnly); err != nil {
		ruling = judge.Ruling{Outcome: judge.FailClosed, Class: judge.MissingContext, Message: err.Error()}
	} else {
		ruling = p.verdict(ctx, p.id, request)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	p.gate.Judge.Record(ruling)
	if !ruling.Runs() {
		return &tool.Refusal{Stage: event.StageJudge, Message: ruling.Text()}
	}
	switch {
	case ruling.Outcome == judge.Bypass:
		p.warn(ruling.Message)
	case ruling.Overridden:
		p.warn("the judge blocked this command, and the allowlist overrode it")
		p.before = ruling.Text()
	case ruling.Outcome == judge.Warn:
		p.before = ruling.Text()
		p.warn(p.before)
	}
	return nil
}

func (p *passage) warn(text string) {
	p.gate.Emit(event.Event{Type: event.Warning, Parent: p.scope.Parent, CallID: p.id, Source: "judge", Text: text})
}
