package cli

import (
	"context"
	"errors"

	"belay/internal/checkout"
	"belay/internal/llm"
	"belay/internal/session"
)

// The exit codes.
const (
	exitFailed      = 1
	exitProvider    = 2
	exitBadInput    = 3
	exitInterrupted = 130
)

// An exitError carries its own exit code. With no cause, nothing is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// exitWith ends belay with code, after printing err if it is not nil.
func exitWith(code int, err error) error { return &exitError{code, err} }

// badInput marks a fault in flags, settings or input.
func badInput(err error) error { return exitWith(exitBadInput, err) }

// exit prints err and returns the code for it.
func (a *app) exit(err error) int {
	if err == nil {
		return 0
	}
	if text := err.Error(); text != "" {
		a.notify(text)
	}
	return exitCode(err)
}

func exitCode(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.code
	}
	if _, ok := errors.AsType[*session.InputError](err); ok {
		return exitBadInput
	}
	if _, ok := errors.AsType[*checkout.SettingsError](err); ok {
		return exitBadInput
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	if e, ok := errors.AsType[*llm.Error](err); ok && e.Kind != llm.KindOverflow && e.Kind != llm.KindRequest && e.Kind != llm.KindNoModel {
		return exitProvider
	}
	return exitFailed
}
