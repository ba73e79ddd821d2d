package provider_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"belay/internal/llm"
)

func calls(deltas ...string) string {
	return `{"choices":[{"delta":{"tool_calls":[` + strings.Join(deltas, ",") + `]}}]}`
}

func fn(fields, name, args string) string {
	return fmt.Sprintf(`{%s"function":{"name":%q,"arguments":%q}}`, fields, name, args)
}

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func item(event, item string) string {
	return `{"type":"response.output_item.` + event + `","item":` + item + `}`
}

func block(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
}

func blockDelta(index int, field, value string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%q:%q}}`, index, field, value)
}

func stopReason(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":7}}`
}

const (
	done      = "[DONE]"
	hi        = `{"choices":[{"delta":{"content":"hi"}}]}`
	completed = `{"type":"response.completed","response":{"output":[]}}`
	callItem  = `{"type":"function_call","call_id":"c1","name":"A","arguments":"{\"x\":1}"}`
	toolUse   = `{"type":"tool_use","id":"c1","name":"A","input":{}}`
	stop      = `{"type":"message_stop"}`
	twoCalls  = `end "" A{"x":1} A{"x":2}`
)

// replies lists bodies and what they mean: stop, text and calls, or a kind of error.
var replies = []struct{ name, api, body, want string }{
	{"interleaved calls", chat, events(calls(fn(`"index":0,"id":"a",`, "A", `{"x"`), fn(`"index":1,"id":"b",`, "A", `{"x"`)),
		calls(fn(`"index":0,`, "", ":1}")), calls(fn(`"index":1,`, "", ":2}")), finish("tool_calls"), done), twoCalls},
	{"no index", chat, events(calls(fn(`"id":"a",`, "A", `{"x"`)), calls(fn("", "", ":1}")), calls(fn(`"id":"b",`, "A", `{"x":2}`)), finish("tool_calls"), done), twoCalls},
	{"no index, interleaved", chat, events(calls(fn(`"id":"a",`, "A", `{"x"`), fn(`"id":"b",`, "A", `{"x"`)), calls(fn(`"id":"a",`, "", ":1}"), fn(`"id":"b",`, "", ":2}")), finish("stop")), twoCalls},
	{"no id", chat, events(calls(fn(`"index":0,`, "A", `{"x":1}`), fn(`"index":1,`, "A", `{"x":2}`)), finish("stop"), done), twoCalls},
	{"neither", chat, events(calls(fn("", "A", "")), calls(fn("", "", `{"x":1}`)), calls(fn("", "A", "")), calls(fn("", "", `{"x":2}`)), finish("stop"), done), twoCalls},
	{"index 0 for all", chat, events(calls(fn(`"index":0,"id":"a",`, "A", `{"x":1}`)), calls(fn(`"index":0,"id":"b",`, "A", `{"x"`)), calls(fn(`"index":0,`, "", ":2}")), finish("stop"), done), twoCalls},
	{"one id for all", chat, events(calls(fn(`"index":0,"id":"a",`, "A", `{"x":1}`), fn(`"index":0,"id":"a",`, "A", `{"x":2}`)), finish("stop"), done), twoCalls},
	{"an id of an earlier turn", chat, events(calls(fn(`"id":"old",`, "A", `{}`)), finish("stop"), done), `end "" A{}`},
	{"name in every delta", chat, events(calls(fn(`"index":0,"id":"a",`, "A", `{"x"`)), calls(fn(`"index":0,"id":"a",`, "A", `:1}`)), calls(fn(`"index":0,`, "A", "")), finish("stop"), done), `end "" A{"x":1}`},
	{"a new id in every delta", chat, events(calls(fn(`"index":0,"id":"a",`, "A", `{"x"`)), calls(fn(`"index":0,"id":"b",`, "", `:1}`)), finish("stop"), done), `end "" A{"x":1}`},
	{"name in pieces", chat, events(calls(fn(`"index":0,`, "Ba", "")), calls(fn(`"index":0,`, "sh", "{}")), finish("stop"), done), `end "" Bash{}`},
	{"no arguments, then another call", chat, events(calls(fn(`"index":0,`, "A", "")), calls(fn(`"index":0,`, "B", "{}")), finish("stop"), done), `end "" A B{}`},
	{"broken arguments, then another call", chat, events(calls(fn(`"index":0,`, "A", `{"x`)), calls(fn(`"index":0,`, "B", "{}")), finish("stop"), done), `end "" A{"x B{}`},
	{"a brace in a string", chat, events(calls(fn("", "A", `{"x":"\"}`)), calls(fn("", "A", `"}`)), finish("stop"), done), `end "" A{"x":"\"}"}`},
	{"arguments as an object", chat, events(calls(`{"function":{"name":"A","arguments":{"x":1}}}`), finish("stop"), done), `end "" A{"x":1}`},
	{"noise", chat, strings.ReplaceAll(": busy\n\ndata:\n\nevent: ping\ndata: x\n\n"+events(`{"choices":[]}`, `{"error":null,"usage":null,"choices":[{"delta":{"content":"hi","tool_calls":null},"finish_reason":null}]}`, finish("stop"), done), "\n", "\r\n"), `end "hi"`},
	{"no blank lines", chat, "data: " + hi + "\ndata: " + finish("stop") + "\ndata: [DONE]\n", `end "hi"`},
	{"calls promised, none made", chat, events(hi, finish("tool_calls"), done), `unknown "hi"`},
	{"a bare error", chat, events(hi, `{"object":"error","message":"engine died","code":500}`, done), "network"},
	{"only commentary", responses, events(item("done", `{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"hi"}]}`), completed), `unknown "hi"`},
	{"no finish reason", chat, events(hi, done), `end "hi"`},
	{"content in parts", chat, events(`{"choices":[{"delta":{"content":[{"type":"thinking"},{"type":"text","text":"hi"}]}}]}`, finish("stop")), `end "hi"`},
	{"a closing copy", chat, events(hi, `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`, done), `end "hi"`},
	{"plain body", chat, "\n " + `{"choices":[{"message":{"content":null,"tool_calls":[` + fn("", "A", `{"x":1}`) + "," + fn("", "A", `{"x":2}`) + `]}}]}`, twoCalls},
	{"length", chat, events(hi, calls(fn(`"index":0,`, "A", "{}"), fn(`"index":1,`, "B", `{"x`)), finish("length"), done), `length "hi" A{}`},
	{"a call sent twice", chat, events(calls(fn(`"index":0,"id":"a",`, "A", `{"x":1}`)), calls(fn(`"index":1,"id":"a",`, "A", `{"x": 1}`)), finish("stop")), `end "" A{"x":1}`},
	{"sent twice with no id", chat, events(calls(fn(`"index":0,`, "A", `{"x":1}`)), calls(fn(`"index":0,`, "A", `{"x":1}`)), finish("stop")), `end "" A{"x":1}`},
	{"arguments sent twice", chat, events(calls(fn(`"id":"a",`, "A", `{"x"`)), calls(fn("", "", `:1}`)), calls(fn("", "", `{"x":1}`)), finish("stop")), `end "" A{"x":1}`},
	{"two calls alike", chat, events(calls(fn(`"index":0,"id":"a",`, "A", `{}`), fn(`"index":0,"id":"b",`, "A", `{}`), fn(`"index":1,`, "A", `{}`)), finish("stop")), `end "" A{} A{} A{}`},
	{"unknown ending", chat, events(hi, calls(fn("", "A", "{}")), finish("tired")), `unknown "hi" A{}`},
	{"malformed call", chat, events(calls(fn("", "A", "{}")), finish("function_call_filter: MALFORMED_FUNCTION_CALL")), `unknown ""`},
	{"a call, then filtered", chat, events(calls(fn("", "A", "{}")), finish("content_filter")), `refusal ""`},
	{"refusal", chat, events(`{"choices":[{"delta":{"refusal":"no"}}]}`, finish("stop"), done), `refusal "no"`},
	{"filtered", chat, events(finish("content_filter"), done), `refusal ""`},
	{"just ends", chat, events(calls(fn("", "A", "{}"))), "network"},
	{"half a call, then DONE", chat, events(calls(fn("", "A", `{"x`)), done), "network"},
	{"only DONE", chat, events(done), "network"},
	{"error after a call", chat, events(calls(fn("", "A", "{}")), finish("stop"), `{"error":{"message":"boom"}}`, done), "network"},
	{"finish reason error", chat, events(hi, finish("error"), done), "network"},
	{"not JSON", chat, events(hi, `{"choi`), "decode"},

	{"deltas alone", responses, events(`{"type":"response.output_text.delta","delta":"hi"}`, item("added", `{"type":"function_call","name":"A"}`),
		`{"type":"response.function_call_arguments.delta","delta":"{}"}`, completed), `end "hi" A{}`},
	{"interleaved calls", responses, events(item("added", `{"type":"function_call","id":"i","name":"A"}`), item("added", `{"type":"function_call","id":"j","name":"A"}`),
		`{"type":"response.function_call_arguments.delta","item_id":"i","delta":"{\"x\":1}"}`,
		`{"type":"response.function_call_arguments.done","item_id":"j","arguments":"{\"x\":2}"}`, completed), twoCalls},
	{"finished items alone", responses, events(item("done", callItem), item("done", strings.Replace(callItem, ":1", ":2", 1)), item("done", `{"type":"web_search_call","content":7}`), completed), twoCalls},
	{"the last event alone", responses, events(`{"type":"response.completed","response":{"output":[` + callItem + `]}}`), `end "" A{"x":1}`},
	{"ids that change", responses, events(item("done", callItem), `{"type":"response.completed","response":{"output":[`+strings.Replace(callItem, "c1", "c2", 1)+`]}}`), `end "" A{"x":1}`},
	{"plain body", responses, `{"status":"completed","error":null,"output":[{"type":"message","content":[{"type":"output_text","text":"hi"}]},` + callItem + `]}`, `end "hi" A{"x":1}`},
	{"length", responses, events(item("done", `{"type":"function_call","name":"A","arguments":"{\"x"}`), `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), `length ""`},
	{"a call sent twice", responses, events(item("done", callItem), item("done", callItem), completed), `end "" A{"x":1}`},
	{"unknown ending", responses, events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_messages"}}}`), `unknown ""`},
	{"refusal", responses, `{"output":[{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]}`, `refusal "no"`},
	{"just ends", responses, events(item("done", callItem)), "network"},
	{"error event", responses, events(item("done", callItem), `{"type":"error","code":"server_error","message":"boom"}`, completed), "network"},
	{"failed", responses, events(`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}`), "overflow"},
	{"failed with no cause", responses, events(`{"type":"response.failed","response":{}}`), "network"},

	{"text and calls", anthropic, events(block(0, `{"type":"text","text":"h"}`), `{"type":"ping"}`, blockDelta(0, "text", "i"), block(1, toolUse), blockDelta(1, "partial_json", `{"x"`),
		blockDelta(1, "partial_json", ":1}"), block(2, toolUse), blockDelta(2, "partial_json", ""), stopReason("end_turn"), stop), `end "hi" A{"x":1} A{}`},
	{"index 0 for all", anthropic, events(block(0, toolUse), blockDelta(0, "partial_json", `{"x":1}`), block(0, toolUse), blockDelta(0, "partial_json", `{"x":2}`), stop), twoCalls},
	{"plain body", anthropic, `{"content":[{"type":"text","text":"hi"},{"type":"tool_use","name":"A","input":{"x":1}}],"stop_reason":"tool_use"}`, `end "hi" A{"x":1}`},
	{"length", anthropic, events(block(0, toolUse), blockDelta(0, "partial_json", `{"x`), stopReason("max_tokens"), stop), `length ""`},
	{"length before any argument", anthropic, events(block(0, toolUse), stopReason("max_tokens"), stop), `length ""`},
	{"refusal", anthropic, events(block(0, toolUse), blockDelta(0, "partial_json", `{}`), stopReason("refusal"), stop), `refusal ""`},
	{"schema not kept", anthropic, events(block(0, toolUse), blockDelta(0, "partial_json", `{}`), stopReason("schema_enforcement_failed"), stop), `unknown ""`},
	{"a call sent twice", anthropic, events(block(0, toolUse), block(1, toolUse), stopReason("tool_use"), stop), `end "" A{}`},
	{"just ends", anthropic, events(block(0, toolUse), stopReason("tool_use")), "network"},
	{"overloaded", anthropic, "event: error\n" + events(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), "rate_limit"},
}

