package agent

import (
	"sync/atomic"

	"belay/internal/llm"
)

const (
	// bytesPerToken is the guess for text that the provider has not yet counted.
	bytesPerToken = 4
	// crowdedPercent of the window leaves room for a reply and its results.
	crowdedPercent = 80
)

// A Context estimates how much of the model's window a conversation fills, from
// the provider's last count and the bytes added since.
type Context struct {
	// Window is the model's context window in tokens; zero if it is not known.
	Window int

	excess    int  // the provider's last count, less the guess for the same request
	compacted int  // the estimate just after the last compaction
	warned    bool // the user has been told that the server cuts the prompt
	used      atomic.Int64
}

// Used returns the latest estimate in tokens. It is safe from any goroutine.
func (c *Context) Used() int { return int(c.used.Load()) }

// Recount starts the estimate again, for a conversation that was resumed, rewound
// or handed to another model. The next request makes it exact.
func (c *Context) Recount(messages []*llm.Message) {
	c.excess, c.compacted = 0, 0
	c.used.Store(int64(size(messages) / bytesPerToken))
}

func (c *Context) measure(req *llm.Request, usage llm.Usage) {
	// A server that cuts the prompt reports too little, so never go below the guess.
	c.excess = max(0, usage.InputTokens-guess(req))
	c.used.Store(int64(guess(req) + c.excess + usage.OutputTokens))
}

// crowded reports whether it is time to compact. A conversation that compaction
// could not make fit must first grow again, so that it is not compacted at every step.
func (c *Context) crowded(req *llm.Request) bool {
	used := guess(req) + c.excess
	c.used.Store(int64(used))
	return heavy(req.Messages) || c.Window > 0 && len(req.Messages) > 2 &&
		used > c.Window*crowdedPercent/100 && used > c.compacted+c.Window/10
}

func (c *Context) reset(req *llm.Request) {
	c.excess, c.compacted = 0, guess(req)
	c.used.Store(int64(c.compacted))
}

// heavy reports whether messages have nearly as much media as providers take in
// one request, and some of it is old enough to drop.
func heavy(messages []*llm.Message) bool {
	const mostCount, mostBytes = 80, 16 << 20
	old, _ := split(messages)
	count, bytes, droppable := 0, 0, false
	for i, m := range messages {
		for _, p := range m.AllMedia() {
			count, bytes, droppable = count+1, bytes+len(p.Data), droppable || i < len(old)
		}
	}
	return droppable && (count > mostCount || bytes > mostBytes)
}

// Tokens estimates the size of a request.
func Tokens(req *llm.Request) int { return guess(req) }

func guess(req *llm.Request) int {
	n := len(req.System) + size(req.Messages)
	for _, t := range req.Tools {
		n += len(t.Name) + len(t.Description) + len(t.Schema)
	}
	return n / bytesPerToken
}

func size(messages []*llm.Message) (bytes int) {
	for _, m := range messages {
		bytes += len(m.Text)
		for _, c := range m.Calls {
			bytes += len(c.Name) + len(c.Args)
		}
		for _, r := range m.Results {
			bytes += len(r.Text)
		}
		for _, p := range m.AllMedia() {
			bytes += p.Tokens * bytesPerToken
		}
	}
	return bytes
}
