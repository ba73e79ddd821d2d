package wire

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"belay/internal/llm"
)

const (
	// maxDoublings makes the longest backoff 64 times the first.
	maxDoublings = 6
	// maxUndecoded bounds the replies to one request that cannot be decoded. More
	// than a few mean a wrong address or API, which waiting does not mend.
	maxUndecoded = 3
)

// Stream implements llm.Model. If ctx ends first, it returns ctx.Err().
func (c *Client) Stream(ctx context.Context, req *llm.Request, obs llm.Observer) (*llm.Reply, error) {
	x := &exchange{Client: c, ep: c.ep, obs: obs}
	var deadline time.Time
	for attempt, undecoded := 1, 0; ; attempt++ {
		reply, failure := x.ask(ctx, req)
		switch {
		case failure == nil:
			return reply, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case req.NoRetry || !failure.Retryable:
			return nil, failure
		case failure.Kind == llm.KindDecode:
			undecoded++
		}
		if attempt == 1 {
			deadline = time.Now().Add(c.ep.RetryFor)
		}
		left := time.Until(deadline)
		switch {
		case undecoded == maxUndecoded:
			return nil, failure
		case failure.RetryAfter > max(left, time.Second):
			failure.Message += fmt.Sprintf(" (it asks for a wait of %s, which is beyond limits.retry_secs)", failure.RetryAfter.Round(time.Second))
			return nil, failure
		case left <= 0:
			failure.Message += fmt.Sprintf(" (gave up after attempt %d; limits.retry_secs says how long to try)", attempt)
			return nil, failure
		}
		wait := max(failure.RetryAfter, min(left, c.pause(attempt, failure.RetryAfter > 0)))
		if obs.Retry != nil {
			obs.Retry(attempt, wait, failure)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// pause is the least wait after an attempt. A server that names a wait is taken
// at its word, until it has been wrong several times.
func (c *Client) pause(attempt int, named bool) time.Duration {
	if named && attempt <= maxDoublings {
		return 0
	}
	wait := c.backoff << min(attempt-1, maxDoublings)
	return wait - rand.N(wait/4)
}

// ask makes a request, and makes it again at once if the server refuses something
// that belay can change: an Option, stale reasoning, or a key that has expired.
func (x *exchange) ask(ctx context.Context, req *llm.Request) (*llm.Reply, *llm.Error) {
	if failure := x.fetchKey(ctx, ""); failure != nil {
		return nil, failure
	}
	for refreshed := false; ; {
		reply, failure := x.attempt(ctx, req)
		switch {
		case failure == nil || ctx.Err() != nil:
			return reply, failure
		case errors.Is(failure, ErrOptionRefused) && !req.NoRetry:
			// Each Option, and the reasoning, is refused at most once.
		case failure.Kind == llm.KindAuth && x.ep.FetchKey != nil && !refreshed:
			refreshed = true
			if failure := x.fetchKey(ctx, x.ep.Key); failure != nil {
				return nil, failure
			}
		default:
			return nil, failure
		}
	}
}

func (x *exchange) fetchKey(ctx context.Context, refused string) *llm.Error {
	if x.ep.FetchKey == nil {
		return nil
	}
	key, err := x.ep.FetchKey(ctx, refused)
	if err != nil {
		return &llm.Error{Kind: llm.KindAuth, Message: err.Error(), Err: err}
	}
	x.ep.Key = strings.TrimSpace(key)
	return nil
}

// obey applies what a response's headers say about trying again.
func obey(h http.Header, failure *llm.Error) {
	if wait := retryAfter(h, time.Now()); wait > 0 {
		failure.RetryAfter = wait
	}
	if should, err := strconv.ParseBool(h.Get("X-Should-Retry")); err == nil && failure.Err == nil && failure.Kind != llm.KindOverflow {
		failure.Retryable = should
	}
}

// retryAfter reads the wait that a response's headers ask for, or returns 0.
func retryAfter(h http.Header, now time.Time) time.Duration {
	if wait := duration(h.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(at.Sub(now), 0)
	}
	return duration(h.Get("Retry-After"), time.Second)
}

// waitIn reads the wait that an error's body asks for, in a field such as
// "retryDelay": "12s" or in words such as "try again in 1m3.5s", or returns 0.
func waitIn(body []byte) time.Duration {
	const pattern = `(?:retry[-_ ]?(?:after|delay)|(?:retry|try again) (?:in|after))[-_]?(ms)?[a-z]*[\\": =]+((?:\d+[hm])*\d+(?:\.\d+)?) ?([a-z]*)`
	m := regexp.MustCompile(pattern).FindStringSubmatch(strings.ToLower(string(body)))
	if m == nil {
		return 0
	}
	unit := "s"
	switch word := m[1] + m[3]; {
	case word == "ms", strings.HasPrefix(word, "milli"):
		unit = "ms"
	case word == "m", strings.HasPrefix(word, "min"):
		unit = "m"
	case word == "h", strings.HasPrefix(word, "hour"):
		unit = "h"
	}
	wait, _ := time.ParseDuration(m[2] + unit) // What is out of range is no wait.
	return wait
}

func duration(number string, unit time.Duration) time.Duration {
	const most = float64(365 * 24 * time.Hour)
	if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), most))
	}
	return 0
}
