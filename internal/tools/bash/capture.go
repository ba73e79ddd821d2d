package bash

import (
	"errors"
	"fmt"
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
	// maxRecent is how much of a job's output the user can look at.
	maxRecent = 16 << 10
)

// A capture collects a command's output in bounded memory, as plain text. It redacts
// as it reads, so that no cut falls inside a secret and no file holds one.
type capture struct {
	pipe    *os.File
	policy  *policy.Policy
	settled chan struct{} // answers settle
	done    chan struct{} // closed when no process holds the pipe

	mu      sync.Mutex
	screen  text.Screen
	stream  *secret.Stream
	live    func(string)
	text    text.Clipper // since the last take
	recent  string       // the end of the output, taken or not
	spill   *os.File
	spilled int
}

func newCapture(pipe *os.File, p *policy.Policy, r *secret.Redactor, live func(string)) *capture {
	c := &capture{pipe: pipe, policy: p, stream: r.Stream(), live: live, settled: make(chan struct{}), done: make(chan struct{})}
	go c.read()
	return c
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (c *capture) read() {
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	defer close(c.done)
	defer c.pipe.Close()
	for {
		n, err := c.pipe.Read(buf[:])
		c.receive(buf[:n])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_ = c.pipe.SetReadDeadline(time.Time{})
			c.drain(buf[:])
			c.settled <- struct{}{}
		} else if err != nil {
			return
		}
	}
}

func (c *capture) receive(data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(c.stream.Write(c.screen.Write(string(data))))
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
			c.receive(buf[:n])
			left -= n
		}
		return true
	})
}

// settle takes in all that has been written, even if a process still holds the pipe.
func (c *capture) settle() {
	_ = c.pipe.SetReadDeadline(time.Unix(0, 1)) // fails only if the reader is done already
	select {
	case <-c.settled:
	case <-c.done:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(c.stream.Write(c.screen.Flush()) + c.stream.Flush())
	c.live = nil
}

// mute ends the live output.
func (c *capture) mute() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.live = nil
}

// tail returns the end of the output, and leaves it for take.
func (c *capture) tail() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return text.Valid(text.Tail(c.recent, maxRecent))
}

// add stores redacted text. The caller holds mu.
func (c *capture) add(s string) {
	if s == "" {
		return
	}
	c.recent = c.recent[max(len(c.recent)-maxRecent, 0):] + s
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
	c.add(c.stream.Write(c.screen.Flush()))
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
