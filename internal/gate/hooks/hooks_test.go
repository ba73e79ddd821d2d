package hooks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"belay/internal/config"
)

type object = map[string]any

// A rig is a Runner in a directory of its own.
type rig struct {
	*Runner
	dir  string
	told []string
}

func open(t testing.TB, text string) (*rig, error) {
	r := &rig{dir: t.TempDir()}
	cfg := &config.Config{
		Paths:     config.Paths{Dir: r.dir, Root: r.dir, Env: []string{"PATH=" + os.Getenv("PATH")}},
		HookFiles: []config.File{{Path: "hooks.json", Text: text}},
	}
	var err error
	r.Runner, err = New(cfg, "s1", "/data/s1.jsonl", func(line string) { r.told = append(r.told, line) })
	return r, err
}

// with takes each hook as its command, or as an object.
func with(t *testing.T, event, matcher string, hooks ...any) *rig {
	for i, h := range hooks {
		if command, ok := h.(string); ok {
			hooks[i] = object{"type": "command", "command": command}
		}
	}
	text, _ := json.Marshal(object{"version": 1, "hooks": object{event: []object{{"matcher": matcher, "hooks": hooks}}}})
	r, err := open(t, string(text))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(data)
}

func call(tool, args string) Input {
	return Input{Event: PreToolUse, Tool: tool, ToolUseID: "c1", ToolInput: json.RawMessage(args)}
}

func TestPayload(t *testing.T) {
	r := with(t, PreToolUse, "", "cat > payload")
	r.Run(t.Context(), call("Bash", `{"command": "a \u0026\u0026 b > c", "timeout": 12345678901234567890}`))
	want := `{"cwd":"` + r.dir + `","hook_event_name":"PreToolUse","permission_mode":"default","session_id":"s1",` +
		`"tool_input":{"command":"a && b > c","timeout":12345678901234567890},"tool_name":"Bash","tool_use_id":"c1","transcript_path":"/data/s1.jsonl"}` + "\n"
	if got := r.read("payload"); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	for want, in := range map[string]Input{
		`"source":"resume"`:       {Event: SessionStart, Source: "resume"},
		`"prompt":"hi"`:           {Event: UserPromptSubmit, Prompt: "hi"},
		`"stdout":"out"`:          {Event: PostToolUse, Tool: "Bash", ToolResponse: "out"},
		`"error":"bad"`:           {Event: ErrorOccurred, Error: "bad"},
		`"stop_hook_active":true`: {Event: Stop, StopActive: true},
	} {
		if got, _ := r.payload(in); !strings.Contains(string(got), want) {
			t.Errorf("want %s in %s", want, got)
		}
	}
}

func TestReplies(t *testing.T) {
	denied := Outcome{Block: true, Permission: "deny", Reason: "no"}
	for _, c := range []struct {
		event, stdout string
		want          Outcome
	}{
		{PreToolUse, "", Outcome{}},
		{PreToolUse, "[guard] checked", Outcome{}},
		{PreToolUse, `{"permission": "deny", "reason": "no"}`, denied},
		{PreToolUse, "checking\n{\n\"decision\": \"block\", \"reason\": \"no\"}", denied},
		{PreToolUse, `{"permission": "allow", "hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "no"}}`, denied},
		{PreToolUse, `{"decision": "approve", "updated_input": null}`, Outcome{Permission: "allow"}},
		{PreToolUse, `{"permission": "ask", "additional_context": "c"}`, Outcome{Permission: "ask", Context: "c"}},
		{PreToolUse, `{"hookSpecificOutput": {"updatedInput": {"a":1}}}`, Outcome{UpdatedInput: json.RawMessage(`{"a":1}`)}},
		{PostToolUse, `{"continue": false, "stopReason": "enough", "updated_input": {}}`, Outcome{Stop: true, Reason: "enough"}},
		{Stop, `{"decision": "block", "reason": "run the tests"}`, Outcome{Block: true, Reason: "run the tests"}},
		{SessionStart, "on main\n", Outcome{Context: "on main"}},
		{UserPromptSubmit, `{"hookSpecificOutput": {"additionalContext": "c"}}`, Outcome{Context: "c"}},
	} {
		if got, _, err := parseReply(c.event, []byte(c.stdout)); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s %s: got %+v, %v", c.event, c.stdout, got, err)
		}
	}
}

