package session

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"belay/internal/agent"
	"belay/internal/llm"
	"belay/internal/llm/models"
)

// A model is the one that the session talks to, with the judge that goes with it.
type model struct {
	llm.Model
	name     string
	effort   string // as the person chose it, or ""
	endpoint llm.Endpoint
	context  *agent.Context
	judge    func() (llm.Model, llm.Endpoint, error)
}

func (s *Session) openModel(ctx context.Context) error {
	s.models = &models.Finder{Config: s.cfg, Notify: s.notice, Secret: s.redactor.Add}
	s.turns.ended = s.log.Spent().Usage
	m, err := s.connect(ctx, "", s.cfg.Effort)
	if _, provider := errors.AsType[*llm.Error](err); err != nil && !provider {
		return &InputError{err}
	}
	s.model.Store(m)
	return err
}

// SetModel changes the model from the next turn on.
func (s *Session) SetModel(name string) error { return s.reconnect(name, s.model.Load().effort) }

// Efforts lists the levels of reasoning that the model takes.
func (s *Session) Efforts() []string { return models.Efforts(s.model.Load().endpoint.Model) }

// SetEffort changes how hard the model reasons from the next turn on; "" is the model's own level.
func (s *Session) SetEffort(level string) error { return s.reconnect(s.model.Load().name, level) }

func (s *Session) reconnect(name, effort string) error {
	m, err := s.connect(context.Background(), name, effort)
	if err == nil {
		s.model.Store(m)
	}
	return err
}

func (s *Session) connect(ctx context.Context, name, effort string) (*model, error) {
	client, endpoint, err := s.models.OpenAt(ctx, name, effort)
	if err != nil {
		return nil, err
	}
	m := &model{
		Model: metered{client, endpoint.Price, s}, name: cmp.Or(name, s.cfg.DefaultModel, endpoint.Model), endpoint: endpoint,
		effort: effort, context: &agent.Context{Window: endpoint.ContextWindow},
	}
	m.context.Recount(s.log.Messages())
	// The judge shares the session's connections when it shares its model and effort.
	judgeClient, judgeEndpoint := client, endpoint
	own := sync.OnceValue(func() (err error) {
		if s.cfg.Tools.Bash.Judge.Model != "" || effort != "" || models.LowestEffort(endpoint.Model, endpoint.ReasoningEffort) != endpoint.ReasoningEffort {
			judgeClient, judgeEndpoint, err = s.models.OpenJudge(context.WithoutCancel(ctx), name)
		}
		return err
	})
	m.judge = func() (llm.Model, llm.Endpoint, error) {
		err := own()
		return metered{judgeClient, judgeEndpoint.Price, s}, judgeEndpoint, err
	}
	err = s.needPrice(endpoint)
	// A judge that cannot be opened costs nothing, and says why at the first command.
	if err == nil && s.cfg.Limits.MaxCostUSD > 0 && s.cfg.Tools.Bash.Judge.Enabled && !s.cfg.JudgeBypass && own() == nil {
		err = s.needPrice(judgeEndpoint)
	}
	return m, err
}
