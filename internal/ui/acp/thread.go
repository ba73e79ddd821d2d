package acp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/session"
	"belay/internal/tool"
)

// A thread is one open session.
type thread struct {
	id      sdk.SessionId
	conn    *sdk.AgentSideConnection
	session *session.Session
	feed    *feed
	life    context.Context
	end     context.CancelFunc

	working sync.Mutex // held for a prompt, and to close

	offering sync.Mutex
	offered  []string // the commands that the client knows
}

func openThread(ctx context.Context, conn *sdk.AgentSideConnection, o session.Options) (_ *thread, err error) {
	t := &thread{conn: conn}
	t.life, t.end = context.WithCancel(ctx)
	t.feed = &feed{thread: t, dir: o.Config.Dir, calls: map[string]*call{}, asides: slices.Clone(o.Config.Warnings)}
	o.Sink = t.feed.show
	o.Person = &person{thread: t, present: o.Config.ACP.PersonAnswers}
	// The protocol has no stable way to put a question, so the model asks in its reply.
	o.Withhold = func(def tool.Tool) bool { return def.Name == "Ask" }
	if t.session, err = session.Open(t.life, o); err != nil {
		t.end()
		return nil, err
	}
	t.id = sdk.SessionId(t.session.Info().ID)
	return t, nil
}

// close interrupts a running prompt, and ends the session.
func (t *thread) close() error {
	t.end()
	t.working.Lock()
	defer t.working.Unlock()
	return t.session.Close()
}

func (t *thread) send(update sdk.SessionUpdate) {
	// A client that has gone ends the connection, and with it the thread.
	_ = t.conn.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: t.id, Update: update})
}

func (t *thread) modes() *sdk.SessionModeState {
	state := &sdk.SessionModeState{CurrentModeId: "build", AvailableModes: []sdk.SessionMode{
		{Id: "build", Name: "Build", Description: new("Change files and run commands, in the sandbox")},
		{Id: "plan", Name: "Plan", Description: new("Look, and change nothing")},
	}}
	if t.session.Info().Plan {
		state.CurrentModeId = "plan"
	}
	return state
}

func (t *thread) setMode(mode sdk.SessionModeId) error {
	if mode != "build" && mode != "plan" {
		return failure(codeInvalidParams, "the modes are build and plan, not %.40q", mode)
	}
	if t.session.SetPlan(mode == "plan"); t.modes().CurrentModeId != mode {
		return failure(codeInternal, "another session is changing this checkout; switch when this prompt has ended")
	}
	return nil
}

// prompt runs a slash command or a turn, once no other session works in the checkout.
func (t *thread) prompt(ctx context.Context, parts []llm.Part) (sdk.PromptResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	t.working.Lock()
	defer t.working.Unlock()
	cancelled := sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}
	if ctx.Err() != nil || t.life.Err() != nil {
		return cancelled, nil
	}
	t.feed.setWorking(true)
	defer t.feed.setWorking(false)
	defer t.offerCommands(false)

	release, err := t.session.Hold(ctx)
	if err == nil {
		defer release()
		if parts = t.command(ctx, parts); parts != nil {
			return t.conclude(t.session.Turn(ctx, parts...))
		}
	}
	if ctx.Err() != nil {
		return cancelled, nil
	} else if err != nil {
		return sdk.PromptResponse{}, failure(codeInternal, "%v", err)
	}
	return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, nil
}

func (t *thread) conclude(r event.Report) (sdk.PromptResponse, error) {
	if r.Changes != nil && len(r.Changes.Caveats) > 0 {
		t.feed.aside(strings.Join(r.Changes.Caveats, " "))
	}
	used := t.session.Info().Usage
	response := sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn, Usage: &sdk.Usage{
		InputTokens: int64(used.InputTokens), OutputTokens: int64(used.OutputTokens),
		TotalTokens: int64(used.InputTokens + used.OutputTokens), CachedReadTokens: new(int64(used.CachedTokens)),
	}}
	switch r.Outcome {
	case event.Success:
	case event.Interrupted:
		response.StopReason = sdk.StopReasonCancelled
	case event.LimitExceeded:
		t.feed.aside(fmt.Sprintf("Stopped: %s", *r.Error))
		response.StopReason = sdk.StopReasonMaxTurnRequests
	case event.Failure:
		return response, failure(codeInternal, "%s", *r.Error)
	}
	return response, nil
}
