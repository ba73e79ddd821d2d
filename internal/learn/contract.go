package learn

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/host"
	"belay/internal/learn/progress"
)

// A Contract lists what a belay offers to the course. `belay learn contract` prints it.
type Contract struct {
	Progress int      `json:"progress"`
	Events   []string `json:"events"`
	Settings []string `json:"settings"`
}

// observed lists the events that the course records.
func observed() []event.Type {
	return []event.Type{
		event.SessionStart, event.TurnStart, event.Context, event.Assistant, event.ToolCall, event.ToolResult,
		event.ApprovalRequested, event.ApprovalResolved, event.Todos, event.Hook, event.Command, event.AgentEnd,
	}
}

// OwnContract describes this binary.
func OwnContract() Contract {
	c := Contract{Progress: progress.Version}
	for _, t := range observed() {
		c.Events = append(c.Events, string(t))
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[config.Settings]()) {
		c.Settings = append(c.Settings, field.Tag.Get("toml"))
	}
	return c
}

// lacks names what the course relies on and c does not offer.
func (c Contract) lacks() (missing []string) {
	if c.Progress != progress.Version {
		missing = append(missing, fmt.Sprintf("version %d of the progress log", progress.Version))
	}
	for _, t := range observed() {
		if !slices.Contains(c.Events, string(t)) {
			missing = append(missing, "the event "+string(t))
		}
	}
	for _, key := range append(ownedKeys(), "models") {
		if !slices.Contains(c.Settings, key) {
			missing = append(missing, "the setting "+key)
		}
	}
	return missing
}

func (r *Root) checkContract(ctx context.Context, binary string) error {
	// Only the answer counts, however the program ends.
	out, err := host.Run(ctx, host.Command{
		Argv: []string{binary, "learn", "contract"}, Dir: r.path(homeDir), Env: r.Environ(), Timeout: contractPatience, Limit: 1 << 16,
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("it cannot be run: %w", errno)
	}
	var c Contract
	if json.NewDecoder(bytes.NewReader(out.Stdout)).Decode(&c) != nil {
		return errors.New("it is not a belay that can host the course: it did not answer the contract check")
	}
	if missing := c.lacks(); len(missing) > 0 {
		return fmt.Errorf("it fails the contract check: it lacks %s", strings.Join(missing, ", "))
	}
	return nil
}
