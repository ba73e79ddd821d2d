// Package provider turns an endpoint's settings into a model.
package provider

import (
	"fmt"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/anthropic"
	"belay/internal/llm/chat"
	"belay/internal/llm/responses"
	"belay/internal/llm/wire"
)

// New returns the model that ep describes. It makes no connection. A model keeps
// its connections open between requests, so make one and share it.
func New(ep llm.Endpoint) (llm.Model, error) {
	ep.Key = strings.TrimSpace(ep.Key) // Keys read from files often end in a newline.
	var dialect wire.Dialect
	switch ep.API {
	case "", "chat_completions":
		ep.API = "chat_completions"
		dialect = chat.New(ep)
	case "responses":
		dialect = responses.New(ep)
	case "anthropic":
		dialect = anthropic.New(ep)
	default:
		return nil, fmt.Errorf(`unknown api_type %q; use "chat_completions", "responses" or "anthropic"`, ep.API)
	}
	client, err := wire.New(ep, dialect)
	if err != nil {
		return nil, err
	}
	return client, nil
}
