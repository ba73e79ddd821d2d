package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"belay/internal/text"
)

// maxMessage is just under the size at which the SDK hangs up.
const maxMessage = 10<<20 - 2

// A lineWriter keeps the SDK's messages and screen's from mixing.
type lineWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lineWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

// screen passes the client's messages on to the SDK, and answers with an error those
// that the SDK would drop in silence or hang up at. It returns at the end of in.
func screen(in io.Reader, toSDK, toClient io.Writer) error {
	lines := bufio.NewReader(in)
	for {
		line, whole, err := readLine(lines)
		if err != nil {
			return err
		}
		if len(line) == 0 && whole {
			continue
		}
		switch wanted, fault := check(line, whole); {
		case fault != nil:
			id, isResponse := identify(line)
			to := toClient
			if isResponse {
				to = toSDK // or belay's own request would wait for ever
			}
			err = json.NewEncoder(to).Encode(map[string]any{"jsonrpc": "2.0", "id": id, "error": fault})
		case wanted:
			_, err = toSDK.Write(append(line, '\n'))
		}
		if err != nil {
			return err
		}
	}
}

// readLine returns the next line, or only its start if it is over maxMessage.
func readLine(r *bufio.Reader) (line []byte, whole bool, err error) {
	for more := true; more; {
		var piece []byte
		if piece, more, err = r.ReadLine(); errors.Is(err, io.EOF) && line != nil {
			break
		} else if err != nil {
			return nil, false, err
		}
		if len(line) <= maxMessage {
			line = append(line, piece...)
		}
	}
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), len(line) <= maxMessage, nil
}

// check says what is wrong with a message. A notification that belay has no use for
// is not wanted, since the SDK hangs up when too many wait.
func check(line []byte, whole bool) (wanted bool, fault *sdk.RequestError) {
	var m struct {
		JSONRPC string
		ID      any
		Method  string
		Result  json.RawMessage
		Error   *sdk.RequestError
	}
	err := json.Unmarshal(line, &m)
	_, numbered := m.ID.(float64)
	_, named := m.ID.(string)
	switch {
	case !whole:
		return false, sdk.NewRequestError(codeInvalidRequest, "the message is over 10 MiB; attach less, or name the files", nil)
	case !json.Valid(line):
		return false, sdk.NewRequestError(codeParse, "the message is not JSON: "+err.Error(), nil)
	case err != nil, m.JSONRPC != "2.0", m.ID != nil && !numbered && !named, m.Method == "" && m.Result == nil && m.Error == nil:
		return false, sdk.NewRequestError(codeInvalidRequest, "the message is not a JSON-RPC 2.0 request, response or notification", nil)
	}
	return m.ID != nil || m.Method == sdk.AgentMethodSessionCancel || m.Method == "$/cancel_request", nil
}

// identify reads a broken message as far as it goes. The id is nil if none was found.
func identify(line []byte) (id any, isResponse bool) {
	members := text.JSONMembers(line)
	_, result := members["result"]
	_, failed := members["error"]
	switch id := members["id"].(type) {
	case json.Number, string:
		return id, result || failed
	}
	return nil, false
}
