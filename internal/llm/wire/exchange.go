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
	"strings"
	"time"

	"belay/internal/llm"
	"belay/internal/sse"
)

const (
	maxReplyBytes = 128 << 20
	maxErrorBytes = 64 << 10
	// drainTime is how long a server gets to end its response after the last
	// event. One that does keeps its connection for the next request.
	drainTime = 50 * time.Millisecond
)

// attempt makes exactly one request.
func (c *Client) attempt(ctx context.Context, req *llm.Request, obs llm.Observer) (*llm.Reply, *llm.Error) {
	var sent []Option
	body := c.dialect.Encode(req, func(o Option) bool {
		_, refused := c.refused.Load(o)
		if !refused {
			sent = append(sent, o)
		}
		return !refused
	})
	trace, _ := ctx.Value(traceKey{}).(Trace)
	if trace.Request != nil {
		trace.Request(address(c.url), body)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.idle, func() { cancel(errSilent) })
	defer watchdog.Stop()

	resp, err := c.post(ctx, body)
	if err != nil {
		return nil, c.transportFailure(cmp.Or(context.Cause(ctx), err))
	}
	defer resp.Body.Close()
	if trace.Response != nil {
		trace.Response(resp.StatusCode)
	}
	id := cmp.Or(resp.Header.Get("X-Request-Id"), resp.Header.Get("Request-Id"))

	var failure *llm.Error
	if resp.StatusCode/100 == 2 {
		draft := newDraft(req, obs)
		in := &watchedBody{body: resp.Body, alive: func() { watchdog.Reset(c.idle) }}
		err = decode(bufio.NewReader(in), resp.Header.Get("Content-Type"), c.dialect.NewDecoder(draft))
		if err == nil {
			watchdog.Reset(drainTime)
			_, _ = io.CopyN(io.Discard, resp.Body, maxErrorBytes)
			reply := draft.reply(c.ep)
			reply.RequestID, reply.Warning = id, cutWarning(req, reply.Usage)
			return reply, nil
		}
		failure = c.bodyFailure(err, cmp.Or(context.Cause(ctx), in.err))
	} else {
		watchdog.Reset(dialTimeout)
		failure = c.statusFailure(resp, sent)
	}
	failure.Status, failure.RequestID = resp.StatusCode, id
	return nil, failure
}

func (c *Client) post(ctx context.Context, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream, application/json")
	req.Header.Set("User-Agent", "belay")
	c.dialect.Header(req.Header)
	for name, value := range c.ep.Headers {
		req.Header.Set(name, value)
	}
	return c.http.Do(req)
}

// A watchedBody bounds a response, reports signs of life, and remembers a
// failure of the connection, to tell it from a failure to decode.
type watchedBody struct {
	body  io.Reader
	alive func()
	total int
	err   error
}

func (w *watchedBody) Read(p []byte) (int, error) {
	if w.total > maxReplyBytes {
		return 0, TooLarge("it is larger than 128 MiB")
	}
	n, err := w.body.Read(p)
	w.total += n
	w.alive()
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
