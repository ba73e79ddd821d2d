package gate

import (
	"context"

	"belay/internal/gate/rules"
	"belay/internal/tool"
)

// exempt reports whether the command is first tried as a read, with no verdict. d is what the rules say of it.
func (c *invocation) exempt(d rules.Decision) bool {
	return c.action.Read != nil && d.Class == tool.Free && len(d.Lend) == 0 && c.gate.Judge.Exempts() && c.gate.Rules.PlainRead(c.action.Command)
}

// tryExempt runs the command where it can do no more than Read. If it wanted more, ok is false and nothing has happened.
func (c *invocation) tryExempt(ctx context.Context) (res tool.Result, ok bool, err error) {
	res, ok, err = c.action.Read(ctx, c.gate.Rules.RefusesRead, c.gate.Rules.Hides)
	if ok {
		c.gate.Judge.RecordExempt()
		c.scope.Turn.ruled(Verdict{Runs: true})
	}
	return res, ok, err
}

// actAsRead is act for a command that may run. If it only reads, it goes without the files of the workspace that a
// rule keeps from Read, as it would have with no verdict.
func (c *invocation) actAsRead(ctx context.Context) (tool.Result, error) {
	if c.action.Read != nil && len(c.lend) == 0 && c.gate.Rules.LimitsReading() && c.gate.Rules.PlainRead(c.action.Command) {
		hides := c.gate.Rules.Hides
		if c.class != tool.Free {
			hides = c.gate.Rules.HidesAfterYes
		}
		if res, ok, err := c.action.Read(ctx, func(string) bool { return false }, hides); ok {
			return res, err
		}
	}
	return c.act(ctx)
}
