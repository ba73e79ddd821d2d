package bash

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/policy"
	"belay/internal/secret"
	"belay/internal/text"
)

const (
	// maxSpill bounds the file that holds the whole of a long output.
	maxSpill = 128 << 20
	// maxLive bounds what is shown live, so that endless output cannot flood a face.
	maxLive = 1 << 20
	// maxBacklog is the most that a pipe can hold when its command ends.
	maxBacklog = 1 << 20
)

// A capture collects a command's output in bounded memory. It redacts as it
// reads, so that no cut falls inside a secret and no file holds one.
type capture struct {
	pipe   *os.File
	policy *policy.Policy
	stream *secret.Stream
	done   chan struct{}

	mu      sync.Mutex
	live    func(string)
	text    text.Clipper // since the last take
	spill   *os.File
	spilled int
}

func newCapture(pipe *os.File, p *policy.Policy, r *secret.Redactor, live func(string)) *capture {
	c := &capture{pipe: pipe, policy: p, stream: r.Stream(), live: live, done: make(chan struct{})}
	go c.read()
	return c
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (c *capture) read() {
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	defer c.pipe.Close()
	var err error
	for err == nil {
		var n int
		n, err = c.pipe.Read(buf[:])
		c.add(c.stream.Write(string(buf[:n])))
	}
	detached := errors.Is(err, os.ErrDeadlineExceeded)
	if detached {
		_ = c.pipe.SetReadDeadline(time.Time{})
		c.drain(buf[:])
	}
	c.add(c.stream.Flush())
	close(c.done)
	if detached {
		// A server that the command left behind must not die of a closed pipe.
		_, _ = io.Copy(io.Discard, c.pipe)
	}
}

// drain takes what is in the pipe now, without waiting for more.
func (c *capture) drain(buf []byte) {
	conn, err := c.pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Read(func(fd uintptr) bool {
		for left := maxBacklog; left > 0; {
			n, err := unix.Read(int(fd), buf)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			if n <= 0 {
				break
			}
			c.add(c.stream.Write(string(buf[:n])))
			left -= n
		}
		return true
	})
}

// finish ends the capture once the shell has ended, even if a child still holds the pipe.
func (c *capture) finish() {
	_ = c.pipe.SetReadDeadline(time.Unix(0, 1)) // fails only if the reader is done already
	<-c.done
}

func (c *capture) add(s string) {
	if s == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.live != nil && c.text.Len() < maxLive {
		c.live(s)
	}
	if c.text.Len() <= text.ClipLimit && c.text.Len()+len(s) > text.ClipLimit {
		c.startSpill()
	}
	c.text.Add(s)
	c.write([]byte(s))
}

// startSpill opens the file for the whole output. The model can write to its
// directory, so the file must be a new one. Without it, head and tail still serve.
func (c *capture) startSpill() {
	c.spill, _ = os.CreateTemp(c.policy.HostPath(c.policy.TempDir()), "output-*.log")
	c.write(c.text.Bytes())
}

func (c *capture) write(b []byte) {
	if c.spill != nil && c.spilled < maxSpill {
		n, _ := c.spill.Write(b[:min(len(b), maxSpill-c.spilled)]) // take reports how much was kept
		c.spilled += n
	}
}

// take returns the output since the last take.
func (c *capture) take() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	content := c.text.Text(c.closeSpill())
	c.text, c.spill, c.spilled = text.Clipper{}, nil, 0
	return content
}

func (c *capture) closeSpill() string {
	if c.spill == nil {
		return ""
	}
	_ = c.spill.Close()
	path := filepath.Join(c.policy.TempDir(), filepath.Base(c.spill.Name()))
	if c.spilled < c.text.Len() {
		return fmt.Sprintf("; the first %d bytes are in %s", c.spilled, path)
	}
	return "; the whole output is in " + path
}
