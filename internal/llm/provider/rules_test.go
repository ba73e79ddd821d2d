package provider_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"belay/internal/llm"
	"belay/internal/llm/provider"
)

// A picky is a model whose server refuses a request with the first complaint that
// applies. Each rule is a part of a body, and the complaint about it.
type picky struct {
	llm.Model
	sent chan string
}

func newPicky(t *testing.T, ep llm.Endpoint, reply string, rules ...string) picky {
	p := picky{sent: make(chan string, 100)}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.sent <- string(body)
		for i := 0; i < len(rules); i += 2 {
			if strings.Contains(string(body), rules[i]) {
				w.Header().Set("X-Should-Retry", "false")
				http.Error(w, rules[i+1], http.StatusBadRequest)
				return
			}
		}
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(s.Close)
	ep.BaseURL = s.URL
	var err error
	if p.Model, err = provider.New(ep); err != nil {
		t.Fatal(err)
	}
	return p
}

// ask returns the reply, the body that was taken, and the number of requests.
func (p picky) ask(t *testing.T, req llm.Request, obs llm.Observer) (reply *llm.Reply, body string, requests int) {
	t.Helper()
	reply, err := p.Stream(t.Context(), &req, obs)
	if err != nil {
		t.Fatal(err)
	}
	for ; len(p.sent) > 0; requests++ {
		body = <-p.sent
	}
	return reply, body, requests
}

// anyReply is a plain body that each API can read.
const anyReply = `{"choices":[{"message":{"content":"hi"}}],"output":[],"content":[]}`

func TestARefusedOptionGivesWayForGood(t *testing.T) {
	interrupted := llm.Request{Tools: tools, Messages: append(conversation(1), user("go on"))}
	schema := llm.Request{Schema: []byte(`{"type":"object"}`), MaxTokens: 4096}
	var many llm.Request
	for i := range 130 {
		many.Tools = append(many.Tools, llm.ToolSpec{Name: fmt.Sprint("t", i)})
	}
	const noDisabled, noBetween = `"thinking.type.disabled" is not supported`, `"thinking.type.between_tools" is not supported. Use "thinking.type.adaptive" and "output_config.effort"`
	for _, c := range []struct {
		name, api, effort string
		req               llm.Request
		rules             []string
		want, warning     string
	}{
		{"user after tool", chat, "", interrupted, []string{`"c0"},{"content":"go on"`, "Unexpected role 'user' after role 'tool'"}, `{"content":"(empty)","role":"assistant"},{"content":"go on"`, ""},
		{"call ids", chat, "", interrupted, []string{`"c0"`, "Tool call id was c0 but must be a-z, A-Z, 0-9, with a length of 9."}, `"tool_call_id":"122c59708"`, ""},
		{"another model's reply", chat, "", interrupted, []string{`null,"role"`, "The `reasoning_content` in the thinking mode must be passed back to the API."}, `"reasoning_content":""`, ""},
		{"another model's call", chat, "", interrupted, []string{`[{"function":{"arguments"`, "Function call is missing a thought_signature"}, `"thought_signature":"skip`, ""},
		{"many tools", chat, "", many, []string{`"t128"`, "Invalid 'tools': array too long. Expected an array with maximum length 128"}, `"t127"`, "first 128"},
		{"summaries", responses, "low", schema, []string{`"summary"`, "verify to generate reasoning summaries"}, `"reasoning":{"effort":"low"}`, ""},
		{"cache key", responses, "", schema, []string{"prompt_cache_key", "unknown field prompt_cache_key"}, `"format":{"name":"reply"`, ""},
		{"an older Claude", anthropic, "high", schema, []string{"adaptive", "adaptive thinking is not supported on this model"}, `{"budget_tokens":2048,"display":"summarized","type":"enabled"}`, ""},
		{"no thinking", anthropic, "none", schema, nil, `"thinking":{"type":"disabled"}`, ""},
		{"no thinking, by its other name", anthropic, "none", schema, []string{"disabled", noDisabled}, `"thinking":{"type":"between_tools"}`, ""},
		{"always thinking", anthropic, "none", schema, []string{"disabled", noDisabled, "between_tools", noBetween}, `"output_config":{"effort":"low","format"`, "cannot turn thinking off"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPicky(t, llm.Endpoint{API: c.api, ReasoningEffort: c.effort}, anyReply, c.rules...)
			var warnings string
			for _, want := range []int{1 + len(c.rules)/2, 1} {
				if _, body, n := p.ask(t, c.req, llm.Observer{Warn: func(s string) { warnings += s }}); n != want || !strings.Contains(body, c.want) {
					t.Errorf("request %d of %d: %s", n, want, body)
				}
			}
			if strings.Count(warnings, c.warning) != 1 {
				t.Errorf("warnings: %q", warnings)
			}
		})
	}
}

