package script

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"belay/internal/llm"
)

// The APIs, named as in api_type.
const (
	Chat      = "chat_completions"
	Responses = "responses"
	Anthropic = "anthropic"
)

// A Request is what the model was sent, in the same form for every API.
type Request struct {
	API, Model, System string
	Header             http.Header
	Body               string
	Tools              []string
	// Messages is the conversation, with one Tool message per reply that made calls.
	Messages []llm.Message
	// Input is all the text since the model last spoke: prompts and tool
	// results, one after the other. Results holds those results alone.
	Input   string
	Results []llm.ToolResult
	// Judge is set when the request has no tools and no history, and its
	// instructions ask for a verdict.
	Judge bool
}

// Offers reports whether the request offers the tool.
func (r Request) Offers(tool string) bool { return slices.Contains(r.Tools, tool) }

// Text returns all that the model could read: system prompt and conversation.
func (r Request) Text() string { return r.System + "\n" + textOf(r.Messages) }

func textOf(messages []llm.Message) string {
	var parts []string
	for _, m := range messages {
		for _, res := range m.Results {
			parts = append(parts, res.Text)
		}
		if m.Text != "" {
			parts = append(parts, m.Text)
		}
		for _, call := range m.Calls {
			parts = append(parts, call.Name+" "+call.Args)
		}
	}
	return strings.Join(parts, "\n")
}

func apiOf(path string) string {
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return Chat
	case strings.HasSuffix(path, "/responses"):
		return Responses
	case strings.HasSuffix(path, "/messages"):
		return Anthropic
	}
	return ""
}

// A node is a message, an input item, a content block or a tool in any of the
// APIs. Their field names do not collide, so one type reads them all.
type node struct {
	Type, Role, Text, ID, Name, Arguments string

	Content, Output nodes
	Input           json.RawMessage
	Function        *node
	ToolCalls       []node `json:"tool_calls"`
	ToolCallID      string `json:"tool_call_id"`
	ToolUseID       string `json:"tool_use_id"`
	CallID          string `json:"call_id"`
	IsError         bool   `json:"is_error"`
}

// nodes is a list of nodes, for which every API also accepts a plain string.
type nodes []node

func (n *nodes) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]node)(n))
	}
	*n = nodes{{Type: "text"}}
	return json.Unmarshal(data, &(*n)[0].Text)
}

func (n nodes) text() string {
	var parts []string
	for _, part := range n {
		if part.Text != "" {
			parts = append(parts, part.Text)
		}
	}
	return strings.Join(parts, "\n")
}

func parse(api string, header http.Header, body []byte) (Request, error) {
	req := Request{API: api, Header: header, Body: string(body)}
	var wire struct {
		Model                                        string
		System, Instructions, Messages, Input, Tools nodes
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return req, fmt.Errorf("the request is not valid: %w", err)
	}
	req.Model = wire.Model
	req.System = append(wire.System, wire.Instructions...).text()
	for _, tool := range wire.Tools {
		if tool.Function != nil {
			tool = *tool.Function
		}
		req.Tools = append(req.Tools, tool.Name)
	}
	for _, n := range append(wire.Messages, wire.Input...) {
		req.add(llm.Role(n.Role), n)
	}

	newest := len(req.Messages)
	for newest > 0 && req.Messages[newest-1].Role != llm.Assistant {
		newest--
	}
	req.Input = textOf(req.Messages[newest:])
	for _, m := range req.Messages[newest:] {
		req.Results = append(req.Results, m.Results...)
	}
	instructions := req.System
	if instructions == "" {
		instructions = req.Input
	}
	req.Judge = len(req.Tools) == 0 && newest == 0 && strings.Contains(instructions, "verdict")
	return req, req.paired()
}

func (r *Request) add(role llm.Role, n node) {
	result := func(id, text string) {
		m := r.last(llm.Tool)
		m.Results = append(m.Results, llm.ToolResult{ID: id, Text: text, Failed: n.IsError})
	}
	call := func(id, name, args string) {
		m := r.last(llm.Assistant)
		m.Calls = append(m.Calls, llm.ToolCall{ID: id, Name: name, Args: args})
	}
	switch {
	case role == "system" || role == "developer":
		r.System = strings.TrimPrefix(r.System+"\n"+n.Content.text(), "\n")
	case role == llm.Tool:
		result(n.ToolCallID, n.Content.text())
	case n.Type == "tool_result":
		result(n.ToolUseID, n.Content.text())
	case n.Type == "function_call_output":
		result(n.CallID, n.Output.text())
	case n.Type == "function_call":
		call(n.CallID, n.Name, n.Arguments)
	case n.Type == "tool_use":
		call(n.ID, n.Name, string(n.Input))
	case n.Function != nil:
		call(n.ID, n.Function.Name, n.Function.Arguments)
	case n.Text != "" && role == llm.Assistant:
		r.last(role).Text += n.Text
	case n.Text != "":
		r.Messages = append(r.Messages, llm.Message{Role: llm.User, Text: n.Text})
	case n.Role != "":
		for _, part := range append(n.Content, n.ToolCalls...) {
			r.add(role, part)
		}
	}
}

// last returns the newest message if it has the role, or else a new one.
func (r *Request) last(role llm.Role) *llm.Message {
	if n := len(r.Messages); n == 0 || r.Messages[n-1].Role != role {
		r.Messages = append(r.Messages, llm.Message{Role: role})
	}
	return &r.Messages[len(r.Messages)-1]
}

// paired refuses, as the providers do, a history in which calls and results do
// not answer each other.
func (r *Request) paired() error {
	var open []string
	for _, m := range append(slices.Clip(r.Messages), llm.Message{}) {
		for _, res := range m.Results {
			i := slices.Index(open, res.ID)
			if i < 0 {
				return fmt.Errorf("the result for %q answers no call", res.ID)
			}
			open = slices.Delete(open, i, i+1)
		}
		if len(open) > 0 {
			return fmt.Errorf("the call %q has no result", open[0])
		}
		for _, call := range m.Calls {
			open = append(open, call.ID)
		}
	}
	return nil
}
