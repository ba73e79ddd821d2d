package session

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"belay/internal/checkout"
	"belay/internal/policy"
)

// Allow does what "belay allow" would with these arguments, and says what came of it. With
// --session or --once the grant is not stored. The model is told of the change.
func (s *Session) Allow(ctx context.Context, args string) (string, error) {
	words, err := shell.Fields(args, s.cfg.Getenv)
	if err != nil {
		return "", err
	}
	r := checkout.AllowRequest{Span: policy.Always}
	flags := pflag.NewFlagSet("allow", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	r.Register(flags)
	session, once := flags.Bool("session", false, ""), flags.Bool("once", false, "")
	if err := flags.Parse(words); err != nil {
		return "", errors.New(err.Error() + "; use /allow [--session|--once] [--write] PATH, --host HOST, --integration NAME, --list or --revoke")
	}
	r.Paths, r.List = flags.Args(), r.List || len(words) == 0
	if *once {
		r.Span = policy.Once
	} else if *session {
		r.Span = policy.Session
	}
	done, err := s.checkout.Apply(ctx, r)
	if err != nil && done == nil {
		return "", err
	}
	if !r.List {
		s.inbox.note("The user changed the sandbox. %s", r.Describe(done))
	}
	return r.Describe(done), err
}
