package outside

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// mcpArg makes the test binary an MCP server, for the faults that the real ones
// do not have. Its one further argument is a directory.
const mcpArg = "serve-mcp"

// A notebook is an MCP server that notes what it does in files of a directory. A
// file "hold" there, with "before" or "during", stalls a call of "add".
type notebook struct {
	dir   string
	grown bool
}

type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor string
		Arguments    object
	}
}

func (n *notebook) note(file, line string) {
	f, err := os.OpenFile(filepath.Join(n.dir, file), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	defer f.Close()
	fmt.Fprintln(f, line)
}

func (n *notebook) read(file string) string {
	data, _ := os.ReadFile(filepath.Join(n.dir, file))
	return string(data)
}

func (n *notebook) tools(cursor string) object {
	tool := func(name string, readOnly bool) object {
		return object{"name": name, "inputSchema": object{"type": "object"}, "annotations": object{"readOnlyHint": readOnly}}
	}
	if cursor == "" {
		return object{"nextCursor": "2", "tools": []object{{"name": "add", "inputSchema": object{}}, tool("crash", false), tool("invalid", false)}}
	}
	var tools []object
	for _, name := range []string{"grow", "stall", "flood", "fail", "a.b", "a_b", "c/d", strings.Repeat("long", 30)} {
		tools = append(tools, tool(name, true))
	}
	if n.grown {
		tools = append(tools, tool("grown", true))
	}
	return object{"tools": tools}
}

// handle returns the messages that answer m.
func (n *notebook) handle(m message) []object {
	result := func(r object) []object { return []object{{"jsonrpc": "2.0", "id": m.ID, "result": r}} }
	text := func(s string) []object {
		return result(object{"content": []object{{"type": "text", "text": s}}, "isError": m.Params.Name == "fail"})
	}
	switch m.Method + " " + m.Params.Name {
	case "initialize ":
		return result(object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{"listChanged": true}}, "serverInfo": object{"name": "notebook"}})
	case "tools/list ":
		return result(n.tools(m.Params.Cursor))
	case "notifications/cancelled ":
		n.note("cancelled", "")
	case "tools/call add":
		hold := n.read("hold")
		if hold != "before" {
			n.note("added", encode(m.Params.Arguments))
		}
		if hold == "" {
			return text("Added to the notebook.")
		}
		n.note("held", "")
	case "tools/call crash":
		fmt.Fprintln(os.Stderr, "out of paper")
		os.Exit(7)
	case "tools/call invalid":
		return []object{{"jsonrpc": "2.0", "id": m.ID, "error": object{"code": -32602, "message": "Invalid params"}}}
	case "tools/call grow":
		n.grown = true
		return append([]object{{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}}, text("Grew.")...)
	case "tools/call flood":
		return text(strings.Repeat("word ", 1<<20))
	case "tools/call stall":
	default:
		if m.Method == "tools/call" {
			return text("This is " + m.Params.Name)
		}
	}
	return nil
}

// serveStdio is as unruly as real servers are: it logs to stdout, answers
// notifications, and outlives its input.
func serveStdio(dir string) {
	n := &notebook{dir: dir}
	n.note("pids", strconv.Itoa(os.Getpid()))
	fmt.Println("[info] notebook is listening")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Printf("[debug] got %s\n%s\n", lines.Bytes(), `{"level":"debug","protocol":"jsonrpc"}`)
		var m message
		if json.Unmarshal(lines.Bytes(), &m) == nil {
			if m.ID == nil {
				fmt.Println(`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"Method not found"}}`)
			}
			for _, reply := range n.handle(m) {
				fmt.Println(encode(reply))
			}
		}
	}
	time.Sleep(10 * time.Minute)
}

// ServeHTTP is streamable HTTP with plain JSON replies. A file "session" names the
// session that is valid.
func (n *notebook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m message
	session := "s" + n.read("session")
	switch {
	case r.Method != http.MethodPost || json.NewDecoder(r.Body).Decode(&m) != nil:
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	case m.Method != "initialize" && r.Header.Get("Mcp-Session-Id") != session:
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("Mcp-Session-Id", session)
	if replies := n.handle(m); len(replies) > 0 {
		answer(w, http.StatusOK, replies[len(replies)-1])
	} else if m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
	} else {
		<-r.Context().Done()
	}
}
