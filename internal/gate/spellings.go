package gate

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"mvdan.cc/sh/v3/syntax"
)

// respell turns the arguments that models know from Claude Code's and Codex's tools into
// belay's own. What it leaves is for the schema to take or refuse.
func respell(tool string, args map[string]any, schema *jsonschema.Schema) (remarks []string, err error) {
	s := &spelling{args: args}
	maps.DeleteFunc(args, func(_ string, value any) bool { return value == nil })
	switch tool {
	case "Bash":
		s.bash()
	case "Job":
		s.job()
	case "Read":
		s.rename("file_path", "path", "dir_path", "notebook_path")
		s.ignore("allow_large") // Read says how to go on, whatever the size.
		s.ignoreIf("mode", "slice")
		s.ignoreIf("depth", "1")
		s.unused("images are shown at up to 2,000 pixels a side", "detail")
	case "Write", "Edit":
		s.rename("file_path", "path")
	case "Patch":
		s.patch()
	case "Grep":
		s.rename("ignore_case", "-i")
		s.rename("after", "-A")
		s.rename("before", "-B")
		s.rename("context", "-C")
		s.rename("only_matching", "-o")
		s.rename("limit", "head_limit")
		s.rename("glob", "include")
		s.ignoreIf("-n", "true")
		s.unused("lines are always numbered", "-n")
	case "Todo":
		s.rename("items", "todos", "plan")
		s.ignore("explanation") // a label, like the next
		s.each("items", func(item *spelling) {
			item.ignore("activeForm", "id", "priority")
			item.rename("content", "step", "text")
		})
	case "Task":
		s.task(schema.Properties["agent"])
	case "Ask":
		s.ask()
	case "Skill":
		s.rename("name", "skill")
		s.unused("a skill takes no arguments; apply them yourself", "args")
	case "ExitPlan":
		s.unused("approving a plan allows no command", "allowedPrompts")
	case "WebFetch":
		s.unused("this is the page itself", "prompt")
	}
	return s.remarks, s.err
}

// A spelling is an object of arguments on its way to belay's names.
type spelling struct {
	args    map[string]any
	remarks []string
	err     error
}

func (s *spelling) take(name string) (value any, ok bool) {
	value, ok = s.args[name]
	delete(s.args, name)
	return value, ok
}

func (s *spelling) set(name, from string, value any) {
	if old, ok := s.args[name]; ok && fmt.Sprint(old) != fmt.Sprint(value) {
		s.err = fmt.Errorf("%s and %s mean the same, and differ; give only %[1]s", name, from)
	}
	s.args[name] = value
}

func (s *spelling) rename(name string, others ...string) {
	for _, other := range others {
		if value, ok := s.take(other); ok {
			s.set(name, other, value)
		}
	}
}

// ignore drops arguments that change nothing about what a call does.
func (s *spelling) ignore(names ...string) {
	for _, name := range names {
		delete(s.args, name)
	}
}

// ignoreIf drops an argument that asks for what belay does anyway.
func (s *spelling) ignoreIf(name string, values ...string) {
	if slices.Contains(values, fmt.Sprint(s.args[name])) {
		delete(s.args, name)
	}
}

// unused drops arguments without which the call still serves, and says so.
func (s *spelling) unused(why string, names ...string) {
	for _, name := range names {
		if _, ok := s.take(name); ok {
			s.remarks = append(s.remarks, name+" was not used: "+why)
		}
	}
}

// each respells the objects in a list, which may have come inside a string.
func (s *spelling) each(name string, respell func(*spelling)) {
	if text, ok := s.args[name].(string); ok && json.Valid([]byte(text)) {
		s.args[name], _ = decode([]byte(text))
	}
	list, _ := s.args[name].([]any)
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			inner := &spelling{args: fields, err: s.err}
			respell(inner)
			s.err = inner.err
		}
	}
}

