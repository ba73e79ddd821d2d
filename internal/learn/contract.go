package learn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"time"

	"belay/internal/config"
	"belay/internal/event"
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
	ctx, cancel := context.WithTimeout(ctx, contractPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "learn", "contract")
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.path(homeDir), r.Environ(), time.Second
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("it cannot be run: %w", errors.Unwrap(err))
	}
	context.AfterFunc(ctx, func() { _ = out.Close() }) // a child of it may hold the pipe open
	var c Contract
	err = json.NewDecoder(io.LimitReader(out, 1<<16)).Decode(&c)
	cancel()
	_ = cmd.Wait() // only the answer counts
	if err != nil {
		return errors.New("it is not a belay that can host the course: it did not answer the contract check")
	}
	if missing := c.lacks(); len(missing) > 0 {
		return fmt.Errorf("it fails the contract check: it lacks %s", strings.Join(missing, ", "))
	}
	return nil
}
