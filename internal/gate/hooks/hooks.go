package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/gate"
	"belay/internal/host"
	"belay/internal/sandbox"
	"belay/internal/text"
)

// The events.
const (
	SessionStart       = "SessionStart"
	UserPromptSubmit   = "UserPromptSubmit"
	PreToolUse         = "PreToolUse"
	PostToolUse        = "PostToolUse"
	PostToolUseFailure = "PostToolUseFailure"
	Stop               = "Stop"
	ErrorOccurred      = "ErrorOccurred"
)

func events() []string {
	return []string{SessionStart, UserPromptSubmit, PreToolUse, PostToolUse, PostToolUseFailure, Stop, ErrorOccurred}
}

func isToolEvent(event string) bool { return strings.Contains(event, "ToolUse") }

const (
	// maxOutput bounds what a hook prints; a rewritten Write holds a whole file.
	maxOutput = 4 << 20
	// maxText bounds a reason or a context, which the model will read.
	maxText = 16 << 10
)

// The gate defines what hooks are told, and what they say.
type (
	// Input is what hooks are told.
	Input = gate.HookInput
	// An Outcome is what an event's hooks say together.
	Outcome = gate.HookOutcome
)

func merge(o *Outcome, next Outcome) {
	ranks := []string{"", config.Allow, config.Ask, config.Deny}
	if slices.Index(ranks, next.Permission) > slices.Index(ranks, o.Permission) {
		o.Permission = next.Permission
	}
	if !o.Block && (next.Block || next.Stop) {
		o.Reason = ""
	}
	o.Ran += next.Ran
	o.Block, o.Stop = o.Block || next.Block, o.Stop || next.Stop
	o.Reason, o.Context = lines(o.Reason, next.Reason), lines(o.Context, next.Context)
}

// ends reports whether later hooks have nothing left to decide.
func ends(o Outcome, event string) bool {
	return o.Stop || o.Block && (event == PreToolUse || event == UserPromptSubmit)
}

func lines(a, b string) string {
	if strings.Contains(a, b) {
		return a
	}
	return strings.TrimSpace(a + "\n" + b)
}

// A Runner holds a session's hooks. It is safe for concurrent use, and a nil
// Runner has none.
type Runner struct {
	// Sandbox runs the confined hooks. Without it they fail.
	Sandbox *sandbox.Sandbox

	hooks                    map[string][]*hook
	shell                    string
	env                      []string
	session, transcript, cwd string
	notify                   func(string)
}

// New reads the hooks that cfg puts in force. A broken file is an error, since
// it may hold a guard. notify, which may be nil, tells the user one line.
func New(cfg *config.Config, session, transcript string, notify func(string)) (*Runner, error) {
	r := &Runner{hooks: map[string][]*hook{}, session: session, transcript: transcript, cwd: cfg.Dir, notify: notify}
	for _, f := range cfg.HookFiles {
		if err := r.add(cfg, f); err != nil {
			return nil, err
		}
	}
	if len(r.hooks) > 0 {
		r.shell, r.env = host.Shell(cfg), host.Env(cfg)
	}
	return r, nil
}

func (r *Runner) tell(format string, args ...any) {
	if r.notify != nil {
		r.notify(text.SafeLine(fmt.Sprintf(format, args...)))
	}
}

// Has reports whether Run may start a hook. tool counts only for tool events.
func (r *Runner) Has(event, tool string) bool {
	return r != nil && slices.ContainsFunc(r.hooks[event], func(h *hook) bool {
		return !isToolEvent(event) || h.matches(tool) || tool == "Patch" && (h.matches("Write") || h.matches("Edit"))
	})
}

// Run runs the event's hooks in order: the user's, then the project's. Each sees
// the arguments as the one before left them. A hook that passed a call which a
// later one rewrote is asked again, so that a rewrite cannot bypass a guard.
func (r *Runner) Run(ctx context.Context, in Input) Outcome {
	var out Outcome
	if r == nil {
		return out
	}
	var passed, again []*hook
	for _, h := range r.hooks[in.Event] {
		next := r.apply(ctx, h, in)
		if merge(&out, next); ends(out, in.Event) {
			return out
		}
		if next.UpdatedInput != nil {
			in.ToolInput, out.UpdatedInput = next.UpdatedInput, next.UpdatedInput
			again, passed = append(again, passed...), nil
		} else if next.Ran > 0 {
			passed = append(passed, h)
		}
	}
	for _, h := range again {
		if merge(&out, r.apply(ctx, h, in)); ends(out, in.Event) {
			break
		}
	}
	return out
}