func TestAnEffortThatTheModelLacksIsTheUsersToChange(t *testing.T) {
	p := newPicky(t, llm.Endpoint{API: anthropic, ReasoningEffort: "xhigh"}, anyReply, "xhigh", "This model does not support effort level 'xhigh'")
	if _, err := p.Stream(t.Context(), &llm.Request{}, llm.Observer{}); err == nil || !strings.Contains(err.Error(), "remove reasoning_effort") {
		t.Error(err)
	}
}

func TestOddPropertyNamesGoByAnAlias(t *testing.T) {
	req := llm.Request{
		Tools:    []llm.ToolSpec{{Name: "A", Schema: []byte(`{"properties":{"filter[name]":{},"a.b":{}},"required":["filter[name]"],"anyOf":[{}]}`)}},
		Messages: []*llm.Message{user("hi"), {Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "c", Name: "A", Args: `{"filter[name]":0}`}}}},
	}
	ep := llm.Endpoint{API: anthropic}
	var sent struct {
		Tools []struct {
			Schema struct{ Required []string } `json:"input_schema"`
		}
	}
	if err := json.Unmarshal([]byte(send(t, ep, req)), &sent); err != nil {
		t.Fatal(err)
	}
	call := fmt.Sprintf(`{"content":[{"type":"tool_use","name":"A","input":{%q:1,"a.b":2}}]}`, sent.Tools[0].Schema.Required[0])
	var early llm.ToolCall
	reply, body, _ := newPicky(t, ep, call, "filter[", "bad key", `"anyOf":`, "bad schema").ask(t, req, llm.Observer{Call: func(c llm.ToolCall) { early = c }})
	if got := reply.Message.Calls[0]; got != early || got.Args != `{"a.b":2,"filter[name]":1}` || !strings.Contains(body, `"a.b":{}`) {
		t.Errorf("got %+v, announced as %+v, for %s", got, early, body)
	}
	if body := send(t, llm.Endpoint{API: chat}, req); strings.Count(body, "filter[name]") != 3 {
		t.Errorf("a provider with no such rule was sent %s", body)
	}
}

func TestRefusedReasoningIsLeftOutFromThenOn(t *testing.T) {
	for api, c := range map[string]struct{ reply, complaint string }{
		chat:      {`{"choices":[{"message":{"content":"hi","reasoning_content":"AGE"}}]}`, "words that belay has never seen"},
		anthropic: {`{"content":[{"type":"thinking","signature":"AGE"},{"type":"text","text":"hi"}]}`, "Invalid `signature` in `thinking` block."},
		responses: {`{"output":[{"type":"reasoning","encrypted_content":"AGE"},` + callItem + `]}`, `{"error":{"code":"invalid_encrypted_content"}}`},
	} {
		model := func(age string) picky {
			return newPicky(t, llm.Endpoint{API: api}, strings.Replace(c.reply, "AGE", age, 1), "STALE", c.complaint)
		}
		messages := []*llm.Message{user("hi")}
		for i, step := range []struct {
			age             string
			requests, fresh int
		}{{"STALE", 1, 0}, {"FRESH", 2, 0}, {"FRESH", 1, 1}, {"FRESH", 1, 2}} {
			reply, body, n := model(step.age).ask(t, llm.Request{Messages: messages}, llm.Observer{})
			if n != step.requests || strings.Count(body, "FRESH") != step.fresh {
				t.Errorf("%s, step %d, request %d: %s", api, i, n, body)
			}
			var stored llm.Message // as after a resume
			if data, _ := json.Marshal(reply.Message); json.Unmarshal(data, &stored) != nil {
				t.Fatal(string(data))
			}
			messages = append(messages, &stored, user("more"))
		}
	}
}
