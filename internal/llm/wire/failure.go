package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"unicode"

	"belay/internal/llm"
	"belay/internal/llm/sse"
	"belay/internal/secret"
	"belay/internal/text"
)

var (
	// ErrCut is a Decoder's error for a stream that ends before its reply does.
	ErrCut = errors.New("the stream ended before the reply did")
	// ErrOptionRefused is wrapped by the failure of a NoRetry request when the
	// server refused an Option. The next request leaves that Option out.
	ErrOptionRefused = errors.New("the server refused an optional part of the request")

	errSilent = errors.New("the server went silent")
)

// A TooLarge is the error for a reply past a limit. Such a reply is not asked for again.
type TooLarge string

func (e TooLarge) Error() string { return string(e) }

func fail(kind llm.Kind, retryable bool, format string, args ...any) *llm.Error {
	return &llm.Error{Kind: kind, Retryable: retryable, Message: fmt.Sprintf(format, args...)}
}

// transportFailure describes a request that got no response.
func (x *exchange) transportFailure(err error) *llm.Error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // The wrapper quotes the whole URL.
	}
	if errors.Is(err, errSilent) {
		return fail(llm.KindNetwork, true, "%s sent nothing of a reply for %s; check the server, then try again", x.url.Host, x.idle)
	}
	if strings.Contains(err.Error(), "invalid header field") {
		return fail(llm.KindAuth, false, "the key or a header holds a character that HTTP forbids, such as a line break; %s, and the model's headers", x.keyAdvice())
	}
	// A server that has answered before, or that took the connection and dropped
	// it, will be back. Anything else means a wrong address.
	dropped := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return fail(llm.KindNetwork, !untrusted && (dropped || x.reached.Load()),
		"cannot reach %s: %s; check the network, the model's base_url, and that the server is running", x.url.Host, x.quote(err.Error()))
}

// bodyFailure describes a 200 response that held no reply. broken is the
// connection's own error, if it had one.
func (x *exchange) bodyFailure(err, broken error) *llm.Error {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return x.faultFailure(fault, 0)
	}
	switch {
	case errors.Is(broken, errSilent):
		return x.transportFailure(broken)
	case broken != nil, errors.Is(err, ErrCut):
		return fail(llm.KindNetwork, true, "the reply from %s was cut off before its end; check the network and the server, then try again", x.url.Host)
	}
	_, tooLarge := errors.AsType[TooLarge](err)
	return fail(llm.KindDecode, !tooLarge && !errors.Is(err, sse.ErrTooLarge),
		"cannot decode the reply from %s: %s; check the model's base_url and api_type", x.url.Host, x.quote(err.Error()))
}

// statusFailure describes a response whose status is not a success.
func (x *exchange) statusFailure(resp *http.Response) *llm.Error {
	if to, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		return fail(llm.KindRequest, false, "%s redirects to %s, and belay sends a key and a prompt only where it was told to; if you trust that address, put it in the model's base_url",
			x.url.Host, x.quote(address(to)))
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	fault := ParseFault(body)
	failure := x.faultFailure(fault, resp.StatusCode)
	if failure.Kind == llm.KindRateLimit && resp.StatusCode == http.StatusTooManyRequests && resp.Header.Get("X-Should-Retry") == "false" {
		failure.Message = x.word(spent, fault, resp.StatusCode)
	}
	return failure
}

// faultFailure describes a fault. status is 0 for one inside a 200 response.
func (x *exchange) faultFailure(fault *Fault, status int) *llm.Error {
	cause := fault.cause(status)
	failure := &llm.Error{Kind: cause.kind, Retryable: cause.retry, RetryAfter: fault.wait, Message: x.word(cause, fault, status)}
	refused := cause.kind == llm.KindRequest && cause != blocked || cause == down && status == http.StatusInternalServerError
	mayBeMedia := cause.kind == llm.KindRequest && cause != blocked || fault.mentions(mediaPhrases) && (refused || cause.kind == llm.KindNoModel)
	if refused && x.giveWay(fault) || mayBeMedia && !x.streamed && x.suspectMedia() {
		failure.Retryable, failure.Err = true, ErrOptionRefused
	} else if cause == badRequest && x.replayed && !x.streamed {
		// Servers refuse old reasoning in more words than staleReasoning can know.
		failure.Retryable, failure.Err, x.restart = true, ErrOptionRefused, true
	}
	return failure
}

// giveWay leaves what the fault names out of the next request, and reports
// whether there was any such thing.
func (x *exchange) giveWay(fault *Fault) (changed bool) {
	if x.streamed { // The observer has seen part of a reply, so the request was taken.
		return false
	}
	if fault.mentions(staleReasoning) {
		changed, x.restart = !x.restart, true
		return changed
	}
	for _, option := range x.sent {
		if !fault.mentions(option.Phrases) {
			continue
		}
		changed = true
		if _, known := x.refused.Swap(option.key(), true); !known && option.Loss != "" && x.obs.Warn != nil {
			x.obs.Warn(option.Loss)
		}
	}
	return changed
}

func (x *exchange) word(cause cause, fault *Fault, status int) string {
	said := x.quote(fault.message)
	if status != 0 {
		said = strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", status, said), ": ")
	}
	return strings.NewReplacer("{host}", x.url.Host, "{address}", x.quote(address(x.url)), "{model}", x.quote(x.ep.Model),
		"{said}", said, "{key}", x.keyAdvice()).Replace(cause.says)
}

func (x *exchange) keyAdvice() string {
	switch {
	case x.ep.FetchKey != nil:
		return "check the key that api_key_command prints"
	case x.ep.KeyVar == "":
		return "set the model's api_key_env to the name of a variable that holds a key"
	case x.ep.Key == "":
		return "set " + x.ep.KeyVar + " to a key"
	}
	return "check the key in " + x.ep.KeyVar
}

// quote makes a server's words fit to show: one short line with no control
// character and no credential.
func (x *exchange) quote(s string) string {
	const limit = 400
	s = Scrub(s[:min(len(s), maxErrorBytes)], x.ep)
	if len(x.ep.Key) >= 4 { // A word lost from an error costs less than a short key shown.
		s = strings.ReplaceAll(s, x.ep.Key, secret.Mark)
	}
	s = strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	return strings.TrimSuffix(text.Shorten(s, limit), ".")
}
