package script_test

import (
	"errors"
	"strings"
	"testing"

	"belay/internal/llm"
	"belay/internal/llm/provider"
	"belay/internal/llm/script"
)

type asker func(llm.Request) (*llm.Reply, error)

// eachAPI runs f with the real client of each API.
func eachAPI(t *testing.T, f func(*testing.T, *script.Server, asker)) {
	for _, api := range []string{script.Chat, script.Responses, script.Anthropic} {
		t.Run(api, func(t *testing.T) {
			s := new(script.Server)
			if err := s.Start(); err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			model, err := provider.New(llm.Endpoint{API: api, Model: "m", BaseURL: s.URL()})
			if err != nil {
				t.Fatal(err)
			}
			f(t, s, func(req llm.Request) (*llm.Reply, error) {
				req.NoRetry = true
				return model.Stream(t.Context(), &req, llm.Observer{})
			})
		})
	}
}

func prompt(system, text string) llm.Request {
	return llm.Request{System: system, Messages: []*llm.Message{{Role: llm.User, Text: text}}}
}

func TestConversation(t *testing.T) {
	eachAPI(t, func(t *testing.T, s *script.Server, ask asker) {
		const text = "Ich läse zuerst die größte Datei."
		s.Play(
			script.Step{Expect: "fix it", Reasoning: "Two things.", Text: text, Usage: llm.Usage{InputTokens: 90, OutputTokens: 7, CachedTokens: 30},
				Calls: []script.Call{{Name: "Read", Args: map[string]string{"file_path": "a<b>.txt"}}, {Name: "Todo"}}},
			script.Step{Expect: "second", Reject: "fix it", Text: "Cut", Length: true})
		req := prompt("Be brief.", "fix it")
		req.Tools = []llm.ToolSpec{{Name: "Read", Schema: []byte(`{"type":"object"}`)}}
		reply, err := ask(req)
		if err != nil {
			t.Fatal(err)
		}
		calls := reply.Message.Calls
		if reply.Message.Text != text || len(calls) != 2 || calls[0].Args != `{"file_path":"a<b>.txt"}` ||
			reply.Usage != (llm.Usage{InputTokens: 90, OutputTokens: 7, CachedTokens: 30}) {
			t.Fatalf("got %+v, %+v", reply.Message, reply.Usage)
		}
		req.Messages = append(req.Messages, reply.Message,
			&llm.Message{Role: llm.Tool, Results: []llm.ToolResult{{ID: calls[0].ID, Text: "first"}, {ID: calls[1].ID, Text: "second"}}})
		if reply, err = ask(req); err != nil || reply.Stop != llm.StopLength {
			t.Fatalf("got %+v, %v", reply, err)
		}
		sent := s.Requests()[1]
		if sent.System != "Be brief." || !sent.Offers("Read") || len(sent.Messages) != 3 || len(sent.Results) != 2 ||
			sent.Input != "first\nsecond" || !strings.Contains(sent.Text(), text) {
			t.Errorf("recorded %+v", sent)
		}
	})
}

func TestJudgeUsesNoStep(t *testing.T) {
	eachAPI(t, func(t *testing.T, s *script.Server, ask asker) {
		s.Play(script.Step{Text: "unused"})
		reply, err := ask(prompt("Give a verdict.", "ls"))
		if err != nil || !strings.Contains(reply.Message.Text, `"verdict":"allow"`) || len(s.Judged()) != 1 || len(s.Drop()) != 1 {
			t.Errorf("got %+v, %v", reply, err)
		}
	})
}

func TestFaults(t *testing.T) {
	eachAPI(t, func(t *testing.T, s *script.Server, ask asker) {
		for kind, step := range map[llm.Kind]script.Step{
			llm.KindAuth: {Status: 401}, llm.KindRateLimit: {Status: 429}, llm.KindNetwork: {Text: strings.Repeat("word ", 20), Cut: true},
		} {
			s.Play(step)
			_, err := ask(prompt("", "go"))
			if e, ok := errors.AsType[*llm.Error](err); !ok || e.Kind != kind {
				t.Errorf("got %v, want %s", err, kind)
			}
		}
		if err := s.Err(); err != nil {
			t.Errorf("a scripted fault is no error of the script: %v", err)
		}
	})
}

func TestStrayRequestsAreReported(t *testing.T) {
	eachAPI(t, func(t *testing.T, s *script.Server, ask asker) {
		s.Play(script.Step{Expect: "stop"}, script.Step{Reject: "go"})
		unanswered := prompt("", "go")
		unanswered.Messages = append(unanswered.Messages, &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "c", Name: "Read", Args: "{}"}}})
		for _, c := range []struct {
			req  llm.Request
			want string
		}{
			{prompt("", "go"), `expected "stop"`}, {prompt("", "go"), `did not expect "go"`},
			{prompt("", "go"), "no step is left"}, {unanswered, "has no result"},
		} {
			if _, err := ask(c.req); err == nil || !strings.Contains(s.Err().Error(), c.want) {
				t.Errorf("got %v and %v, want %s", err, s.Err(), c.want)
			}
		}
	})
}
