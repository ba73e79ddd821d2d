package hooks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"belay/internal/config"
	"belay/internal/gate/rules"
	"belay/internal/text"
)

const (
	fileVersion    = 1
	defaultTimeout = time.Minute
	maxTimeoutSecs = 86400
	maxEvents      = 100
	maxHooks       = 1000
)

// A hook is one command of a hooks file.
type hook struct {
	command, dir, file string
	script             []string         // the shell's arguments after -c
	condition          *rules.Condition // nil if there is none
	matches            func(name string) bool
	timeout            time.Duration
	failClosed         bool
	confined           bool
}

type groupJSON struct {
	Matcher string     `json:"matcher"`
	Hooks   []hookJSON `json:"hooks"`
}

type hookJSON struct {
	Type       string   `json:"type"`
	Command    string   `json:"command"`
	Timeout    float64  `json:"timeout"`
	FailClosed *bool    `json:"fail_closed"`
	Args       []string `json:"args"`
	If         string   `json:"if"`
	OnFailure  string   `json:"onFailure"`
	Sandbox    *bool    `json:"sandbox"`
}

// unknownKeys lists an object's keys that are not among known, leaving out those
// that cannot change what a hook does.
func unknownKeys(object []byte, known string) []string {
	var fields map[string]any
	_ = json.Unmarshal(object, &fields) // the caller reports a value of another type
	maps.DeleteFunc(fields, func(key string, value any) bool {
		return slices.Contains(strings.Fields(known+" description comment _comment $comment // statusMessage once"), key) ||
			key == "shell" && value == "bash" || (key == "async" || key == "asyncRewake") && value == false
	})
	return slices.Sorted(maps.Keys(fields))
}

// add reads a hooks file. A mistake that would silently switch a guard off is an
// error; what only another agent supports is skipped with a notice.
func (r *Runner) add(cfg *config.Config, f config.File) error {
	var doc struct {
		Version *float64               `json:"version"`
		Hooks   map[string][]groupJSON `json:"hooks"`
	}
	if err := text.DecodeJSON(f.Path, f.Text, &doc); err != nil {
		return err
	}
	if doc.Version != nil && *doc.Version != fileVersion {
		return fmt.Errorf("%s: version %v is not known to this belay, which reads version %d", f.At("version"), *doc.Version, fileVersion)
	}
	count := 0
	for _, groups := range doc.Hooks {
		for _, group := range groups {
			count += max(len(group.Hooks), 1)
		}
	}
	if len(doc.Hooks) > maxEvents || count > maxHooks {
		return fmt.Errorf("%s: a file has at most %d events and %d hooks; let one script do the work of several", f.Path, maxEvents, maxHooks)
	}
	// The text decoded above. These give its keys.
	var top map[string]json.RawMessage
	var raw struct{ Hooks map[string][]json.RawMessage }
	_, _ = json.Unmarshal([]byte(f.Text), &top), json.Unmarshal([]byte(f.Text), &raw)
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if eventLike(key) != "" || key == "hook" {
			return fmt.Errorf(`%s: events belong inside {"hooks": {…}}`, f.At(key))
		}
	}
	for _, event := range slices.Sorted(maps.Keys(doc.Hooks)) {
		switch like := eventLike(event); {
		case like == "":
			r.tell("%s: the hooks for %q are skipped; the events are %s", f.At(event), event, strings.Join(events(), ", "))
			continue
		case like != event:
			return fmt.Errorf("%s: write the event %q as %q", f.At(event), event, like)
		}
		for i, group := range doc.Hooks[event] {
			if err := r.addGroup(cfg, f, event, group, raw.Hooks[event][i]); err != nil {
				return fmt.Errorf("%s: %s: %w", f.At(event), event, err)
			}
		}
	}
	return nil
}

