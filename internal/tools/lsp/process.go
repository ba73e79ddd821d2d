package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"belay/internal/sandbox"
	"belay/internal/text"
)

const startLimit = time.Minute

type object = map[string]any

// start runs the server in the sandbox, and greets it. The process ends with s.life.
func (s *server) start(box *sandbox.Sandbox) (err error) {
	var read, write [3]*os.File
	// Closing a nil file only returns an error.
	defer func() { _ = errors.Join(read[0].Close(), write[1].Close(), write[2].Close()) }()
	for i := range read {
		if read[i], write[i], err = os.Pipe(); err != nil {
			break
		}
	}
	context.AfterFunc(s.life, func() { _ = errors.Join(write[0].Close(), read[1].Close(), read[2].Close()) })
	if err != nil {
		return err
	}
	cache := filepath.Join(box.Policy().TempDir(), "cache")
	process, err := box.Start(s.life, sandbox.Command{Argv: s.Command, Stdin: read[0], Stdout: write[1], Stderr: write[2], Env: []string{
		"XDG_CACHE_HOME=" + cache, "GOCACHE=" + cache + "/go-build", "GOPLSCACHE=" + cache + "/gopls", "CARGO_TARGET_DIR=" + cache + "/cargo",
		"GOPROXY=off", "CARGO_NET_OFFLINE=true", // so that they fail at once
	}})
	if err != nil {
		return err
	}
	context.AfterFunc(s.life, process.Kill)
	go s.await(process, read[2])

	messages := newStream(read[1], func(why string) { s.tell("broken", "sent something that belay skipped: "+why) })
	s.conn = jsonrpc2.NewConn(s.life, messages, jsonrpc2.HandlerWithError(s.handle).SuppressErrClosed(), jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	go messages.deliver(write[0], s.life.Done())
	return s.greet()
}

// await gives up on the server when its process ends, with its last words.
func (s *server) await(process *sandbox.Process, stderr *os.File) {
	said := make(chan string, 1)
	go func() {
		var last string
		for buf := make([]byte, 4<<10); ; {
			n, err := stderr.Read(buf)
			if last = text.Tail(last+string(buf[:n]), len(buf)); err != nil {
				said <- last
				return
			}
		}
	}()
	exit, _ := process.Wait() // a lost supervisor ends the server as well
	process.Kill()
	words := strings.Join(exit.Notes, " ")
	select {
	case last := <-said:
		words = last + " " + words
	case <-time.After(time.Second):
	}
	words = text.Tail(strings.Join(strings.Fields(s.set.Workspace.Redact(words)), " "), 300)
	s.stop(errors.New(strings.TrimSuffix(fmt.Sprintf("it exited with status %d: %s", exit.Code, words), ": ")))
}

func (s *server) greet() error {
	ctx, cancel := context.WithTimeout(s.life, startLimit)
	defer cancel()
	documents := object{"publishDiagnostics": object{"versionSupport": true}, "synchronization": object{"didSave": true}}
	if !s.publishes {
		documents["diagnostic"] = object{}
	}
	params := object{
		"processId": nil, "clientInfo": object{"name": "belay"}, "rootUri": uriOf(s.set.Workspace.Dir()), "workspaceFolders": s.folders(),
		"capabilities": object{
			"window":       object{"workDoneProgress": true},
			"workspace":    object{"workspaceFolders": true, "didChangeWatchedFiles": object{}},
			"textDocument": documents,
		},
	}
	if s.options != "" {
		params["initializationOptions"] = json.RawMessage(s.options)
	}
	var reply struct {
		Capabilities struct {
			TextDocumentSync   json.RawMessage
			DiagnosticProvider any
		}
	}
	err := s.conn.Call(ctx, "initialize", params, &reply)
	if errors.Is(err, jsonrpc2.ErrClosed) {
		<-ctx.Done() // await knows why
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer within %v", startLimit)
	} else if err != nil {
		return err
	}
	var sync struct{ Save any }
	s.wantsSave = json.Unmarshal(reply.Capabilities.TextDocumentSync, &sync) == nil && sync.Save != nil && sync.Save != false
	s.asked.Store(!s.publishes && reply.Capabilities.DiagnosticProvider != nil && reply.Capabilities.DiagnosticProvider != false)
	s.notify("initialized", object{})
	return nil
}

func (s *server) folders() []object {
	dir := s.set.Workspace.Dir()
	return []object{{"uri": uriOf(dir), "name": filepath.Base(dir)}}
}

func (s *server) notify(method string, params object) {
	if err := s.conn.Notify(s.life, method, params); errors.Is(err, errDeaf) {
		s.stop(err)
	}
}

// handle answers the server. It does nothing that a server asks for, such as an edit.
func (s *server) handle(_ context.Context, _ *jsonrpc2.Conn, req *jsonrpc2.Request) (any, error) {
	var p struct {
		URI         string
		Version     int
		Diagnostics []diagnostic
		Token       json.RawMessage
		Value       struct{ Kind string }
		Items       []struct{}
	}
	var err error
	if req.Params != nil {
		err = json.Unmarshal(*req.Params, &p)
	}
	switch req.Method {
	case "textDocument/publishDiagnostics":
		if err != nil {
			s.tell("broken", "sent something that belay skipped: its diagnostics are malformed")
		} else if !s.asked.Load() {
			s.published(pathOf(p.URI), p.Version, p.Diagnostics)
		}
	case "$/progress":
		s.progressed(string(p.Token), p.Value.Kind)
	case "workspace/configuration":
		return make([]any, len(p.Items)), nil
	case "workspace/workspaceFolders":
		return s.folders(), nil
	case "window/workDoneProgress/create", "window/showMessageRequest", "client/registerCapability", "client/unregisterCapability":
	default:
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "belay does not offer this"}
	}
	return json.RawMessage("null"), nil
}

func uriOf(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// pathOf returns "" for a URI that is not a file's.
func pathOf(uri string) string {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || !filepath.IsAbs(u.Path) {
		return ""
	}
	return filepath.Clean(u.Path)
}
