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
	matches            func(name string) bool
	timeout            time.Duration
	failClosed         bool
}

type groupJSON struct {
	Matcher string     `json:"matcher"`
	Hooks   []hookJSON `json:"hooks"`
}

type hookJSON struct {
	Type       string  `json:"type"`
	Command    string  `json:"command"`
	Timeout    float64 `json:"timeout"`
	FailClosed *bool   `json:"fail_closed"`
}

// add reads a hooks file. A mistake that would silently switch a guard off is an
// error; what only another agent supports is skipped with a notice.
func (r *Runner) add(f config.File, dir string) error {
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
	var top map[string]json.RawMessage
	_ = json.Unmarshal([]byte(f.Text), &top) // it decoded above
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
		for _, group := range doc.Hooks[event] {
			if err := r.addGroup(f, dir, event, group); err != nil {
				return fmt.Errorf("%s: %s: %w", f.At(event), event, err)
			}
		}
	}
	return nil
}

func (r *Runner) addGroup(f config.File, dir, event string, group groupJSON) error {
	matches, err := matcher(group.Matcher)
	if err != nil {
		return err
	}
	if group.Hooks == nil {
		return errors.New(`each entry needs "hooks": [{"type": "command", "command": "…"}]`)
	}
	for _, h := range group.Hooks {
		failClosed := event == PreToolUse
		if h.FailClosed != nil {
			failClosed = *h.FailClosed
		}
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
		}
		timeout := cmp.Or(time.Duration(h.Timeout*float64(time.Second)), defaultTimeout)
		r.hooks[event] = append(r.hooks[event], &hook{h.Command, dir, f.Path, matches, timeout, failClosed})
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
