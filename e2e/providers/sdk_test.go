package providers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm"
	"belay/internal/llm/anthropic"
	"belay/internal/llm/chat"
	"belay/internal/llm/responses"
	"belay/internal/llm/script"
	"belay/internal/llm/wire"
	"belay/internal/testenv"
)

type sample struct {
	API  string          `json:"api"`
	Body json.RawMessage `json:"body"`
	// fault is what the check must find. Samples that have one show that it can fail.
	fault string
}

func TestRequestsFitTheVendorsSDKTypes(t *testing.T) {
	python := os.Getenv("BELAY_TEST_SDK_PYTHON")
	if python == "" {
		testenv.Skip(t, "BELAY_TEST_SDK_PYTHON does not name a Python that has the anthropic and openai packages")
	}
	var samples []sample
	for _, api := range apis {
		samples = append(append(samples, sentByBelay(t, api)...), sentToVendor(api)...)
		body := string(samples[len(samples)-1].Body)
		samples = append(samples,
			sample{api, []byte(strings.Replace(body, `"stream":`, `"streem":`, 1)), "streem: unknown"},
			sample{api, []byte(strings.Replace(body, `"role":"user"`, `"role":"usr"`, 1)), ".0."})
	}
	var in, stderr bytes.Buffer
	for _, s := range samples {
		testenv.Must(t, json.NewEncoder(&in).Encode(s))
	}
	cmd := exec.CommandContext(t.Context(), python, "-B", "testdata/sdk_types.py")
	cmd.Stdin, cmd.Stderr = &in, &stderr
	out, err := cmd.Output()
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(lines) != len(samples) {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	for i, s := range samples {
		if (lines[i] == "[]") != (s.fault == "") || !strings.Contains(lines[i], s.fault) {
			t.Errorf("%s: %s\nin %.2000s", s.API, lines[i], s.Body)
		}
	}
}

// sentByBelay runs a session with belay's real tools, its judge, a failed call and a resume.
func sentByBelay(t *testing.T, api string) (samples []sample) {
	e := harness.New(t)
	e.Setenv("MODEL_API", api)
	e.Settings("")
	first := script.Step{Text: "First.", Calls: []script.Call{{Name: "Bash", Args: `{"command":"touch a"}`}, {Name: "no such", Args: `{"x`}}}
	if api != script.Chat { // OpenAI sends no reasoning there, so its types have no place for any.
		first.Reasoning = "Let me see."
	}
	e.Model.Play(first, script.Step{Text: "Done."}, script.Step{Text: "Again."})
	e.Run("run", "go").Want(0)
	e.Run("run", "--continue", "--mode", "plan", "again").Want(0)
	if len(e.Model.Judged()) == 0 {
		t.Error("the judge was not asked")
	}
	for _, r := range append(e.Model.Requests(), e.Model.Judged()...) {
		samples = append(samples, sample{API: api, Body: []byte(r.Body)})
	}
	return samples
}

// sentToVendor encodes what the vendor's own host would get, at each effort, and
// again after each way of asking for that effort has been refused.
func sentToVendor(api string) (samples []sample) {
	media := []llm.Part{llm.NewMedia("a", "image/png", []byte("a"), "", 1), llm.NewMedia("b", llm.PDF, []byte("b"), "", 1)}
	req := &llm.Request{
		Schema: []byte(`{"type":"object"}`), MaxTokens: 9000, Tools: []llm.ToolSpec{{Name: "A"}},
		Messages: []*llm.Message{
			{Role: llm.User, Text: "go", Media: media}, {Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "1", Name: "A", Args: "{}"}}},
			{Role: llm.Tool, Results: []llm.ToolResult{{ID: "1", Media: media}}}, {Role: llm.Assistant, Text: "From another model."}, {Role: llm.User},
		},
	}
	for _, effort := range []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"} {
		ep := llm.Endpoint{API: api, Model: "gpt", ReasoningEffort: effort, Temperature: new(0.5)}
		host, dialect := "api.openai.com", chat.New(ep)
		switch api {
		case script.Responses:
			dialect = responses.New(ep)
		case script.Anthropic:
			ep.Model, ep.Temperature = "claude", nil // Only older models take one, and the SDK no longer does.
			host, dialect = "api.anthropic.com", anthropic.New(ep)
		}
		refused := map[string]bool{}
		for _, next := range []wire.Option{{}, wire.ThinkingDisabled, wire.ThinkingBetweenTools, wire.AdaptiveThinking} {
			refused[fmt.Sprint(next)] = true
			body := dialect.Encode(req, func(o wire.Option) bool { return o.Suits(ep, host) && !refused[fmt.Sprint(o)] })
			samples = append(samples, sample{API: api, Body: body})
		}
	}
	return samples
}
