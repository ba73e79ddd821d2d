package gate

import (
	"context"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/tool"
)

// A Judge examines shell commands.
type Judge interface {
	// Facts returns what the judge would be told now about the place where a command
	// runs. The gate only compares two such values, with ==.
	Facts(ctx context.Context, readOnly bool) any
	// Ask may be called early, for a command that never runs.
	Ask(context.Context, JudgeRequest) Verdict
	// Exempts reports whether a command that can only read needs no verdict.
	Exempts() bool
	// RecordExempt is called for each command that ran that way.
	RecordExempt()
}

// A JudgeRequest is a command, the model's reason for it, and the judge's Facts.
type JudgeRequest struct {
	Command, Reason string
	Facts           any
}

// A Verdict is the judge's answer.
type Verdict struct {
	Runs bool
	// Text is for the model: the refusal, or guidance to put in front of the output.
	// Warning is for the user.
	Text, Warning string
	// Outage says why the judge could not be reached, if it could not.
	Outage string
	Usage  llm.Usage
	// Record is called once if this verdict decides a command.
	Record func()
}

// judge stops the command unless the judge lets it run. With a person there, a block becomes a question.
func (c *invocation) judge(ctx context.Context) error {
	v := c.verdict(ctx, c.id, JudgeRequest{c.action.Command, c.action.Reason, c.gate.Judge.Facts(ctx, c.readOnly)})
	if err := ctx.Err(); err != nil {
		return err
	}
	v.Record()
	c.scope.Turn.ruled(v)
	if !v.Runs && (c.gate.Person == nil || v.Outage != "") {
		return &tool.Refusal{Stage: event.StageJudge, Message: v.Text}
	} else if !v.Runs {
		if c.class == tool.Free {
			c.why = ""
		}
		c.class, c.blocked, c.why = tool.Elevated, v.Text, join(v.Warning, c.why)
		return nil
	}
	c.preface = v.Text
	if v.Warning != "" {
		c.gate.Emit(event.Event{Type: event.Warning, Parent: c.scope.Parent, CallID: c.id, Source: "judge", Text: v.Warning})
	}
	return nil
}