func (r *Runner) addGroup(cfg *config.Config, f config.File, event string, group groupJSON, text json.RawMessage) error {
	matches, err := matcher(group.Matcher)
	if err != nil {
		return err
	}
	if group.Hooks == nil {
		return errors.New(`each entry needs "hooks": [{"type": "command", "command": "…"}]`)
	}
	var raw struct{ Hooks []json.RawMessage }
	_ = json.Unmarshal(text, &raw) // it decoded as group
	for i, h := range group.Hooks {
		failClosed := h.OnFailure == "block" || h.OnFailure != "continue" && event == PreToolUse
		if h.FailClosed != nil {
			failClosed = *h.FailClosed
		}
		unknown := slices.Concat(unknownKeys(text, "matcher hooks"), unknownKeys(raw.Hooks[i], "type command args if timeout fail_closed onFailure sandbox"))
		other := !strings.EqualFold(strings.TrimSpace(cmp.Or(h.Type, "command")), "command")
		switch {
		case other && failClosed:
			return fmt.Errorf(`a hook of type %q cannot run; only "command" can`, h.Type)
		case other:
			r.tell(`%s: a hook of type %q is skipped; only "command" can run`, f.At(event), h.Type)
			continue
		case strings.TrimSpace(h.Command) == "":
			return errors.New(`a hook has no "command"`)
		case h.Timeout < 0 || h.Timeout > maxTimeoutSecs:
			return fmt.Errorf("a timeout is in seconds, from 0 to %d", maxTimeoutSecs)
		case h.OnFailure != "" && h.OnFailure != map[bool]string{true: "block", false: "continue"}[failClosed]:
			return fmt.Errorf(`"onFailure" is %q; it must be "block" or "continue", and agree with any "fail_closed"`, h.OnFailure)
		case h.If != "" && !isToolEvent(event) && failClosed:
			return errors.New(`"if" picks tool calls, and this event has none; remove it`)
		case h.If != "" && !isToolEvent(event):
			r.tell(`%s: a hook with "if" is skipped, since %s has no tool call`, f.At(event), event)
			continue
		case len(unknown) > 0 && (failClosed || event == PreToolUse):
			return fmt.Errorf("belay does not support %q, so this guard would not run as written; correct or remove that key", unknown[0])
		case len(unknown) > 0:
			r.tell("%s: a %s hook runs without %q, which belay does not support", f.At(event), event, unknown)
		}
		next := &hook{
			command: h.Command, script: []string{h.Command}, dir: cfg.StartDir(f), file: f.Path, matches: matches,
			timeout: cmp.Or(time.Duration(h.Timeout*float64(time.Second)), defaultTimeout), failClosed: failClosed,
		}
		// A project's hook loads code that the model can edit.
		next.confined = *cmp.Or(h.Sandbox, &f.Project)
		if h.Args != nil {
			// The shell only looks the program up on the hook's PATH. It expands no word.
			argv := cfg.HookArgv(h.Command, h.Args)
			next.command, next.script = strings.Join(argv, " "), append([]string{`exec "$0" "$@"`}, argv...)
		}
		if h.If != "" {
			if next.condition, err = rules.ParseCondition(h.If); err != nil {
				return fmt.Errorf(`"if": %w`, err)
			}
		}
		r.hooks[event] = append(r.hooks[event], next)
	}
	return nil
}

// eventLike returns the event that name spells, whatever its case and separators.
func eventLike(name string) string {
	name = strings.NewReplacer("_", "", "-", "", " ", "").Replace(name)
	for _, event := range events() {
		if strings.EqualFold(name, event) {
			return event
		}
	}
	return ""
}

// matcher reads a list of exact names, or else a regular expression.
func matcher(text string) (func(string) bool, error) {
	if text = strings.TrimSpace(text); text == "" || text == "*" {
		return func(string) bool { return true }, nil
	}
	if !strings.ContainsAny(text, `.*+?^$()[]{}\`) {
		names := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune("|, ", c) })
		return func(name string) bool {
			return slices.ContainsFunc(names, func(want string) bool { return strings.EqualFold(want, name) })
		}, nil
	}
	re, err := regexp.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("the matcher %q is not valid: %w", text, err)
	}
	return re.MatchString, nil
}
