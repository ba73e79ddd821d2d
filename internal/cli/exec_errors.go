package cli

import (
	"os"

	"golang.org/x/term"

	"belay/internal/sandbox"
)

// errorTail is how much of a command's error output is searched for a denial.
const errorTail = 32 << 10

// An errorWatch passes a command's error output on, and keeps the end of it so
// that a denial can be explained. A nil one watches nothing.
type errorWatch struct {
	r, w *os.File
	tail []byte
	done chan struct{}
}

// watchErrors connects c to stdout and stderr. A terminal is handed over as it
// is, since programs behave differently without one.
func watchErrors(c *sandbox.Command, stdout, stderr *os.File) (*errorWatch, error) {
	c.Stdout, c.Stderr = stdout, stderr
	if term.IsTerminal(int(stderr.Fd())) {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c.Stderr = w
	outInfo, _ := stdout.Stat()
	if errInfo, _ := stderr.Stat(); os.SameFile(outInfo, errInfo) {
		// After 2>&1 the two streams keep their order.
		c.Stdout = w
	}
	e := &errorWatch{r: r, w: w, done: make(chan struct{})}
	go e.copy(stderr)
	return e, nil
}

func (e *errorWatch) copy(to *os.File) {
	defer close(e.done)
	defer e.r.Close()
	buf := make([]byte, errorTail)
	for {
		n, err := e.r.Read(buf)
		if err != nil {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
		if e.tail = append(e.tail, buf[:n]...); len(e.tail) > 2*errorTail {
			e.tail = append(e.tail[:0], e.tail[len(e.tail)-errorTail:]...)
		}
	}
}

// finish waits for the output of a command whose tree has ended, and returns the end of it.
func (e *errorWatch) finish() string {
	if e == nil {
		return ""
	}
	e.w.Close()
	<-e.done
	return string(e.tail)
}
