package slash

import (
	"context"

	"belay/internal/session"
)

func allow(ctx context.Context, s *session.Session, args string) (Reply, error) {
	said, err := s.Allow(ctx, args)
	return Reply{Text: said}, err
}
