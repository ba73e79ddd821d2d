package session

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"belay/internal/agent"
	"belay/internal/llm"
	"belay/internal/llm/provider"
)

// A model is the one that the session talks to, with the judge that goes with it.
type model struct {
	llm.Model
	name    string
	context *agent.Context
	judge   func() (llm.Model, llm.Endpoint, error)
}

func (s *Session) openModel(ctx context.Context) error {
	m, err := s.connect(ctx, "")
	if _, provider := errors.AsType[*llm.Error](err); err != nil && !provider {
		return &InputError{err}
	}
	s.model.Store(m)
	return err
}

// SetModel changes the model from the next turn on.
func (s *Session) SetModel(name string) error {
	m, err := s.connect(context.Background(), name)
	if err == nil {
		s.model.Store(m)
	}
	return err
}

func (s *Session) connect(ctx context.Context, name string) (*model, error) {
	endpoint, notice, err := s.cfg.Endpoint(ctx, name)
	if err != nil {
		return nil, err
	}
	if notice != "" {
		s.notice(notice)
	}
	client, err := provider.New(endpoint)
	if err != nil {
		return nil, err
	}
	m := &model{
		Model: client, name: cmp.Or(name, s.cfg.DefaultModel, endpoint.Model),
		context: &agent.Context{Window: endpoint.ContextWindow},
	}
	m.context.Recount(s.log.Messages())
	// The judge shares the session's connections when it shares its model.
	judgeClient, judgeEndpoint := client, endpoint
	own := sync.OnceValue(func() (err error) {
		if s.cfg.Tools.Bash.Judge.Model == "" {
			return nil
		}
		if judgeEndpoint, err = s.cfg.JudgeEndpoint(context.WithoutCancel(ctx), name); err == nil {
			judgeClient, err = provider.New(judgeEndpoint)
		}
		return err
	})
	m.judge = func() (llm.Model, llm.Endpoint, error) {
		err := own()
		return judgeClient, judgeEndpoint, err
	}
	return m, nil
}
