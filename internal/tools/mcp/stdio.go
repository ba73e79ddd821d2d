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
	"regexp"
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
	// maxSkipped is the longest message that is read to its end, to keep the connection.
	maxSkipped = 8 * maxMessage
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
		for lines := bufio.NewReaderSize(p.stdout, 64<<10); ; {
			line, whole, err := readLine(lines)
			if err != nil {
				w.CloseWithError(err)
				return
			}
			if !whole {
				p.complain(jsonrpc.CodeInvalidRequest, errTooLarge.Error())
				if line = failedReply(replyID(line), errTooLarge.Error()); line == nil {
					w.CloseWithError(errTooLarge) // some call may be waiting for it
					return
				}
			} else if !isMessage(line) {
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
	if p.complain(jsonrpc.CodeParseError, "Parse error"); !numbered || !replied {
		return nil
	}
	return failedReply(members["id"], unreadable)
}

// complain tells the server that a message was not taken.
func (p *process) complain(code int, why string) {
	if p.refusals++; p.refusals <= maxRefusals {
		// A server that is busy writing may not read.
		go fmt.Fprintln(p.stdin, compact(object{"jsonrpc": "2.0", "id": nil, "error": object{"code": code, "message": why}}))
	}
}

// failedReply returns an error in reply to the call id, or nil if that is no call's id.
func failedReply(id any, why string) []byte {
	reply := []byte(compact(object{"jsonrpc": "2.0", "id": id, "error": object{"code": jsonrpc.CodeParseError, "message": why}}))
	if id == nil || !isMessage(reply) {
		return nil
	}
	return reply
}

// readLine returns the next line. Of one over maxMessage it returns only the two ends.
func readLine(r *bufio.Reader) (line []byte, whole bool, _ error) {
	const end = 256
	size := 0
	for more := true; more; {
		piece, isPrefix, err := r.ReadLine()
		if err != nil && size == 0 {
			return nil, false, io.EOF
		}
		line, more = append(line, piece...), isPrefix
		if size += len(piece); size > maxSkipped {
			return nil, false, errTooLarge
		} else if size > maxMessage && len(line) > 2*end {
			line = slices.Concat(line[:end], line[len(line)-end:])
		}
	}
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), size <= maxMessage, nil
}

// replyID finds the id of a reply, before or after its result, in what is left of it. It
// returns nil for any other message.
func replyID(ends []byte) any {
	members := text.JSONMembers(ends)
	if _, replied := members["result"]; !replied {
		return nil
	}
	if id, ok := members["id"].(json.Number); ok {
		return id
	}
	if m := regexp.MustCompile(`"id"\s*:\s*(\d+)\s*(,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?}$`).FindSubmatch(ends); m != nil {
		return json.Number(m[1])
	}
	return nil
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
