package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"belay/internal/llm"
	"belay/internal/llm/sse"
)

const (
	maxReplyBytes = 128 << 20
	maxErrorBytes = 64 << 10
	// errorTime is how long the body of an error may take.
	errorTime = 10 * time.Second
	// drainTime is how long a server gets to end its response after the last
	// event. One that does keeps its connection for the next request.
	drainTime = 50 * time.Millisecond
)

// An exchange is the work on one request, over all its attempts.
type exchange struct {
	*Client
	ep       llm.Endpoint // with the key now in use
	obs      llm.Observer
	sent     []Option // in the latest attempt
	media    []string // the digests of the media in the latest attempt
	suspects []string // and of that which is left out since a refusal
	streamed bool     // the latest attempt got part of a reply
	replayed bool     // the latest attempt sent reasoning back
	restart  bool     // the server has refused the reasoning in the history
}

// use reports whether to send an option.
func (x *exchange) use(o Option) bool {
	if slices.ContainsFunc(x.sent, func(sent Option) bool { return sent.key() == o.key() }) {
		return true // some are asked about for each message
	}
	if _, refused := x.refused.Load(o.key()); refused || !o.Suits(x.ep, x.url.Hostname()) {
		return false
	}
	x.sent = append(x.sent, o)
	return true
}

// attempt makes exactly one request.
func (x *exchange) attempt(ctx context.Context, given *llm.Request) (*llm.Reply, *llm.Error) {
	x.sent, x.streamed = nil, false
	req := *given
	req.Messages = x.fitMedia(withoutStaleReasoning(req.Messages, x.restart))
	x.replayed = slices.ContainsFunc(req.Messages, func(m *llm.Message) bool { return m.Native != nil })
	names := fitTools(&req, x.use)
	body := x.dialect.Encode(&req, x.use)
	trace, _ := ctx.Value(traceKey{}).(Trace)
	if trace.Request != nil {
		trace.Request(address(x.url), body)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(x.idle, func() { cancel(errSilent) })
	defer watchdog.Stop()

	resp, err := x.post(ctx, body)
	if err != nil {
		return nil, x.transportFailure(cmp.Or(context.Cause(ctx), err))
	}
	defer resp.Body.Close()
	x.reached.Store(true)
	if trace.Response != nil {
		trace.Response(resp.StatusCode)
	}
	id := cmp.Or(resp.Header.Get("X-Request-Id"), resp.Header.Get("Request-Id"))

	var failure *llm.Error
	if resp.StatusCode/100 == 2 {
		// Only growth of the reply holds off the watchdog. Keep-alives do not.
		draft := &Draft{Stop: llm.StopEnd, req: &req, obs: x.obs, names: names, grew: func() { watchdog.Reset(x.idle) }}
		in := &boundedBody{body: resp.Body}
		err = decode(bufio.NewReader(in), resp.Header.Get("Content-Type"), x.dialect.NewDecoder(draft))
		if err == nil {
			x.settleMedia()
			reply := draft.reply(x.ep, x.restart)
			reply.RequestID, reply.Warning = id, cutWarning(&req, reply.Usage)
			if reply.Stop == llm.StopUnknown {
				reply.Reason = x.quote(draft.reason)
			}
			watchdog.Reset(drainTime)
			_, _ = io.CopyN(io.Discard, resp.Body, maxErrorBytes)
			return reply, nil
		}
		x.streamed = len(draft.Parts) > 0
		failure = x.bodyFailure(err, cmp.Or(context.Cause(ctx), in.err))
	} else {
		watchdog.Reset(errorTime)
		failure = x.statusFailure(resp)
	}
	obey(resp.Header, failure)
	failure.Status, failure.RequestID = resp.StatusCode, id
	return nil, failure
}

func (x *exchange) post(ctx context.Context, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, x.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream, application/json")
	req.Header.Set("User-Agent", "belay")
	x.dialect.Header(req.Header, x.ep.Key)
	for name, value := range x.ep.Headers {
		req.Header.Set(name, value)
	}
	return x.http.Do(req)
}

// A boundedBody bounds a response, and remembers a failure of the connection,
// to tell it from a failure to decode.
type boundedBody struct {
	body  io.Reader
	total int
	err   error
}

func (w *boundedBody) Read(p []byte) (int, error) {
	if w.total > maxReplyBytes {
		return 0, TooLarge("it is larger than 128 MiB")
	}
	n, err := w.body.Read(p)
	w.total += n
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

// decode goes by the body's first byte, because servers ignore "stream" and
// mislabel what they send.
func decode(in *bufio.Reader, contentType string, dec Decoder) error {
	first, _, err := in.ReadRune()
	for err == nil && strings.ContainsRune(" \t\r\n\ufeff", first) {
		first, _, err = in.ReadRune()
	}
	_ = in.UnreadRune()
	if first == '{' || first == '[' {
		data, err := io.ReadAll(in)
		if err != nil {
			return err
		}
		return dec.Body(data)
	}
	isStream := strings.Contains(contentType, "event-stream")
	for events := sse.NewReader(in); ; isStream = true {
		event, err := events.Next()
		switch {
		case errors.Is(err, io.EOF) && dec.Whole():
			return nil
		case errors.Is(err, io.EOF) && isStream:
			return ErrCut
		case errors.Is(err, io.EOF):
			return errors.New("it is neither JSON nor an event stream")
		case err != nil:
			return err
		}
		if done, err := dispatch(dec, event); done || err != nil {
			return err
		}
	}
}

func dispatch(dec Decoder, event sse.Event) (done bool, err error) {
	data := bytes.TrimSpace(event.Data)
	switch {
	case event.Name == "error":
		return false, ParseFault(data)
	case event.Name == "ping":
		return false, nil
	case bytes.IndexByte(data, '\n') < 0 || json.Valid(data):
		return dec.Event(event.Name, data)
	}
	// Some servers leave out the blank line between events.
	for line := range bytes.Lines(data) {
		if line = bytes.TrimSpace(line); len(line) > 0 && !done && err == nil {
			done, err = dec.Event("", line)
		}
	}
	return done, err
}