func (s *spelling) number(name string) (float64, bool) {
	n, err := strconv.ParseFloat(fmt.Sprint(s.args[name]), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// seconds sets name from an argument in milliseconds.
func (s *spelling) seconds(name, from string) {
	if ms, ok := s.number(from); ok {
		delete(s.args, from)
		s.set(name, from, json.Number(strconv.FormatFloat(ms/1000, 'f', -1, 64)))
	}
}

// timeout takes whole thousands, and anything over a day, as milliseconds. Whoever
// means seconds counts in minutes or hours, as in 1800.
func (s *spelling) timeout() {
	if n, ok := s.number("timeout"); ok && (n >= 1000 && math.Mod(n, 1000) == 0 || n > 24*60*60) {
		s.remarks = append(s.remarks, fmt.Sprintf("timeout is in seconds; %.0f was taken as milliseconds", n))
		s.seconds("timeout", "timeout")
	}
	s.seconds("timeout", "timeout_ms")
}

func (s *spelling) bash() {
	s.rename("command", "cmd")
	s.rename("workdir", "cwd")
	s.rename("background", "run_in_background")
	s.timeout()
	s.seconds("background_after", "yield_time_ms")
	var reasons []string
	for _, name := range []string{"reason", "justification", "description"} {
		if reason, ok := s.take(name); ok {
			reasons = append(reasons, fmt.Sprint(reason))
		}
	}
	if reasons != nil {
		s.args["reason"] = strings.Join(reasons, "; ")
	}
	if argv, ok := s.args["command"].([]any); ok {
		s.args["command"] = commandLine(argv)
	}
	s.ignoreIf("dangerouslyDisableSandbox", "false")
	s.ignoreIf("with_escalated_permissions", "false")
	s.ignoreIf("sandbox_permissions", "use_default")
	s.ignoreIf("shell", "bash", "/bin/bash", "/usr/bin/bash")
	s.ignoreIf("tty", "false")
	s.ignoreIf("login", "false")
	s.unused("no profile is read", "login")
	s.unused("long output is cut at 24 KiB", "max_output_tokens")
	s.unused("only the user sets what is allowed", "prefix_rule", "allowed_domains")
}

// commandLine writes a list of arguments as a line for bash. Any other list stays, to be refused.
func commandLine(argv []any) any {
	var words []string
	for _, arg := range argv {
		text, ok := arg.(string)
		word, err := syntax.Quote(text, syntax.LangBash)
		if !ok || err != nil {
			return argv
		}
		words = append(words, word)
	}
	if len(words) == 3 && words[0] == "bash" && (words[1] == "-c" || words[1] == "-lc") {
		return argv[2]
	}
	return strings.Join(words, " ")
}

func (s *spelling) job() {
	s.rename("id", "task_id", "shell_id", "bash_id", "session_id")
	s.rename("input", "chars")
	s.timeout()
	s.seconds("timeout", "yield_time_ms")
	s.unused("long output is cut at 24 KiB", "max_output_tokens")
	block, blocks := s.take("block")
	input, sends := s.args["input"]
	switch action := s.args["action"]; {
	case action == nil && sends && input != "":
		s.args["action"] = "send"
	case (action == nil || action == "read") && block == true:
		s.args["action"] = "wait"
	case action == nil && (blocks || sends):
		s.args["action"] = "read"
	}
}

// patch takes one file_path for all the edits that name none.
func (s *spelling) patch() {
	path, shared := s.take("file_path")
	s.each("edits", func(edit *spelling) {
		edit.rename("file_path", "path")
		if shared && edit.args["file_path"] == nil {
			edit.args["file_path"] = path
		}
	})
}

func (s *spelling) task(agent *jsonschema.Schema) {
	s.rename("agent", "subagent_type", "agent_type")
	s.rename("prompt", "message")
	s.ignore("description", "name")
	s.ignoreIf("run_in_background", "false")
	s.unused("the subagent ran to its end", "run_in_background")
	s.unused("the user's settings choose that", "model", "effort")
	if name, ok := s.args["agent"].(string); ok && agent != nil && slices.Contains(agent.Enum, any(name)) {
		return // The user may have a subagent with one of the names below.
	}
	switch s.args["agent"] {
	case "Explore", "Plan", "explorer":
		s.args["agent"] = "explore"
	case nil, "general-purpose", "default", "worker":
		s.args["agent"] = "general"
	}
}

// ask takes a list of one question, whose options have a label and a description.
func (s *spelling) ask() {
	if list, ok := s.args["questions"].([]any); ok {
		if len(list) != 1 {
			s.err = fmt.Errorf("questions has %d entries; ask one question in each call", len(list))
			return
		}
		if question, ok := list[0].(map[string]any); ok {
			delete(s.args, "questions")
			maps.Copy(s.args, question)
		}
	}
	s.ignore("header", "id")
	s.ignoreIf("multiSelect", "false")
	s.unused("the user picks one option, or types an answer", "multiSelect")
	options, _ := s.args["options"].([]any)
	for i, option := range options {
		if o, ok := option.(map[string]any); ok && o["label"] != nil {
			options[i] = o["label"]
			if description, _ := o["description"].(string); description != "" {
				options[i] = fmt.Sprint(o["label"], ": ", description)
			}
		}
	}
}
