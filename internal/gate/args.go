package gate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/internal/llm"
	"belay/internal/tool"
)

// arguments turns what the model wrote into the one value that hooks, rules and
// the tool all see. The remarks tell the model where that is not quite what it asked for.
func (g *Gate) arguments(tool tool.Tool, text string) (_ json.RawMessage, remarks []string, err error) {
	raw, err := llm.RepairArgs(text)
	if err != nil {
		return nil, nil, fmt.Errorf("invalid arguments for %s: %w", tool.Name, err)
	}
	accepts := tool.Accepts
	if accepts == nil {
		accepts = tool.Schema
	}
	schema, err := g.schema(accepts)
	if err != nil {
		if tool.Source != "" {
			return raw, nil, nil // a dialect that only the tool's own server can check
		}
		return nil, nil, fmt.Errorf("the schema of %s: %w", tool.Name, err)
	}
	value, err := decode(raw)
	if err != nil {
		return nil, nil, err
	}
	if fields, ok := value.(map[string]any); ok && tool.Source == "" {
		remarks, err = respell(tool.Name, fields, schema.Schema())
	}
	value = conform(value, schema.Schema())
	if err == nil && tool.Source == "" {
		err = refuseUnknown(value, schema.Schema())
	}
	if err == nil {
		raw, err = validate(value, schema)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("invalid arguments for %s, so nothing was done: %.400s. Its schema is %s",
			tool.Name, strings.TrimPrefix(err.Error(), "validating root: "), tool.Schema)
	}
	return raw, remarks, nil
}

// validate returns value as JSON if it matches schema.
func validate(value any, schema *jsonschema.Resolved) (json.RawMessage, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return nil, err
	}
	var plain any
	if err := json.Unmarshal(out.Bytes(), &plain); err != nil {
		return nil, err
	}
	return bytes.TrimSpace(out.Bytes()), schema.Validate(plain)
}

// refuseUnknown names an argument that s does not have. A tool would drop it, or worse: Go
// matches names to fields in any letter case, so it could act on a "Command" that no hook looked at.
func refuseUnknown(value any, s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			if err := refuseUnknown(item, s.Items); err != nil {
				return err
			}
		}
	case map[string]any:
		var unknown []string
		for _, name := range slices.Sorted(maps.Keys(v)) {
			property, known := s.Properties[name]
			if !known && s.Properties != nil {
				unknown = append(unknown, strconv.Quote(name))
			} else if err := refuseUnknown(v[name], property); err != nil {
				return err
			}
		}
		if unknown != nil {
			return fmt.Errorf("it has no argument %s", strings.Join(unknown, " or "))
		}
	}
	return nil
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
// number, flag or list inside a string, a number where a string is due.
func conform(value any, s *jsonschema.Schema) any {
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
			v[i] = conform(v[i], s.Items)
		}
	case map[string]any:
		for name, field := range v {
			property, known := s.Properties[name]
			if known && field == nil && property != nil && property.Type != "" && property.Type != "null" {
				delete(v, name)
			} else {
				v[name] = conform(field, property)
			}
		}
	}
	return value
}
