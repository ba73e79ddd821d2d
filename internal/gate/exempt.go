package gate

import (
	"context"

	"belay/internal/gate/rules"
	"belay/internal/tool"
)

// plainRead reports whether the command can be tried as a read. d is what the rules say of it.
func (c *invocation) plainRead(d rules.Decision) bool {
	return c.action.Read != nil && c.class == tool.Free && d.Class == tool.Free && len(d.Lend) == 0 && c.gate.Rules.PlainRead(c.action.Command)
}

// exempt reports whether the command is first tried as a read, with no verdict.
func (c *invocation) exempt(d rules.Decision) bool { return c.plainRead(d) && c.gate.Judge.Exempts() }

// heldToRules reports whether a command that has had its verdict is tried as a read all the same, so that the
// rules for Read hold for each file that it opens.
func (c *invocation) heldToRules(d rules.Decision) bool {
	return c.action.Read != nil && !c.gate.Judge.Exempts() && c.gate.Rules.LimitsReading() && c.plainRead(d)
}

// tryRead runs the command where it can only read, and ends the call. If it wanted more, ok is false and nothing has happened.
func (c *invocation) tryRead(ctx context.Context) (_ tool.Result, ok bool) {
	res, ok, err := c.action.Read(ctx, c.gate.Rules.RefusesRead, c.gate.Rules.Hides)
	if !ok {
		return tool.Result{}, false
	}
	if c.gate.Judge.Exempts() {
		c.gate.Judge.RecordExempt()
		c.scope.Turn.ruled(Verdict{Runs: true})
	}
	c.spendGrants()
	return c.finish(ctx, res, err, true), true
}
