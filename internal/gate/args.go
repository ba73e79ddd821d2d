package gate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/internal/llm"
	"belay/internal/tool"
)

// arguments turns what the model wrote into the one value that hooks, rules and
// the tool all see.
func (g *Gate) arguments(tool tool.Tool, text string) (json.RawMessage, error) {
	raw, err := llm.RepairArgs(text)
	if err != nil {
		return nil, fmt.Errorf("invalid arguments for %s: %w", tool.Name, err)
	}
	accepts := tool.Accepts
	if accepts == nil {
		accepts = tool.Schema
	}
	schema, err := g.schema(accepts)
	if err != nil {
		if tool.Source != "" {
			return raw, nil // a dialect that only the tool's own server can check
		}
		return nil, fmt.Errorf("the schema of %s: %w", tool.Name, err)
	}
	value, err := decode(raw)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(conform(value, schema.Schema(), tool.Source == "")); err != nil {
		return nil, err
	}
	raw = bytes.TrimSpace(out.Bytes())
	var plain any
	if err = json.Unmarshal(raw, &plain); err == nil {
		err = schema.Validate(plain)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid arguments for %s: %.400s. Its schema is %s",
			tool.Name, strings.TrimPrefix(err.Error(), "validating root: "), tool.Schema)
	}
	return raw, nil
}

func (g *Gate) schema(text json.RawMessage) (*jsonschema.Resolved, error) {
	if s, ok := g.schemas.Load(string(text)); ok {
		return s.(*jsonschema.Resolved), nil
	}
	s, err := ParseSchema(text)
	if err == nil {
		g.schemas.Store(string(text), s)
	}
	return s, err
}

// ParseSchema makes a JSON Schema ready to validate with. It fetches nothing.
func ParseSchema(text []byte) (*jsonschema.Resolved, error) {
	var s jsonschema.Schema
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	// The validator knows two dialects, and they agree with the others on
	// everything that a tool or a result is likely to use.
	if !strings.HasSuffix(s.Schema, "draft-07/schema#") {
		s.Schema = ""
	}
	return s.Resolve(nil)
}

// decode keeps numbers as they were written.
func decode(raw []byte) (value any, err error) {
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	err = dec.Decode(&value)
	return value, err
}

// conform repairs the mistakes that models make: a null for an argument left out, a
// number, flag or list inside a string, a number where a string is due. With
// prune it also drops unknown names. Go matches names to fields in any letter
// case, so a tool could otherwise act on a "Command" that no hook looked at.
func conform(value any, s *jsonschema.Schema, prune bool) any {
	if s == nil {
		return value
	}
	if text, ok := value.(string); ok && s.Type != "" && s.Type != "string" && json.Valid([]byte(text)) {
		value, _ = decode([]byte(text))
	}
	switch v := value.(type) {
	case json.Number:
		if s.Type == "string" {
			return v.String()
		}
		if s.Type == "integer" {
			return json.Number(strings.TrimSuffix(v.String(), ".0"))
		}
	case []any:
		for i := range v {
			v[i] = conform(v[i], s.Items, prune)
		}
	case map[string]any:
		for name, field := range v {
			property, known := s.Properties[name]
			if known && field == nil && property != nil && property.Type != "" && property.Type != "null" ||
				!known && prune && s.Properties != nil {
				delete(v, name)
			} else {
				v[name] = conform(field, property, prune)
			}
		}
	}
	return value
}