// apply runs h if it is for this input.
func (r *Runner) apply(ctx context.Context, h *hook, in Input) Outcome {
	switch {
	case isToolEvent(in.Event) && !h.matches(in.Tool):
		if in.Tool == "Patch" {
			return r.eachEdit(ctx, h, in)
		}
		return Outcome{}
	case in.Event == SessionStart && !h.matches(cmp.Or(in.Source, "startup")):
		return Outcome{}
	}
	may, certain := true, true
	if h.condition != nil {
		may, certain = in.Rules.Meets(h.condition, in.Tool, in.ToolInput)
	}
	if !may {
		return Outcome{}
	}
	out, err := r.start(ctx, h, in)
	if !certain && out.Permission == config.Allow {
		out.Permission = "" // the hook may assume that its condition holds
	}
	if out.Ran = 1; err == nil {
		return out
	}
	failure := fmt.Sprintf("the %s hook `%s` (%s) %v", in.Event, host.Clip([]byte(h.command), 200), h.file, err)
	if ctx.Err() == nil {
		r.tell("%s", failure)
	}
	if h.failClosed && (isToolEvent(in.Event) || in.Event == UserPromptSubmit) {
		return Outcome{Ran: 1, Block: true, Reason: failure + "\nA guard that fails blocks. The user can mend it, or give it \"fail_closed\": false."}
	}
	return Outcome{Ran: 1}
}

// eachEdit shows a Patch to a hook for Write or Edit as the calls that it stands
// for. Otherwise Patch would be a way around every such guard.
func (r *Runner) eachEdit(ctx context.Context, h *hook, in Input) (out Outcome) {
	var patch struct {
		Edits []json.RawMessage `json:"edits"`
	}
	if json.Unmarshal(in.ToolInput, &patch) != nil {
		return out // the tool refuses it too
	}
	for i, edit := range patch.Edits {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(edit, &fields)
		one := in
		if one.Tool, one.ToolInput = "Write", edit; fields["old_string"] != nil {
			one.Tool = "Edit"
		}
		next := r.apply(ctx, h, one)
		if next.Permission == config.Allow {
			next.Permission = "" // it speaks for one edit only
		}
		if merge(&out, next); ends(out, in.Event) {
			break
		}
		if next.UpdatedInput != nil {
			patch.Edits[i] = next.UpdatedInput
			out.UpdatedInput, _ = json.Marshal(patch) // every part is valid JSON
		}
	}
	return out
}

// start runs one hook. An error is the hook's own failure, not its refusal.
func (r *Runner) start(ctx context.Context, h *hook, in Input) (Outcome, error) {
	payload, err := r.payload(in)
	if err != nil {
		return Outcome{}, fmt.Errorf("could not be told of the call: %w", err)
	}
	run := host.Run
	if h.confined {
		run = r.runConfined
	}
	res, err := run(ctx, host.Command{
		Argv: append([]string{r.shell, "-c"}, h.script...), Dir: h.dir, Env: append(slices.Clip(r.env), "PWD="+h.dir),
		Stdin: payload, Timeout: h.timeout, Limit: maxOutput,
	})
	switch {
	case err != nil:
		return Outcome{}, err
	case res.Exit == 2 && in.Event != SessionStart && in.Event != ErrorOccurred:
		return Outcome{Block: true, Reason: cmp.Or(host.Clip(res.Stderr, maxText), host.Clip(res.Stdout, maxText))}, nil
	case res.Exit != 0:
		return Outcome{}, errors.New(strings.TrimSuffix(res.Ending()+": "+host.Clip(res.Stderr, 500), ": "))
	}
	out, message, err := parseReply(in.Event, res.Stdout)
	if message != "" {
		r.tell("%s hook: %s", in.Event, message)
	}
	return out, err
}

func (r *Runner) payload(in Input) ([]byte, error) {
	p := map[string]any{
		"hook_event_name": in.Event, "session_id": r.session, "cwd": r.cwd, "transcript_path": r.transcript,
		"permission_mode": "default",
	}
	if in.Mode == "plan" {
		p["permission_mode"] = in.Mode
	}
	if isToolEvent(in.Event) {
		p["tool_name"], p["tool_use_id"] = in.Tool, in.ToolUseID
	}
	switch in.Event {
	case SessionStart:
		p["source"] = cmp.Or(in.Source, "startup")
	case UserPromptSubmit:
		p["prompt"] = in.Prompt
	case PostToolUse:
		p["tool_response"] = map[string]any{"success": true, "output": in.ToolResponse}
		if in.Tool == "Bash" {
			p["tool_response"] = map[string]any{"success": true, "stdout": in.ToolResponse, "stderr": ""}
		}
	case PostToolUseFailure, ErrorOccurred:
		p["error"] = in.Error
	case Stop:
		p["stop_hook_active"] = in.StopActive
	}
	// Guards grep the payload for "&&" and ">", so those must not be escaped.
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if len(in.ToolInput) > 0 {
		var args any
		dec := json.NewDecoder(bytes.NewReader(in.ToolInput))
		dec.UseNumber()
		if err := dec.Decode(&args); err != nil {
			return nil, err
		}
		p["tool_input"] = args
	}
	err := enc.Encode(p)
	return b.Bytes(), err
}
