// Package sse reads server-sent events.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// MaxEvent is the size in bytes of the largest event that a Reader accepts.
const MaxEvent = 32 << 20

// ErrTooLarge reports a line or an event of more than MaxEvent bytes.
var ErrTooLarge = errors.New("an event is larger than 32 MiB")

// An Event is one message of a stream. Data is never blank, and is valid until
// the next call of Next.
type Event struct {
	Name string
	Data []byte
}

// A Reader splits a stream into events. It accepts LF, CRLF and CR line ends and
// a byte order mark, and skips comments and events that have no data.
type Reader struct {
	in         *bufio.Reader
	line, data []byte
	started    bool
	afterCR    bool
}

// NewReader returns a Reader of r.
func NewReader(r io.Reader) *Reader {
	return &Reader{in: bufio.NewReader(r)}
}

// Next returns the next event, or io.EOF after the last. An event that the
// stream ends without closing is returned too, since servers often leave out
// the last blank line; the caller must check that its data is whole.
func (r *Reader) Next() (Event, error) {
	name := ""
	r.data = r.data[:0]
	for {
		line, err := r.readLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return Event{}, err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			name = string(value)
		case "error": // Not in the standard: older llama.cpp servers report failures so.
			name = "error"
			fallthrough
		case "data":
			if len(r.data)+len(value) > MaxEvent {
				return Event{}, ErrTooLarge
			}
			r.data = append(append(r.data, value...), '\n')
		}
		if len(line) > 0 && err == nil {
			continue
		}
		if len(bytes.TrimSpace(r.data)) > 0 {
			return Event{Name: name, Data: r.data[:len(r.data)-1]}, nil
		}
		if err != nil {
			return Event{}, err
		}
		name, r.data = "", r.data[:0]
	}
}

// readLine never looks past a line's end, which would hold an event back until
// the server sent the next one.
func (r *Reader) readLine() (line []byte, err error) {
	r.line = r.line[:0]
	for {
		if _, err = r.in.Peek(1); err != nil {
			break
		}
		buf, _ := r.in.Peek(r.in.Buffered())
		skip := r.afterCR && buf[0] == '\n'
		r.afterCR = false
		if skip {
			_, _ = r.in.Discard(1)
			continue
		}
		end := bytes.IndexAny(buf, "\r\n")
		if end >= 0 {
			r.line = append(r.line, buf[:end]...)
			r.afterCR = buf[end] == '\r'
			_, _ = r.in.Discard(end + 1)
			break
		}
		r.line = append(r.line, buf...)
		_, _ = r.in.Discard(len(buf))
		if len(r.line) > MaxEvent {
			return nil, ErrTooLarge
		}
	}
	if !r.started {
		r.started = true
		return bytes.TrimPrefix(r.line, []byte("\xef\xbb\xbf")), err
	}
	return r.line, err
}