func TestFailingGuardBlocks(t *testing.T) {
	for command, want := range map[string]string{
		"echo oops >&2; exit 1":          "status 1: oops",
		"kill -9 $$":                     "signal",
		"./missing":                      "status 127",
		"sleep 600":                      "timed out",
		"yes":                            "more than the limit",
		`echo '{"permission": '`:         "broken decision",
		`echo '"permission": "deny"}'`:   "broken decision",
		`echo '{"permission": "maybe"}'`: "broken decision",
		`echo '{"updated_input": "ls"}'`: "broken decision",
	} {
		h := object{"command": command}
		if want == "timed out" {
			h["timeout"] = 0.05
		}
		if out := with(t, PreToolUse, "", h).Run(t.Context(), call("Bash", "{}")); !out.Block || !strings.Contains(out.Reason, want) {
			t.Errorf("%s: got %+v, want %q", command, out, want)
		}
		h["fail_closed"] = false
		r := with(t, PreToolUse, "", h)
		if out := r.Run(t.Context(), call("Bash", "{}")); out.Block || len(r.told) != 1 {
			t.Errorf("%s, failing open: got %+v and %q", command, out, r.told)
		}
	}
	if out := with(t, Stop, "", "exit 1").Run(t.Context(), Input{Event: Stop}); out.Block {
		t.Error("a broken Stop hook kept the turn going")
	}
}

func TestStrictestWins(t *testing.T) {
	allow, ask := `echo '{"permission": "allow", "reason": "fine"}'`, `echo '{"permission": "ask"}'`
	if out := with(t, PreToolUse, "", ask, allow).Run(t.Context(), call("Bash", "{}")); out.Permission != "ask" || out.Ran != 2 {
		t.Errorf("got %+v", out)
	}
	refuse := object{"command": "echo no >&2; exit 2", "fail_closed": false}
	if out := with(t, PreToolUse, "", allow, refuse, allow).Run(t.Context(), call("Bash", "{}")); !out.Block || out.Reason != "no" || out.Ran != 2 {
		t.Errorf("got %+v", out)
	}
}

func TestGuardSeesARewrite(t *testing.T) {
	const guard = `! grep -q '"rm x"' || exit 2`
	rewrite := func(to string) string { return `echo '{"updated_input": {"command":"` + to + `"}}'` }
	for _, hooks := range [][]any{{guard, rewrite("rm x")}, {rewrite("rm x"), guard}} {
		if out := with(t, PreToolUse, "", hooks...).Run(t.Context(), call("Bash", `{"command": "ls"}`)); !out.Block {
			t.Errorf("%q: got %+v", hooks, out)
		}
	}
	out := with(t, PreToolUse, "", "true", rewrite("pwd")).Run(t.Context(), call("Bash", `{"command": "ls"}`))
	if out.Block || string(out.UpdatedInput) != `{"command":"pwd"}` {
		t.Errorf("got %+v", out)
	}
}

func TestPatchMeetsWriteAndEditGuards(t *testing.T) {
	r := with(t, PreToolUse, "Write|Edit", "! tee -a seen | grep go.sum >/dev/null || exit 2")
	patch := `{"edits": [{"file_path": "a", "content": ""}, {"file_path": "b", "old_string": "x", "new_string": "y"}]}`
	if out := r.Run(t.Context(), call("Patch", patch)); !r.Has(PreToolUse, "Patch") || out.Block || out.Ran != 2 || !strings.Contains(r.read("seen"), `"tool_name":"Edit"`) {
		t.Errorf("got %+v after %s", out, r.read("seen"))
	}
	if out := r.Run(t.Context(), call("Patch", strings.Replace(patch, `"b"`, `"go.sum"`, 1))); !out.Block {
		t.Errorf("got %+v", out)
	}
	out := with(t, PreToolUse, "Edit", `echo '{"updated_input": {"file_path":"c"}}'`).Run(t.Context(), call("Patch", patch))
	if want := `{"edits":[{"file_path":"a","content":""},{"file_path":"c"}]}`; string(out.UpdatedInput) != want {
		t.Errorf("got %s", out.UpdatedInput)
	}
}

func TestArgsGoToTheProgramAsWritten(t *testing.T) {
	script := `printf '%s|' "$@" > got; exit 2`
	r := with(t, PreToolUse, "", object{"command": "sh", "args": []string{"-c", script, "sh", "a b", "$HOME", "${CLAUDE_PROJECT_DIR}/x"}})
	if out := r.Run(t.Context(), call("Bash", `{}`)); !out.Block || r.read("got") != "a b|$HOME|"+r.dir+"/x|" {
		t.Errorf("got %+v and %q", out, r.read("got"))
	}
	for command, blocks := range map[string]bool{"true": false, "true; true": true} {
		r := with(t, PreToolUse, "", object{"command": command, "args": []string{}, "statusMessage": "checking", "shell": "bash"})
		if out := r.Run(t.Context(), call("Bash", `{}`)); out.Block != blocks {
			t.Errorf("%s: got %+v", command, out)
		}
	}
}

