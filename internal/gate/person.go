package gate

import (
	"context"

	"belay/internal/policy"
	"belay/internal/tool"
)

// A Person answers what the model may not decide. A headless session has none.
// The gate asks one thing at a time, and cancels ctx when the wait times out.
type Person interface {
	Approve(ctx context.Context, req Approval) (Answer, error)
	// Ask puts the model's question. The answer is an option or free text.
	Ask(ctx context.Context, question string, options []string) (string, error)
}

// An Approval asks a person whether one call may run.
type Approval struct {
	// CallID and Parent identify the call, as they do in its events.
	CallID, Parent string
	Tool           string
	// Summary is the exact command, or the call on one line. Detail is the diff,
	// the plan or the arguments.
	Summary, Detail string
	// Why says what made the gate ask, and Undo how much undo would cover.
	Why, Undo string
	Elevated  bool
	// Lend names the credentials that a yes lends to this one command.
	Lend []string
	// Pushes are the URLs that the command pushes to; "always" holds only for these.
	// Writes are those on this machine, which a yes lets this one command write.
	Pushes, Writes []string
	// Blocked is set when the judge has blocked the command, and a yes runs it anyway.
	Blocked bool
	// CanAlways is set when the answer may be stored for this exact call.
	CanAlways bool
	// Grant is set when a yes widens the sandbox. The answer may then hold for the
	// session, and "always" stores the grant and not the call.
	Grant bool
}

// An Answer is a person's decision. The zero value is a no.
type Answer struct {
	Allow, Always bool
	// Session keeps a grant until belay exits.
	Session bool
	// Note is the person's word to the model.
	Note string
}

// Span says how long the grant that a agrees to lasts.
func (a Answer) Span() policy.Span {
	switch {
	case a.Always:
		return policy.Always
	case a.Session:
		return policy.Session
	}
	return policy.Once
}

// Grants widen the sandbox by what a person has agreed to.
type Grants interface {
	// Allow takes an access that came from Policy.Resolve.
	Allow(context.Context, policy.Access, policy.Span) error
	// Spend takes back what was allowed once, if a call with this effect could use it.
	Spend(tool.Effect) error
	// Refresh takes in what "belay allow" has stored or revoked since the last call.
	Refresh(context.Context) error
}
