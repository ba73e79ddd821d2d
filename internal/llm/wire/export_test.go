package wire

import "time"

// Hurry shortens a client's waits.
func (c *Client) Hurry(idle time.Duration) { c.backoff, c.idle = time.Millisecond, idle }

// Len returns the number of messages whose bytes are kept.
func (c *Cache) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.bytes)
}

var RetryAfter = retryAfter
