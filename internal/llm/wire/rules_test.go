package wire_test

import (
	"strings"
	"testing"

	"belay/internal/llm"
	"belay/internal/llm/anthropic"
	"belay/internal/llm/chat"
	"belay/internal/llm/responses"
	"belay/internal/llm/wire"
)

func TestKnownServicesGetTheirRulesAtOnce(t *testing.T) {
	req := &llm.Request{Schema: []byte(`{}`), Tools: []llm.ToolSpec{{Name: "A"}}, Messages: []*llm.Message{
		{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "long_id", Name: "A", Args: "{}"}}},
		{Role: llm.Tool, Results: []llm.ToolResult{{ID: "long_id", Text: "x"}}}, {Role: llm.User, Text: "go on"},
	}}
	for _, c := range []struct {
		dialect                         func(llm.Endpoint) wire.Dialect
		host, model, effort, has, lacks string
	}{
		{chat.New, "localhost", "", "none", `"reasoning_effort":"none"`, "response_format|prompt_cache_key|reasoning_content|(empty)"},
		{chat.New, "api.openai.com", "", "", `"max_completion_tokens":9|prompt_cache_key|response_format|"temperature":0,`, "max_tokens"},
		{chat.New, "openrouter.ai", "anthropic/x", "", "cache_control", "response_format"},
		{chat.New, "notopenrouter.ai", "anthropic/x", "", `"max_tokens":9`, "cache_control"},
		{chat.New, "api.deepseek.com", "", "none", `"reasoning_content":""|"thinking":{"type":"disabled"}`, "reasoning_effort"},
		{chat.New, "api.mistral.ai", "", "", `{"content":"(empty)","role":"assistant"}`, "long_id"},
		{responses.New, "api.openai.com", "", "", `"reasoning":{"summary":"auto"}|"temperature":0,`, "instructions"},
		{responses.New, "api.openai.com", "", "none", `"reasoning":{"effort":"none"}`, "summary"},
		{anthropic.New, "api.anthropic.com", "claude-opus-5-5", "", `"thinking":{"display":"summarized","type":"adaptive"}`, "effort"},
		{anthropic.New, "api.anthropic.com", "claude-haiku-4-5", "", `"temperature":0,`, "thinking"},
	} {
		ep := llm.Endpoint{Model: c.model, ReasoningEffort: c.effort, MaxOutputTokens: 9, Temperature: new(0.0)}
		body := string(c.dialect(ep).Encode(req, func(o wire.Option) bool { return o.Suits(ep, c.host) }))
		for parts, want := range map[string]bool{c.has: true, c.lacks: false} {
			for part := range strings.SplitSeq(parts, "|") {
				if strings.Contains(body, part) != want {
					t.Errorf("%s %s: %s in %s", c.host, c.model, part, body)
				}
			}
		}
	}
}
