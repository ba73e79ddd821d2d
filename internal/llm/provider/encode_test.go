package provider_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"belay/internal/llm"
	"belay/internal/llm/wire"
)

var tools = []llm.ToolSpec{{Name: "A", Description: "does a", Schema: []byte(`{"type":"object"}`)}}

func wantJSON(t *testing.T, got, want string) {
	t.Helper()
	var g, w any
	if err := json.Unmarshal([]byte(want), &w); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(got), &g); err != nil || !reflect.DeepEqual(g, w) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// history returns the conversation in a request's body.
func history(t *testing.T, body string) string {
	t.Helper()
	var req struct{ Messages, Input json.RawMessage }
	if err := json.Unmarshal([]byte(body), &req); err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	return string(req.Messages) + string(req.Input)
}

func TestRequests(t *testing.T) {
	req := llm.Request{System: "be brief", Tools: tools, MaxTokens: 5000, Messages: []*llm.Message{
		user(`say "a"`), user(""),
		{Role: llm.Assistant, Text: " ", Calls: []llm.ToolCall{{ID: "fn.A:0", Name: "A", Args: `{"x":1,}`}, {ID: "b", Name: "no such", Args: `{"x`}}},
		{Role: llm.Tool, Results: []llm.ToolResult{{ID: "fn.A:0"}, {ID: "b", Text: "bad", Failed: true}}},
		user("go on"), {Role: llm.Assistant}, user("well?"),
	}}
	const mark = `"cache_control":{"type":"ephemeral"}`
	for api, want := range map[string]string{
		chat: `{"model":"m","stream":true,"stream_options":{"include_usage":true},"max_tokens":5000,"reasoning_effort":"low",
			"tools":[{"type":"function","function":{"name":"A","description":"does a","parameters":{"type":"object"}}}],
			"messages":[{"role":"system","content":"be brief"},{"role":"user","content":"say \"a\"\n\n(empty)"},
			{"role":"assistant","content":null,"tool_calls":[{"id":"fn.A:0","type":"function","function":{"name":"A","arguments":"{\"x\":1}"}},
				{"id":"b","type":"function","function":{"name":"invalid_tool_name","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"fn.A:0","content":"(empty)"},{"role":"tool","tool_call_id":"b","content":"bad"},
			{"role":"user","content":"go on"},{"role":"assistant","content":"(empty)"},{"role":"user","content":"well?"}]}`,
		responses: `{"model":"m","stream":true,"store":false,"prompt_cache_key":"KEY","instructions":"be brief","include":["reasoning.encrypted_content"],
			"max_output_tokens":5000,"reasoning":{"effort":"low","summary":"auto"},
			"tools":[{"type":"function","name":"A","description":"does a","parameters":{"type":"object"},"strict":false}],
			"input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"say \"a\""}]},
			{"type":"message","role":"user","content":[{"type":"input_text","text":"(empty)"}]},
			{"type":"message","id":"msg_2","role":"assistant","status":"completed","content":[{"type":"output_text","text":" ","annotations":[]}]},
			{"type":"function_call","call_id":"ID","name":"A","arguments":"{\"x\":1}"},{"type":"function_call","call_id":"b","name":"invalid_tool_name","arguments":"{}"},
			{"type":"function_call_output","call_id":"ID","output":"(empty)"},{"type":"function_call_output","call_id":"b","output":"bad"},
			{"type":"message","role":"user","content":[{"type":"input_text","text":"go on"}]},{"type":"message","role":"user","content":[{"type":"input_text","text":"well?"}]}]}`,
		anthropic: `{"model":"m","stream":true,"max_tokens":5000,"system":[{"type":"text","text":"be brief",` + mark + `}],
			"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"low"},"tools":[{"name":"A","description":"does a","input_schema":{"type":"object"}}],
			"messages":[{"role":"user","content":[{"type":"text","text":"say \"a\""},{"type":"text","text":"(empty)"}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"ID","name":"A","input":{"x":1}},{"type":"tool_use","id":"b","name":"invalid_tool_name","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"ID","content":"(empty)"},{"type":"tool_result","tool_use_id":"b","content":"bad","is_error":true},{"type":"text","text":"go on",` + mark + `}]},
			{"role":"assistant","content":[{"type":"text","text":"(empty)"}]},{"role":"user","content":[{"type":"text","text":"well?",` + mark + `}]}]}`,
	} {
		t.Run(api, func(t *testing.T) {
			wantJSON(t, send(t, llm.Endpoint{API: api, Model: "m", ReasoningEffort: "low"}, req), strings.NewReplacer("ID", wire.PlainID("fn.A:0"), "KEY", wire.ConversationKey(&req)).Replace(want))
		})
	}
}

