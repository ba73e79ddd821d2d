package editors

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

type object = map[string]any

// A message is one line from belay.
type message struct {
	ID     any
	Method string
	Params struct {
		Options []struct{ OptionID, Kind string }
	}
	Result struct{ SessionID, StopReason string }
	Error  *struct {
		Code    int
		Message string
	}
	line string
}

// A client is an editor that can also break the protocol. It approves everything,
// with the last option that allows.
type client struct {
	t     *testing.T
	in    io.WriteCloser
	out   *bufio.Reader
	wait  func() error
	sent  float64
	asked int
	seen  strings.Builder
	early map[any]message
}

func connect(t *testing.T, e *harness.Env) *client {
	cmd := e.Command("acp")
	in, err := cmd.StdinPipe()
	testenv.Must(t, err)
	out, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, cmd.Start())
	c := &client{t: t, in: in, out: bufio.NewReader(out), wait: cmd.Wait, early: map[any]message{}}
	t.Cleanup(func() { _ = c.leave() })
	c.call("initialize", object{"protocolVersion": 1})
	return c
}

func (c *client) leave() error {
	c.in.Close()
	_, _ = io.Copy(io.Discard, c.out)
	return c.wait()
}

func (c *client) write(m object) {
	m["jsonrpc"] = "2.0"
	testenv.Must(c.t, json.NewEncoder(c.in).Encode(m))
}

func (c *client) send(method string, params object) (id float64) {
	c.sent++
	c.write(object{"id": c.sent, "method": method, "params": params})
	return c.sent
}

func (c *client) next() (m message) {
	c.t.Helper()
	line, err := c.out.ReadString('\n')
	if err != nil || json.Unmarshal([]byte(line), &m) != nil {
		c.t.Fatalf("got %q, %v after\n%s", line, err, &c.seen)
	}
	m.line = line
	c.seen.WriteString(line)
	if m.Method == "" {
		c.early[m.ID] = m
	}
	return m
}

func (c *client) await(id any) message {
	c.t.Helper()
	for {
		if m, ok := c.early[id]; ok {
			delete(c.early, id)
			return m
		}
		if m := c.next(); m.Method == "session/request_permission" {
			c.asked++
			c.write(object{"id": m.ID, "result": object{"outcome": object{"outcome": "selected", "optionId": m.Params.Options[len(m.Params.Options)-2].OptionID}}})
		}
	}
}

// until reads up to a line that holds text, and answers nothing.
func (c *client) until(text string) message {
	c.t.Helper()
	for {
		if m := c.next(); strings.Contains(m.line, text) {
			return m
		}
	}
}

func (c *client) call(method string, params object) message {
	c.t.Helper()
	return c.await(c.send(method, params))
}

func (c *client) open(dir string) string {
	c.t.Helper()
	m := c.call("session/new", object{"cwd": dir, "mcpServers": []any{}})
	if m.Error != nil {
		c.t.Fatal(m.line)
	}
	return m.Result.SessionID
}

func (c *client) begin(session, text string) (id float64) {
	return c.send("session/prompt", object{"sessionId": session, "prompt": []object{{"type": "text", "text": text}}})
}

func (c *client) finish(id float64, stopReason string) {
	c.t.Helper()
	if m := c.await(id); m.Result.StopReason != stopReason {
		c.t.Fatalf("want %s, got %s after\n%s", stopReason, m.line, &c.seen)
	}
}

func (c *client) say(session, text string) {
	c.t.Helper()
	c.finish(c.begin(session, text), "end_turn")
}

func (c *client) raw(format string, args ...any) {
	_, err := fmt.Fprintf(c.in, format+"\n", args...)
	testenv.Must(c.t, err)
}
