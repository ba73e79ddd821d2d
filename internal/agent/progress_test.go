package agent

import (
	"strings"
	"testing"

	"belay/internal/llm"
)

func TestWhatCountsAsAnAnswer(t *testing.T) {
	const call = `{"name": "Read", "arguments": {"file_path": "a"}}`
	check := func(reply llm.Reply, text string) *setback {
		reply.Message = &llm.Message{Text: text}
		return unfinished(&reply, []llm.ToolSpec{{Name: "Read"}})
	}
	for _, text := range []string{
		"", " \n", call, "[" + call + "]", "I will read it.\n```json\n" + call + "\n```",
		"Let me look. <tool_call>\n{\"name\": \"Open\", \"argu",
		"<tool_call>Read<arg_key>file_path</arg_key>",
		"<function=Read>\n<parameter=file_path>a</parameter>",
		`<invoke name="Read">`, `[TOOL_CALLS]Read[ARGS]{}`, `<|python_tag|>{"name"`,
		"<｜tool▁call▁begin｜>Read", "<|channel|>commentary to=functions.Read",
		"{'type': 'function', 'function': {'name': 'Read', 'arguments': {'file_path': 'a'}}}", `{"arguments": {}, "name": "Read"}`,
		"<tools>" + call + "</tools>", "```xml\n<tool_call>" + call + "</tool_call>\n```",
		`[Read(file_path="a")]`, `<|tool_call_start|>[Read(file_path="a")]<|tool_call_end|>`, "```tool_code\nprint(default_api.Read(file_path='a'))\n```",
	} {
		if check(llm.Reply{Stop: llm.StopEnd}, text) == nil {
			t.Errorf("%q passes as an answer", text)
		}
	}
	for _, text := range []string{
		"Done.", "I used Read(file_path='a')", "The parser looks for <tool_call> tags.", "It now accepts `<function=Read>`.",
		"```\n<tool_call>\n" + call + "\n</tool_call>\n```\nThat is the format.",
		`{"name": "get_weather", "arguments": {}}`, `{"name": "Read", "count": 3}`,
	} {
		if s := check(llm.Reply{Stop: llm.StopEnd}, text); s != nil {
			t.Errorf("%q is no answer: %v", text, s.err)
		}
	}
	if s := check(llm.Reply{Stop: llm.StopUnknown, Reason: "odd"}, "Done."); s == nil || !strings.Contains(s.err.Error(), `"odd"`) {
		t.Errorf("an unknown finish reason gives %v", s)
	}
}

func TestRepeats(t *testing.T) {
	// Each step is ARGUMENTS=RESULT. In want, w is a warning and S is the stop.
	for steps, want := range map[string]string{
		"a= a= a= a= a= a=":                               "..wwwS",
		"a= b= a= b= a= b= a= b= a= b= a=":                "....wwwwwwS",
		"t=0.03s t=0.04s t=1.25s":                         "..w",
		"t=fail e1= t=fail e2= t=fail e3= t=fail":         ".......",
		"t=/output-1.log t=/output-2.log t=/output-3.log": "..w",
		`{"reason":"a"}= {"reason":"b"}= {"reason":"c"}=`: "..w",
		"poll=1% poll=2% poll=3% poll=4%":                 "....",
		"a= a= a= b= a=":                                  "..w..",
	} {
		r, got := newRepeats(), ""
		for step := range strings.FieldsSeq(steps) {
			args, result, _ := strings.Cut(step, "=")
			switch s, last := r.check([]llm.ToolCall{{Name: "Bash", Args: args}}, []llm.ToolResult{{Text: result}}); {
			case last:
				got += "S"
			case s != nil:
				got += "w"
			default:
				got += "."
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", steps, got, want)
		}
	}
}
