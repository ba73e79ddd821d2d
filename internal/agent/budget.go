package agent

import (
	"fmt"
	"sync"

	"belay/internal/gate"
	"belay/internal/llm"
)

// A Budget counts and bounds what one turn spends on the model, its subagents
// included. A zero bound is no bound.
type Budget struct {
	MaxReplies, MaxTokens int
	// Affordable, if set, can refuse another request for its cost.
	Affordable func() error

	mu      sync.Mutex
	replies int
	usage   llm.Usage
}

// Spent returns the replies and the tokens so far.
func (b *Budget) Spent() (replies int, usage llm.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.replies, b.usage
}

func (b *Budget) spend(replies int, usage llm.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replies += replies
	b.usage.Add(usage)
}

func (b *Budget) check() error {
	replies, usage := b.Spent()
	if b.MaxReplies > 0 && replies >= b.MaxReplies {
		return fmt.Errorf("%w: %d replies of the model; raise max_turns under [limits]", gate.ErrLimit, replies)
	}
	if tokens := usage.InputTokens + usage.OutputTokens; b.MaxTokens > 0 && tokens >= b.MaxTokens {
		return fmt.Errorf("%w: %d tokens; raise max_tokens under [limits]", gate.ErrLimit, tokens)
	}
	if b.Affordable != nil {
		return b.Affordable()
	}
	return nil
}