var earlier = &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "old", Name: "A", Args: "{}"}}}

// receive checks what must hold for any reply, and describes it.
func receive(t *testing.T, m llm.Model) (*llm.Reply, string) {
	var announced []string
	reply, err := m.Stream(t.Context(), &llm.Request{NoRetry: true, Messages: []*llm.Message{earlier}, Tools: []llm.ToolSpec{{Name: "Bash"}}},
		llm.Observer{Call: func(c llm.ToolCall) { announced = append(announced, c.ID) }})
	if e, ok := errors.AsType[*llm.Error](err); ok && reply == nil {
		return nil, string(e.Kind)
	} else if err != nil {
		t.Fatalf("got %+v with %v", reply, err)
	}
	summary := fmt.Sprintf("%s %q", reply.Stop, reply.Message.Text)
	taken := []string{"", "old"}
	for _, c := range reply.Message.Calls {
		if slices.Contains(taken, c.ID) || !slices.Contains(announced, c.ID) {
			t.Errorf("the id %q is taken, or not among those announced: %q", c.ID, announced)
		}
		taken = append(taken, c.ID)
		summary += " " + c.Name + c.Args
	}
	return reply, summary
}

func TestReplies(t *testing.T) {
	for _, c := range replies {
		t.Run(c.api+"/"+c.name, func(t *testing.T) {
			s := serve(t, c.body)
			m := s.model(t, llm.Endpoint{API: c.api})
			if _, got := receive(t, m); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func recording(t testing.TB, api string) string {
	data, err := os.ReadFile("testdata/llama.cpp-" + strings.TrimSuffix(api, "_completions") + ".sse")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The recordings are llama-server's own bytes, from build 9222.
func TestRecordedStreams(t *testing.T) {
	for _, api := range apis {
		s := serve(t, recording(t, api))
		m := s.model(t, llm.Endpoint{API: api})
		reply, got := receive(t, m)
		if got != `end "" Bash{"command": "echo hi > hello.txt"}` || reply.Usage.InputTokens != 265 || reply.Usage.OutputTokens != 35 {
			t.Fatalf("%s: got %s, %+v", api, got, reply)
		}

		// Wherever it is cut, the reply is whole or it is an error.
		whole := s.body
		for n := 0; n < len(whole); n += 29 {
			s.mu.Lock()
			s.body = whole[:n]
			s.mu.Unlock()
			if reply, cut := receive(t, m); reply != nil && (cut != got || !strings.Contains(whole[:n], `"finish_reason":"tool_calls"`) && n < len(whole)-2) {
				t.Errorf("%s cut at byte %d: %s", api, n, cut)
			}
		}
	}
}

func TestUsageCountsCachedTokensAsInput(t *testing.T) {
	for api, body := range map[string]string{
		chat:      events(hi, finish("stop"), `{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":80,"cache_write_tokens":15}}}`, done),
		responses: events(`{"type":"response.completed","response":{"usage":{"input_tokens":100,"output_tokens":7,"input_tokens_details":{"cached_tokens":80,"cache_write_tokens":15}}}}`),
		anthropic: events(`{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_creation_input_tokens":15,"cache_read_input_tokens":80,"output_tokens":1}}}`, stopReason("end_turn"), stop),
	} {
		if reply, _ := receive(t, serve(t, body).model(t, llm.Endpoint{API: api})); reply.Usage != (llm.Usage{InputTokens: 100, OutputTokens: 7, CachedTokens: 80, CacheWriteTokens: 15}) {
			t.Errorf("%s: %+v", api, reply.Usage)
		}
	}
}

func TestThinkingThatOnlyTheTotalShowsIsOutput(t *testing.T) {
	body := events(hi, finish("stop"), `{"choices":[],"usage":{"prompt_tokens":35,"completion_tokens":12,"total_tokens":126}}`, done)
	if reply, _ := receive(t, serve(t, body).model(t, llm.Endpoint{API: chat})); reply.Usage.OutputTokens != 91 {
		t.Errorf("%+v", reply.Usage)
	}
}

func TestThinkTagsAreReasoningHoweverTheyAreSplit(t *testing.T) {
	for _, c := range []struct{ text, reasoning, answer string }{
		{"\n<think>é, hm</think>\n\nyes <think>", "é, hm", "yes <think>"},
		{"[THINK]never closed", "never closed", ""},
		{" <thin", "", " <thin"},
		{"use <think> and </think>", "", "use <think> and </think>"},
	} {
		for _, pieces := range [][]string{{c.text}, strings.Split(c.text, "")} {
			var chunks []string
			for _, piece := range pieces {
				chunks = append(chunks, fmt.Sprintf(`{"choices":[{"delta":{"content":%q}}]}`, piece))
			}
			var reasoning, shown string
			reply, err := serve(t, events(append(chunks, finish("stop"))...)).model(t, llm.Endpoint{}).Stream(t.Context(), &llm.Request{},
				llm.Observer{Text: func(s string) { shown += s }, Reasoning: func(s string) { reasoning += s }})
			if err != nil || reasoning != c.reasoning || shown != c.answer || reply.Message.Text != c.answer {
				t.Errorf("%q: got %q, %q, %v", pieces, reasoning, shown, err)
			}
		}
	}
	shown := ""
	reply, err := serve(t, events(block(0, `{"type":"text","text":" "}`), block(1, `{"type":"text","text":"<think>"}`), stop)).model(t, llm.Endpoint{API: anthropic}).
		Stream(t.Context(), &llm.Request{}, llm.Observer{Text: func(s string) { shown += s }})
	if err != nil || shown != " <think>" || reply.Message.Text != shown {
		t.Errorf("a later text: %q, %v", shown, err)
	}
	m := serve(t, `{"choices":[{"message":{"content":"hm\n</think>\n\nyes"}}]}`).model(t, llm.Endpoint{})
	for prompt, want := range map[string]string{"hello": "yes", "echo '</think>'": "hm\n</think>\n\nyes"} {
		if reply, err := m.Stream(t.Context(), &llm.Request{Messages: []*llm.Message{user(prompt)}}, llm.Observer{}); err != nil || reply.Message.Text != want {
			t.Errorf("a lone closing tag after %q: %+v, %v", prompt, reply, err)
		}
	}
}

func TestACallIsAnnouncedBeforeTheReplyEnds(t *testing.T) {
	for api, body := range map[string]string{
		chat:      events(calls(fn(`"id":"c1",`, "A", `{"x":1}`)), calls(fn(`"id":"c2",`, "A", `{"x`))),
		responses: events(item("done", callItem)),
		anthropic: events(block(0, toolUse), blockDelta(0, "partial_json", `{"x":1}`)),
	} {
		var got []llm.ToolCall
		_, err := serve(t, body).model(t, llm.Endpoint{API: api}).Stream(t.Context(), &llm.Request{NoRetry: true},
			llm.Observer{Call: func(c llm.ToolCall) { got = append(got, c) }})
		if err == nil || !slices.Equal(got, []llm.ToolCall{{ID: "c1", Name: "A", Args: `{"x":1}`}}) {
			t.Errorf("%s: got %v, %v", api, got, err)
		}
	}
}

// FuzzReply checks that whatever a server sends, the history can be sent back.
func FuzzReply(f *testing.F) {
	for _, c := range replies {
		f.Add(c.body)
	}
	for _, c := range thoughts {
		f.Add(c.body)
	}
	s := serve(f, "")
	var models []llm.Model
	for _, api := range apis {
		models = append(models, s.model(f, llm.Endpoint{API: api}))
	}
	f.Fuzz(func(t *testing.T, body string) {
		s.mu.Lock()
		s.body = body
		s.mu.Unlock()
		for _, m := range models {
			if reply, _ := receive(t, m); reply != nil {
				if sent := s.send(t, m, llm.Request{Messages: []*llm.Message{user("hi"), reply.Message, user("more")}}); !json.Valid([]byte(sent)) {
					t.Errorf("the next request is not JSON: %s", sent)
				}
			}
		}
	})
}
