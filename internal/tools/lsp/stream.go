package lsp

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
)

const (
	maxMessage = 16 << 20
	// maxQueued bounds the messages that wait for a server which does not read.
	maxQueued = 4096
)

var errDeaf = errors.New("it does not read its input")

// A stream frames the protocol's messages. Unlike the library's own, it bounds them,
// goes on after a broken one, and never waits for the server to read.
type stream struct {
	in     *bufio.Reader
	queue  chan []byte
	broken func(why string)
}

func newStream(in io.Reader, broken func(why string)) *stream {
	return &stream{in: bufio.NewReader(in), queue: make(chan []byte, maxQueued), broken: broken}
}

// deliver writes the queued messages until done is closed or a write fails.
func (s *stream) deliver(out io.Writer, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case body := <-s.queue:
			if _, err := fmt.Fprintf(out, "Content-Length: %d\r\n\r\n%s", len(body), body); err != nil {
				return
			}
		}
	}
}

func (s *stream) WriteObject(v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	select {
	case s.queue <- body:
		return nil
	default:
		return errDeaf
	}
}

func (s *stream) ReadObject(v any) error {
	for {
		size, err := s.header()
		if err != nil {
			return err
		}
		if size > maxMessage {
			s.refuse(jsonrpc2.CodeInvalidRequest, "a message is over 16 MiB")
			if _, err := io.CopyN(io.Discard, s.in, size); err != nil {
				return err
			}
			continue
		}
		body := make([]byte, size)
		if _, err := io.ReadFull(s.in, body); err != nil {
			return err
		}
		if json.Unmarshal(body, v) == nil {
			return nil
		}
		s.refuse(jsonrpc2.CodeParseError, "a message is not JSON-RPC")
	}
}

// header reads up to a message's body, and returns its size. It skips whatever else
// the server prints.
func (s *stream) header() (int64, error) {
	for size := int64(-1); ; {
		line, _, err := s.in.ReadLine()
		if err != nil {
			return 0, err
		}
		if _, value, ok := strings.Cut(strings.ToLower(string(line)), "content-length:"); ok {
			if size, err = strconv.ParseInt(strings.TrimSpace(value), 10, 64); err != nil || size < 0 {
				size = -1
				s.refuse(jsonrpc2.CodeParseError, "a message has no valid length")
			}
		} else if len(line) == 0 && size >= 0 {
			return size, nil
		}
	}
}

func (s *stream) refuse(code int64, why string) {
	s.broken(why)
	_ = s.WriteObject(map[string]any{"jsonrpc": "2.0", "id": nil, "error": jsonrpc2.Error{Code: code, Message: why}}) // a full queue ends the server anyway
}

// Close does nothing: the pipes are the process's.
func (*stream) Close() error { return nil }
