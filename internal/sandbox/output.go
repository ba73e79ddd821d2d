package sandbox

import (
	"bytes"
	"context"
	"io"
	"os"
	"time"
)

// Output runs c to its end and returns the first limit bytes of each stream. It
// ends the whole tree then, or when ctx is done, which is an error. A status other
// than 0 is not. It ignores c.Stdout and c.Stderr.
func (s *Sandbox) Output(ctx context.Context, c Command, limit int) (stdout, stderr []byte, exit Exit, err error) {
	var out, errs capture
	if c.Stdout, err = out.start(limit); err != nil {
		return nil, nil, exit, err
	}
	if c.Stderr, err = errs.start(limit); err == nil {
		exit, err = s.run(ctx, c)
		c.Stderr.Close()
		stderr = errs.finish()
	}
	c.Stdout.Close()
	stdout = out.finish()
	exit.Truncated = out.dropped+errs.dropped > 0
	return stdout, stderr, exit, err
}

func (s *Sandbox) run(ctx context.Context, c Command) (Exit, error) {
	p, err := s.Start(ctx, c)
	if err != nil {
		return Exit{}, err
	}
	defer p.Kill()
	stop := context.AfterFunc(ctx, p.Kill)
	exit, err := p.Wait()
	if !stop() {
		err = ctx.Err()
	}
	return exit, err
}

// A capture keeps the head of what is written to a pipe.
type capture struct {
	pipe    *os.File
	done    chan struct{}
	kept    bytes.Buffer
	dropped int64
}

func (c *capture) start(limit int) (w *os.File, err error) {
	if c.pipe, w, err = os.Pipe(); err != nil {
		return nil, err
	}
	c.done = make(chan struct{})
	go func() {
		defer close(c.done)
		if _, err := io.CopyN(&c.kept, c.pipe, int64(limit)); err == nil {
			c.dropped, _ = io.Copy(io.Discard, c.pipe)
		}
	}()
	return w, nil
}

func (c *capture) finish() []byte {
	// The tree is dead, but it may have handed the pipe to another command's server.
	_ = c.pipe.SetReadDeadline(time.Now().Add(5 * time.Second))
	<-c.done
	c.pipe.Close()
	return c.kept.Bytes()
}
