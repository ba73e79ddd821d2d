package gate

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/internal/llm"
	"belay/internal/tool"
)

func TestFamiliarSpellings(t *testing.T) {
	for _, c := range []struct{ tool, args, want, remark string }{
		{"Bash", `{"cmd":"ls","cwd":"a","run_in_background":true,"description":"d"}`, `{"background":true,"command":"ls","reason":"d","workdir":"a"}`, ""},
		{"Bash", `{"command":["bash","-lc","a | b"],"timeout_ms":1500}`, `{"command":"a | b","timeout":1.5}`, ""},
		{"Bash", `{"command":["echo","a; b"],"dangerouslyDisableSandbox":false}`, `{"command":"echo 'a; b'"}`, ""},
		{"Bash", `{"timeout":120000}`, `{"timeout":120}`, "milliseconds"},
		{"Bash", `{"timeout":1800,"dangerouslyDisableSandbox":true}`, `{"dangerouslyDisableSandbox":true,"timeout":1800}`, ""},
		{"Job", `{"session_id":1,"chars":"y"}`, `{"action":"send","id":1,"input":"y"}`, ""},
		{"Job", `{"task_id":"1","block":true}`, `{"action":"wait","id":"1"}`, ""},
		{"Todo", `{"todos":[{"content":"a","activeForm":"A"},{"step":"b"}]}`, `{"items":[{"content":"a"},{"content":"b"}]}`, ""},
		{"Task", `{"subagent_type":"Explore","description":"d","model":"haiku"}`, `{"agent":"explore"}`, "model was not used"},
		{"Task", `{"subagent_type":"worker"}`, `{"agent":"worker"}`, ""},
		{"Patch", `{"file_path":"f","edits":[{"content":""}]}`, `{"edits":[{"content":"","file_path":"f"}]}`, ""},
		{"Ask", `{"questions":[{"question":"q","header":"h","multiSelect":false,"options":[{"label":"a","description":"b"}]}]}`, `{"options":["a: b"],"question":"q"}`, ""},
	} {
		args, _ := decode([]byte(c.args))
		remarks, err := respell(c.tool, args.(map[string]any), &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"agent": {Enum: []any{"worker"}}}})
		got, _ := json.Marshal(args)
		if said := strings.Join(remarks, ""); err != nil || string(got) != c.want || !strings.Contains(said, c.remark) || c.remark == "" && said != "" {
			t.Errorf("%s %s gave %s, %q, %v", c.tool, c.args, got, remarks, err)
		}
	}
}

func TestUnknownArgumentsAreRefusedByName(t *testing.T) {
	def := tool.Tool{ToolSpec: llm.ToolSpec{Name: "Bash", Schema: json.RawMessage(
		`{"type":"object","properties":{"command":{"type":"string"},"list":{"items":{"properties":{"a":{}}}}}}`)}}
	var g Gate
	for args, want := range map[string]string{
		`{"command":"a","dry_run":true}`: `"dry_run"`, `{"Command":"a"}`: `"Command"`, `{"list":[{"b":1}]}`: `"b"`, `{"command":"a","cmd":"b"}`: "differ",
	} {
		if _, _, err := g.arguments(def, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", args, err)
		}
	}
	if _, _, err := g.arguments(def, `{"command":"a","dry_run":null}`); err != nil {
		t.Error(err)
	}
	def.Source = "mcp"
	if got, _, err := g.arguments(def, `{"cmd":"b"}`); err != nil || string(got) != `{"cmd":"b"}` {
		t.Errorf("a server's own arguments became %s, %v", got, err)
	}
}
