package session

import (
	"context"
	"fmt"
	"sync"
	"time"

	"belay/internal/gate"
	"belay/internal/llm"
	"belay/internal/session/transcript"
)

// A metered model charges each of its replies to the session and to the turn
// that is running. The agent, its subagents, compaction and the judge all use one.
type metered struct {
	llm.Model
	price   *llm.Price
	session *Session
}

func (m metered) Stream(ctx context.Context, req *llm.Request, obs llm.Observer) (*llm.Reply, error) {
	t := m.session.turns.current()
	reply, err := m.Model.Stream(ctx, req, obs)
	if err != nil {
		return nil, err
	}
	record := transcript.Record{Type: transcript.TypeCost}
	dollars, known := m.price.Cost(reply.Usage)
	if known {
		record.CostUSD = &dollars
	}
	if t != nil {
		t.cost.add(dollars, known)
	}
	if known || t == nil { // a turn's last record says that its cost is unknown
		_ = m.session.log.Append(record) // a log that cannot be written ends the turn at its next message
	}
	return reply, nil
}

// A bill is what one turn has cost.
type bill struct {
	mu       sync.Mutex
	dollars  float64
	unpriced bool
}

func (b *bill) add(dollars float64, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dollars += dollars
	b.unpriced = b.unpriced || !known
}

// total is nil if any part of the cost is not known.
func (b *bill) total() *float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unpriced {
		return nil
	}
	return new(b.dollars)
}

// check says whether a limit, of which 0 is none, allows another request.
func (b *bill) check(limit float64) error {
	switch spent := b.total(); {
	case limit == 0:
	case spent == nil:
		return fmt.Errorf("%w: the server does not count tokens, so the limit on cost cannot be kept; drop --max-cost or max_cost_usd", gate.ErrLimit)
	case *spent >= limit:
		return fmt.Errorf("%w: %s spent of %s; raise --max-cost, or max_cost_usd under [limits]", gate.ErrLimit, llm.Dollars(*spent), llm.Dollars(limit))
	}
	return nil
}

// needPrice refuses a model whose cost could not be counted against the limit.
func (s *Session) needPrice(ep llm.Endpoint) error {
	if s.cfg.Limits.MaxCostUSD == 0 || ep.Price != nil {
		return nil
	}
	return fmt.Errorf("the limit on cost (%s) needs the price of %s, which belay does not know. In its [[models]] entry, which `belay init` "+
		"writes, give the dollars for a million tokens, as in: price = {input = 3, output = 15}", s.cfg.Source("limits.max_cost_usd"), ep.Model)
}

// withTimeLimit ends ctx after limits.max_secs, with a cause that is a gate.ErrLimit.
func (s *Session) withTimeLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := time.Duration(s.cfg.Limits.MaxSecs) * time.Second
	if limit == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: %v have passed; raise --max-time, or max_secs under [limits]", gate.ErrLimit, limit))
}
