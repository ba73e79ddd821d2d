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

// tryRead runs the command where it can only read. If it wanted more, ok is false and nothing has happened.
func (c *invocation) tryRead(ctx context.Context) (res tool.Result, ok bool, err error) {
	res, ok, err = c.action.Read(ctx, c.gate.Rules.RefusesRead)
	if ok {
		c.gate.Judge.RecordExempt()
		c.scope.Turn.ruled(Verdict{Runs: true})
	}
	return res, ok, err
}
