package gate

import (
	"bytes"
	"encoding/json"
	"testing"

	"belay/internal/llm"
	"belay/internal/tool"
)

// What hooks and rules are shown must be all that the tool can act on.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{
		`{"command":"ls"}`, `{"command":7,"Command":"rm x","count":"3.0",}`, `{"command":"a","command":"b","list":"[1]"}`, `{"count":null}`, `[`,
	} {
		f.Add(seed)
	}
	def := tool.Tool{ToolSpec: llm.ToolSpec{Name: "T", Schema: json.RawMessage(`{"type":"object","required":["command"],"properties":{` +
		`"command":{"type":"string"},"count":{"type":"integer"},"list":{"type":"array","items":{"type":"string"}}}}`)}}
	var g Gate
	f.Fuzz(func(t *testing.T, text string) {
		args, _, err := g.arguments(def, text)
		if err != nil {
			return
		}
		var shown map[string]any
		var acted struct{ Command string }
		if json.Unmarshal(args, &shown) != nil || json.Unmarshal(args, &acted) != nil || shown["command"] != acted.Command {
			t.Errorf("%q gave %s, which the tool reads as %q", text, args, acted.Command)
		}
		if again, _, err := g.arguments(def, string(args)); err != nil || !bytes.Contains(again, []byte(`"command":`)) {
			t.Errorf("%s is refused when a hook hands it back: %s, %v", args, again, err)
		}
	})
}
