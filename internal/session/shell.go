package session

import (
	"context"
	"errors"

	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/tool"
	"belay/internal/tools/bash"
)

// Shell runs a command of the user's own, in the sandbox and between checkpoints
// but with no judge. The model is told of it with the next prompt.
func (s *Session) Shell(ctx context.Context, command string) (output string, exit int, err error) {
	readOnly := s.mode() != gate.Build
	if !readOnly {
		release, err := s.Hold(ctx)
		if err != nil {
			return "", 0, err
		}
		defer release()
		points, err := s.beginTurn("!" + command)
		if err != nil {
			return "", 0, err
		}
		defer func() {
			if _, failed := points.end(); failed != nil {
				s.warn("the command's checkpoint is incomplete: " + failed.Error())
			}
		}()
		if err := points.Before(ctx, nil); err != nil {
			return "", 0, err
		}
		defer points.After(nil)
	}
	if err := s.checkout.Refresh(ctx); err != nil {
		return "", 0, err
	}
	defer func() { err = errors.Join(err, s.checkout.Spend(tool.Effect{Command: command})) }()
	res, err := s.toolkit.shell.Run(ctx, bash.Command{Text: command, ReadOnly: readOnly, Reach: s.gate.Reach(command), Live: func(text string) {
		s.Emit(event.Event{Type: event.ToolOutput, Text: text})
	}})
	if err != nil {
		return "", 0, err
	}
	output = s.redact(ctx, res.Text)
	s.inbox.note("The user ran a command:\n$ %s\n%s", command, output)
	return output, *res.ExitCode, nil
}
