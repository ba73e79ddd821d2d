package models

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"belay/internal/config"
	"belay/internal/host"
	"belay/internal/llm"
)

const (
	keyTimeout  = time.Minute
	maxKeyBytes = 64 << 10
	// keyLife is short, since some gateways answer an expired token with no 401.
	keyLife = 5 * time.Minute
)

// A keyCommand runs a model's api_key_command, and keeps the key for a while.
type keyCommand struct {
	finder *Finder
	model  config.Model

	mu      sync.Mutex
	key     string
	expires time.Time
}

// fetch is an llm.Endpoint's FetchKey.
func (k *keyCommand) fetch(ctx context.Context, refused string) (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.key != refused && time.Now().Before(k.expires) {
		return k.key, nil
	}
	key, err := k.run(ctx)
	if err != nil {
		return "", &llm.Error{Kind: llm.KindAuth, Message: fmt.Sprintf("the api_key_command of model %q %v", k.model.Name, err)}
	}
	// Round(0) takes the wall clock, which goes on while the machine sleeps.
	k.key, k.expires = key, time.Now().Add(keyLife).Round(0)
	return key, nil
}

func (k *keyCommand) run(ctx context.Context) (string, error) {
	cfg := k.finder.Config
	res, err := host.Run(ctx, host.Command{
		Argv: []string{host.Shell(cfg), "-c", k.model.APIKeyCommand}, Dir: cfg.BaseDir(k.model.Origin),
		Env: host.Env(cfg), Timeout: keyTimeout, Limit: maxKeyBytes,
	})
	words := strings.Fields(string(res.Stdout))
	switch {
	case err != nil:
		return "", err
	case res.Exit != 0:
		complaint := host.Clip(res.Stderr, 1000)
		if len(words) == 1 {
			complaint = strings.ReplaceAll(complaint, words[0], "(hidden)")
		}
		return "", fmt.Errorf("%s; run it in a terminal to see why\n%s", res.Ending(), complaint)
	case len(words) != 1:
		return "", errors.New("must print the key and nothing else on stdout")
	}
	if k.finder.Secret != nil {
		k.finder.Secret(words[0])
	}
	return words[0], nil
}
