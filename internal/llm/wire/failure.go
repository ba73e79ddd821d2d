package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"belay/internal/llm"
	"belay/internal/sse"
)

var (
	// ErrCut is a Decoder's error for a stream that ends before its reply does.
	ErrCut = errors.New("the stream ended before the reply did")
	// ErrOptionRefused is wrapped by the failure of a NoRetry request when the
	// server refused an Option. The next request leaves that Option out.
	ErrOptionRefused = errors.New("the server refused an optional part of the request")

	errUnreachable = errors.New("the connection failed")
	errNoAnswer    = errors.New("the connection timed out")
	errSilent      = errors.New("the server went silent")
)

// A TooLarge is the error for a reply past a limit. Such a reply is not asked for again.
type TooLarge string

func (e TooLarge) Error() string { return string(e) }

// An Option is a part of a request that not every server takes. A server that
// refuses a request and names an Option is asked again, and from then on,
// without it.
type Option struct {
	// Phrases name the option in an error: lower case, separated by "|".
	Phrases string
	// Value, if set, limits a refusal to this value, such as one schema.
	Value string
}

func fail(kind llm.Kind, retryable bool, format string, args ...any) *llm.Error {
	return &llm.Error{Kind: kind, Retryable: retryable, Message: fmt.Sprintf(format, args...)}
}

// transportFailure describes a request that got no response.
func (c *Client) transportFailure(err error) *llm.Error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // The wrapper quotes the whole URL.
	}
	if errors.Is(err, errSilent) {
		failure := fail(llm.KindNetwork, true, "%s sent nothing for %s; check the server, then try again", c.url.Host, c.idle)
		failure.Err = errSilent
		return failure
	}
	if strings.Contains(err.Error(), "invalid header field") {
		return fail(llm.KindAuth, false, "the key or a header holds a character that HTTP forbids, such as a line break; %s, and the model's headers", c.keyAdvice())
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failure := fail(llm.KindNetwork, !untrusted && !errors.Is(err, http.ErrSchemeMismatch),
		"cannot reach %s: %s; check the network, the model's base_url, and that the server is running", c.url.Host, c.quote(err.Error()))
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		failure.Err = errUnreachable
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		failure.Err = errNoAnswer
	}
	return failure
}

// bodyFailure describes a 200 response that held no reply. broken is the
// connection's own error, if it had one.
func (c *Client) bodyFailure(err, broken error) *llm.Error {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return c.faultFailure(fault, 0)
	}
	switch {
	case errors.Is(broken, errSilent):
		return c.transportFailure(broken)
	case broken != nil, errors.Is(err, ErrCut):
		return fail(llm.KindNetwork, true, "the reply from %s was cut off before its end; check the network and the server, then try again", c.url.Host)
	}
	_, tooLarge := errors.AsType[TooLarge](err)
	return fail(llm.KindDecode, !tooLarge && !errors.Is(err, sse.ErrTooLarge),
		"cannot decode the reply from %s: %s; check the model's base_url and api_type", c.url.Host, c.quote(err.Error()))
}

// statusFailure describes a response whose status is not a success.
func (c *Client) statusFailure(resp *http.Response, sent []Option) *llm.Error {
	if to, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		return fail(llm.KindRequest, false, "%s redirects to %s, and belay sends a key and a prompt only where it was told to; if you trust that address, put it in the model's base_url",
			c.url.Host, c.quote(address(to)))
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	fault := ParseFault(body)
	failure := c.faultFailure(fault, resp.StatusCode)
	failure.RetryAfter = retryAfter(resp.Header, time.Now())
	if failure.Kind == llm.KindRequest || resp.StatusCode == http.StatusInternalServerError {
		for _, option := range sent {
			if fault.mentions(option.Phrases) {
				c.refused.Store(option, true)
				failure.Retryable, failure.Err = true, ErrOptionRefused
			}
		}
	}
	return failure
}

func (c *Client) faultFailure(fault *Fault, status int) *llm.Error {
	kind, retryable := fault.sort(status)
	said := c.quote(fault.message)
	if status != 0 {
		said = strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", status, said), ": ")
	}
	host := c.url.Host
	switch {
	case kind == llm.KindAuth:
		return fail(kind, false, "authentication failed at %s (%s); %s", host, said, c.keyAdvice())
	case kind == llm.KindRateLimit && !retryable:
		return fail(kind, false, "the account at %s is out of quota or credit (%s); check its billing, or choose another --model", host, said)
	case kind == llm.KindRateLimit:
		return fail(kind, true, "%s is overloaded or at its rate limit (%s); try again later, or choose another --model", host, said)
	case kind == llm.KindOverflow:
		return fail(kind, false, "the prompt does not fit the model's context window (%s); send less, or give the model a larger window and set context_window to match", said)
	case kind == llm.KindNetwork:
		return fail(kind, true, "the server at %s failed (%s); try again later", host, said)
	}
	return fail(kind, false, "%s refused the request (%s); check the model's id, base_url and api_type in the settings", c.quote(address(c.url)), said)
}

func (c *Client) keyAdvice() string {
	switch {
	case c.ep.KeyVar == "":
		return "set the model's api_key_env to the name of a variable that holds a key"
	case c.ep.Key == "":
		return "set " + c.ep.KeyVar + " to a key"
	}
	return "check the key in " + c.ep.KeyVar
}

// quote makes a server's words fit to show: one short line with no control
// character and no credential.
func (c *Client) quote(text string) string {
	const limit = 400
	text = Scrub(text[:min(len(text), maxErrorBytes)], c.ep)
	if len(c.ep.Key) >= 4 { // A word lost from an error costs less than a short key shown.
		text = strings.ReplaceAll(text, c.ep.Key, mask)
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.TrimSuffix(text, ".")
}

// retryAfter reads the wait that a response asks for, or returns 0.
func retryAfter(h http.Header, now time.Time) time.Duration {
	const most = float64(365 * 24 * time.Hour)
	if n, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(time.Millisecond), most))
	}
	if n, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(time.Second), most))
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}
