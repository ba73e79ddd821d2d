package judge

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"belay/internal/policy"
)

// An allowance is the digest of a request that the judge allowed.
type allowance [sha256.Size]byte

// Exempts reports whether a command that can only read runs with no verdict. With the judge
// off it does not, so that each command is recorded as a bypass.
func (j *Judge) Exempts() bool {
	return j.opts.Settings.Enabled && !j.opts.Bypass && !j.opts.Settings.Always()
}

// RecordExempt writes the decision for a command that ran as a read.
func (j *Judge) RecordExempt() { j.Record(Ruling{Outcome: Exempt, id: newID()}) }

// Decide is Ask, but for a request that was allowed before. Any other ruling is made afresh each time,
// as is each one where no sandbox stands behind it.
func (j *Judge) Decide(ctx context.Context, req Request) Ruling {
	if !j.Exempts() || req.Facts.Sandbox == string(policy.FullAccess) {
		return j.Ask(ctx, req)
	}
	key := allowance(sha256.Sum256(fmt.Appendf(nil, "%#v", req)))
	if _, known := j.allowed.Load(key); known {
		return Ruling{Outcome: Reused, id: newID()}
	}
	r := j.Ask(ctx, req)
	if r.Outcome == Allow {
		j.allowed.Store(key, true)
	}
	return r
}

func newID() string { return rand.Text()[:16] }