// thoughts lists replies with reasoning, and the history that must go back.
var thoughts = []struct{ name, api, body, want string }{
	{"reasoning_content", chat,
		events(`{"choices":[{"delta":{"reasoning_content":"SE"}}]}`, `{"choices":[{"delta":{"reasoning_content":"CRET <é>"}}]}`, calls(fn(`"id":"c1",`, "A", "{}")), finish("stop")),
		`[{"role":"assistant","content":null,"reasoning_content":"SECRET <é>","tool_calls":[{"id":"c1","type":"function","function":{"name":"A","arguments":"{}"}}]}]`},
	{"thought signature", chat,
		events(calls(fn(`"id":"c1",`, "A", "{}"), fn(`"id":"c2",`, "A", "{}")), calls(`{"id":"c2","extra_content":{"google":{"thought_signature":"SECRET"}}}`), finish("stop")),
		`[{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"A","arguments":"{}"}},
			{"id":"c2","type":"function","function":{"name":"A","arguments":"{}"},"extra_content":{"google":{"thought_signature":"SECRET"}}}]}]`},
	{"reasoning_details", chat,
		events(`{"choices":[{"delta":{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]}}]}`,
			`{"choices":[{"delta":{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"},{"type":"reasoning.text","index":0,"signature":"SECRET"},{"type":"reasoning.encrypted","data":"d"}]}}]}`, hi, finish("stop")),
		`[{"role":"assistant","content":"hi","reasoning":"ab","reasoning_details":[{"type":"reasoning.text","index":0,"text":"ab","signature":"SECRET"},{"type":"reasoning.encrypted","data":"d"}]}]`},
	{"encrypted item", responses,
		events(item("added", `{"type":"reasoning","id":"rs","encrypted_content":"early"}`), item("done", `{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"SECRET"}`),
			item("done", `{"type":"message","id":"m","phase":"commentary","content":[{"type":"output_text","text":"hi"}]}`),
			item("done", `{"type":"reasoning","id":"unstored","summary":[]}`), item("done", `{"type":"function_call","id":"fc","call_id":"c1","name":"A","arguments":"{}"}`),
			item("done", `{"type":"reasoning","id":"trailing","encrypted_content":"x"}`), completed),
		`[{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"SECRET"},
			{"type":"message","id":"m","phase":"commentary","role":"assistant","status":"completed","content":[{"type":"output_text","text":"hi","annotations":[]}]},
			{"type":"function_call","id":"fc","call_id":"c1","name":"A","arguments":"{}"}]`},
	{"encrypted only in the last event", responses,
		events(item("done", callItem), `{"type":"response.completed","response":{"output":[{"type":"reasoning","encrypted_content":"SECRET"},`+callItem+`]}}`),
		`[{"type":"reasoning","encrypted_content":"SECRET"},` + callItem + `]`},
	{"signed thinking", anthropic,
		events(block(0, `{"type":"thinking","thinking":"","signature":""}`), blockDelta(0, "thinking", "hm"), blockDelta(0, "signature", "SECRET"), block(1, `{"type":"text","text":"é"}`),
			block(2, `{"type":"redacted_thinking","data":"d"}`), block(3, `{"type":"text","text":"b"}`), block(4, toolUse), stop),
		`[{"role":"user","content":[{"type":"text","text":"(empty)"}]},{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"SECRET"},{"type":"text","text":"é"},
			{"type":"redacted_thinking","data":"d"},{"type":"text","text":"b"},` + toolUse + `]}]`},
}

func TestReasoningGoesBackOnlyToItsModel(t *testing.T) {
	for _, c := range thoughts {
		t.Run(c.name, func(t *testing.T) {
			ep := llm.Endpoint{API: c.api, Model: "m"}
			reply, _ := receive(t, serve(t, c.body).model(t, ep))
			stored, _ := json.Marshal(reply.Message)
			var resumed llm.Message
			if err := json.Unmarshal(stored, &resumed); err != nil {
				t.Fatal(err)
			}
			req := llm.Request{Messages: []*llm.Message{&resumed}}
			wantJSON(t, history(t, send(t, ep, req)), c.want)

			for _, api := range apis {
				other := llm.Endpoint{API: api, Model: "m"}
				if api == c.api {
					other.Model = "another"
				}
				if sent := send(t, other, req); strings.Contains(sent, "SECRET") {
					t.Errorf("%+v was sent %s", other, sent)
				}
			}
		})
	}
}

// The message is as version 1 of the session format stores it, with its text
// changed by redaction after the lengths were taken.
func TestAStoredMessageIsReplayed(t *testing.T) {
	var m llm.Message
	if err := json.Unmarshal([]byte(`{"role":"assistant","text":"é[redacted]","native":{"api":"anthropic","model":"m","data":[
		{"kind":"opaque","data":{"type":"thinking","thinking":"hm","signature":"s"}},{"kind":"text","bytes":1},{"kind":"text","bytes":40},{"kind":"call"}]}}`), &m); err != nil {
		t.Fatal(err)
	}
	wantJSON(t, history(t, send(t, llm.Endpoint{API: anthropic, Model: "m"}, llm.Request{Messages: []*llm.Message{user("hi"), &m}})),
		`[{"role":"user","content":[{"type":"text","text":"hi"}]},{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"s"},{"type":"text","text":"é[redacted]"}]}]`)
}

func conversation(turns int) []*llm.Message {
	messages := []*llm.Message{user("start")}
	for i := range turns {
		id := fmt.Sprint("c", i)
		messages = append(messages, &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: id, Name: "A", Args: `{"x":1}`}}},
			&llm.Message{Role: llm.Tool, Results: []llm.ToolResult{{ID: id, Text: strings.Repeat("a line of output\n", 60)}}})
	}
	return messages
}

func TestEachRequestExtendsTheOneBefore(t *testing.T) {
	messages := conversation(4)
	for _, api := range apis {
		before := ""
		for n := 1; n <= len(messages); n += 2 {
			body := send(t, llm.Endpoint{API: api}, llm.Request{System: "s", Tools: tools, Messages: messages[:n]})
			if marks := strings.Count(body, "cache_control"); marks > 4 {
				t.Errorf("%d cache marks; the API allows 4", marks)
			}
			body = strings.ReplaceAll(body, `"cache_control":{"type":"ephemeral"},`, "")
			if !strings.HasPrefix(body, strings.TrimSuffix(before, "]}")) {
				t.Errorf("%s:\n%s\ndoes not extend\n%s", api, body, before)
			}
			before = body
		}
	}
}
