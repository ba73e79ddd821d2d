package session

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/internal/gate"
	"belay/internal/llm"
)

// maxSchemaRetries bounds how often the model may mend a result.
const maxSchemaRetries = 2

// A resultSchema is the shape that a turn's result must have. Nil allows any.
type resultSchema struct{ resolved *jsonschema.Resolved }

func (s *Session) readSchema(context.Context) error {
	if s.opts.Schema == nil {
		return nil
	}
	resolved, err := gate.ParseSchema(s.opts.Schema)
	if err != nil {
		return &InputError{fmt.Errorf("--output-schema is not a usable JSON Schema: %w", err)}
	}
	s.schema = &resultSchema{resolved}
	return nil
}

func (r *resultSchema) check(answer string) error {
	if r == nil {
		return nil
	}
	var value any
	if err := json.Unmarshal([]byte(llm.Unfence(answer)), &value); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	return r.resolved.Validate(value)
}