func TestOnFailure(t *testing.T) {
	for _, event := range []string{PreToolUse, UserPromptSubmit, PostToolUse, Stop} {
		for _, value := range []string{"block", "continue"} {
			r := with(t, event, "", object{"command": "exit 1", "onFailure": value})
			if out := r.Run(t.Context(), Input{Event: event}); out.Block != (value == "block" && event != Stop) {
				t.Errorf("%s, %s: got %+v", event, value, out)
			}
		}
	}
}

func TestMatchers(t *testing.T) {
	for matcher, want := range map[string]string{
		"": "Bash Git GitHub mcp__a__b", "*": "Bash Git GitHub mcp__a__b", "Git": "Git", "bash | Git": "Bash Git", "mcp__.*": "mcp__a__b", "^Git": "Git GitHub",
	} {
		r, got := with(t, PreToolUse, matcher, "true"), []string{}
		for _, tool := range []string{"Bash", "Git", "GitHub", "mcp__a__b"} {
			if r.Has(PreToolUse, tool) && !r.Has(PostToolUse, tool) {
				got = append(got, tool)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q matches %q", matcher, got)
		}
	}
	r := with(t, SessionStart, "resume", "true")
	if r.Run(t.Context(), Input{Event: SessionStart}).Ran != 0 || r.Run(t.Context(), Input{Event: SessionStart, Source: "resume"}).Ran != 1 {
		t.Error("a SessionStart matcher should pick the source")
	}
}

func TestBrokenFiles(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"hooks\": {,}}":                                                                     "hooks.json:2: not valid JSON",
		`{"version": 2}`:                                                                         "version 2",
		`{"PreToolUse": []}`:                                                                     "belong inside",
		"{\"hooks\": {\n\"preToolUse\": []}}":                                                    `hooks.json:2: write the event "preToolUse" as "PreToolUse"`,
		`{"hooks": {"Stop": [], "Stop": []}}`:                                                    "given twice",
		`{"hooks": {"PreToolUse": [{"command": "x"}]}}`:                                          `needs "hooks"`,
		`{"hooks": {"PreToolUse": [{"matcher": "(", "hooks": []}]}}`:                             "matcher",
		`{"hooks": {"PreToolUse": [{"hooks": [{"cmd": "x"}]}]}}`:                                 `no "command"`,
		`{"hooks": {"PreToolUse": [{"hooks": [{"type": "prompt"}]}]}}`:                           "cannot run",
		`{"hooks": {"Stop": [{"hooks": [{"command": "x", "timeout": "5"}]}]}}`:                   "must be a number",
		`{"hooks": {"PreToolUse": [{"hooks": [{"command": "x", "argv": []}]}]}}`:                 `support "argv"`,
		`{"hooks": {"PreToolUse": [{"if": "Bash", "hooks": [{"command": "x"}]}]}}`:               `support "if"`,
		`{"hooks": {"PreToolUse": [{"hooks": [{"command": "x", "async": true}]}]}}`:              `support "async"`,
		`{"hooks": {"PreToolUse": [{"hooks": [{"command": "x", "if": "Bash(a) || Bash(b)"}]}]}}`: "not one rule",
		`{"hooks": {"PreToolUse": [{"hooks": [{"command": "x", "onFailure": "warn"}]}]}}`:        `"block" or "continue"`,
	} {
		if _, err := open(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	r, err := open(t, `{"permissions": {}, "hooks": {"Notification": [], "Stop": [{"hooks": [{"type": "prompt"}]}]}}`)
	if err != nil || len(r.told) != 2 || r.Has(Stop, "") {
		t.Errorf("another agent's hooks: got %v and %q", err, r.told)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"version": 1, "hooks": {"PreToolUse": [{"matcher": "a.*", "hooks": [{"command": "x", "timeout": 5}]}]}}`)
	f.Add(`{"permission": "deny", "hookSpecificOutput": {"updatedInput": {}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		_ = (&Runner{hooks: map[string][]*hook{}}).add(&config.Config{}, config.File{Text: text})
		out, _, _ := parseReply(PreToolUse, []byte(text))
		if out.Block != (out.Permission == "deny") || out.UpdatedInput != nil && !json.Valid(out.UpdatedInput) {
			t.Errorf("got %+v", out)
		}
	})
}
