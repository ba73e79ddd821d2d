package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/host"
	"belay/internal/host/tether"
	"belay/internal/sandbox"
	"belay/internal/text"
)

const (
	maxMessage = 16 << 20
	// exitGrace is how long a server gets after its input closes, and again
	// after SIGTERM.
	exitGrace   = 300 * time.Millisecond
	tailBytes   = 2048
	maxRefusals = 100
	unreadable  = "its reply is not valid JSON-RPC"
)

var errTooLarge = errors.New("a message is over 16 MiB")

// A process is a running stdio server.
type process struct {
	stdin, stdout *os.File
	said          tail
	heard         chan struct{} // closed at the end of stderr
	exited        chan struct{}
	code          int // set before exited is closed
	signal        func(os.Signal) error
	kill          func()
	refusals      int // of lines that could not be read
}

func (h Host) start(ctx context.Context, s *Server) (_ *process, err error) {
	program, err := h.program(s)
	if err != nil {
		return nil, err
	}
	argv := []string{program}
	for _, arg := range s.Args {
		argv = append(argv, string(arg))
	}
	var read, write [3]*os.File
	defer func() {
		// Closing a nil file only returns an error.
		_ = errors.Join(read[0].Close(), write[1].Close(), write[2].Close())
		if err != nil {
			_ = errors.Join(write[0].Close(), read[1].Close(), read[2].Close())
		}
	}()
	for i := range read {
		if read[i], write[i], err = os.Pipe(); err != nil {
			return nil, err
		}
	}
	p := &process{stdin: write[0], stdout: read[1], heard: make(chan struct{}), exited: make(chan struct{})}
	command := sandbox.Command{
		Argv: argv, Dir: h.path(s.Cwd), Stdin: read[0], Stdout: write[1], Stderr: write[2], Confined: true, Apart: true,
		Env: append([]string{"CLAUDE_PROJECT_DIR=" + h.Dir, "BELAY_PROJECT_DIR=" + h.Dir}, pairsOf(s.Env)...),
	}
	var wait func() int
	if s.Sandbox {
		wait, err = p.confined(context.WithoutCancel(ctx), h.Sandbox, command)
	} else {
		wait, err = p.tethered(h.Env, command)
	}
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(p.heard)
		defer read[2].Close()
		_, _ = io.Copy(&p.said, read[2]) // what a server says is only ever a hint
	}()
	go func() {
		p.code = wait()
		p.kill()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) confined(ctx context.Context, sb *sandbox.Sandbox, c sandbox.Command) (wait func() int, err error) {
	if sb == nil {
		return nil, errors.New(`it must run in the sandbox, and there is none; run belay doctor`)
	}
	child, err := sb.Start(ctx, c)
	if err != nil {
		return nil, err
	}
	p.signal, p.kill = child.Signal, sync.OnceFunc(child.Kill)
	return func() int {
		exit, _ := child.Wait() // a lost supervisor ends the server as well
		return exit.Code
	}, nil
}

func (p *process) tethered(env []string, c sandbox.Command) (wait func() int, err error) {
	cmd := host.Prepare(context.Background(), c.Dir, slices.Concat(env, c.Env), c.Argv...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	if p.kill, err = tether.Start(cmd); err != nil {
		return nil, err
	}
	p.signal = cmd.Process.Signal
	return func() int {
		_ = cmd.Wait() // the status says it all
		return cmd.ProcessState.ExitCode()
	}, nil
}

func within(d time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}

// stop ends the server as the specification asks: end of input, then SIGTERM,
// then SIGKILL.
func (p *process) stop() {
	p.stdin.Close()
	if !within(exitGrace, p.exited) && (p.signal(syscall.SIGTERM) != nil || !within(exitGrace, p.exited)) {
		p.kill()
		within(10*exitGrace, p.exited)
	}
	p.stdout.Close()
}

// explain adds to err how the server ended, and its last words.
func (p *process) explain(err error) error {
	if within(exitGrace, p.exited) {
		within(exitGrace, p.heard)
		err = fmt.Errorf("it exited with status %d", p.code)
	}
	if said := p.said.String(); said != "" {
		return fmt.Errorf("%w; it last said: %s", err, said)
	}
	return err
}

// transport passes on the lines that are protocol messages. Many servers also
// log to stdout, which would otherwise end the connection. changed is called
// before any later reply is seen, which the SDK's own handler does not promise.
func (p *process) transport(changed func()) sdk.Transport {
	r, w := io.Pipe()
	go func() {
		lines := bufio.NewScanner(p.stdout)
		lines.Buffer(nil, maxMessage)
		for lines.Scan() {
			line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
			if !isMessage(line) {
				fmt.Fprintf(&p.said, "%s\n", line)
				if line = p.refuse(line); line == nil {
					continue
				}
			}
			if bytes.Contains(line, []byte(`"notifications/tools/list_changed"`)) || bytes.Contains(line, []byte(`"notifications/prompts/list_changed"`)) {
				changed()
			}
			if _, err := w.Write(append(line[:len(line):len(line)], '\n')); err != nil {
				return
			}
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			w.CloseWithError(errTooLarge)
		}
		w.Close()
	}()
	// The server's input stays open until stop, so that explain can tell a server
	// that failed from one that was told to end.
	return &sdk.IOTransport{Reader: r, Writer: keepOpen{p.stdin}}
}

// refuse answers a line that was meant as a message, and cannot be read. If it was the
// reply to a call, refuse returns an error for the SDK in its place, so that the call
// does not wait for its timeout.
func (p *process) refuse(line []byte) (standIn []byte) {
	members := text.JSONMembers(line)
	_, numbered := members["id"].(json.Number)
	_, replied := members["result"]
	if members["jsonrpc"] != "2.0" || json.Valid(line) && !numbered {
		return nil
	}
	if p.refusals++; p.refusals <= maxRefusals {
		// A server that is busy writing may not read.
		go fmt.Fprintln(p.stdin, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`)
	}
	if !numbered || !replied {
		return nil
	}
	standIn = []byte(compact(object{"jsonrpc": "2.0", "id": members["id"], "error": object{"code": jsonrpc.CodeParseError, "message": unreadable}}))
	if !isMessage(standIn) {
		return nil
	}
	return standIn
}

// isMessage reports whether the SDK can read line, as one message or a batch. It
// hangs up at any other, such as a log line that quotes a message, or the reply
// with no id that a quick script gives to a notification.
func isMessage(line []byte) bool {
	if !json.Valid(line) {
		return false
	}
	var batch []json.RawMessage
	if line[0] != '[' || json.Unmarshal(line, &batch) != nil {
		batch = []json.RawMessage{line}
	}
	for _, message := range batch {
		if _, err := jsonrpc.DecodeMessage(message); err != nil {
			return false
		}
	}
	return len(batch) > 0
}

type keepOpen struct{ io.Writer }

func (keepOpen) Close() error { return nil }

// A tail keeps the last whole lines that were written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data = append(t.data, p...); len(t.data) > tailBytes {
		// Half a line could hold half a secret, which no redactor would know.
		_, rest, _ := bytes.Cut(t.data[len(t.data)-tailBytes:], []byte("\n"))
		t.data = bytes.Clone(rest)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(strings.Fields(string(t.data)), " ")
}
