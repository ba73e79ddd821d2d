package wire

import "time"

// RetryFor sets how long a client keeps trying.
func (c *Client) RetryFor(d time.Duration) { c.ep.RetryFor = d }

// Hurry shortens a client's waits.
func (c *Client) Hurry(idle time.Duration) { c.backoff, c.idle = time.Millisecond, idle }

var (
	RetryAfter = retryAfter
	WaitIn     = waitIn
)
