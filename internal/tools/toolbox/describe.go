package toolbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/internal/text"
)

// maxName leaves room for the prefix within the 64 bytes that providers allow.
const maxName = 60

// A description is what a tool says of itself, in either form.
type description struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	InputSchema map[string]any `json:"inputSchema"`
	Args        map[string]any `json:"args"`
}

func (t *Tool) parse(stdout []byte) error {
	content, err := text.Decode(stdout)
	if err != nil {
		return err
	}
	var d description
	if t.lines = !strings.HasPrefix(strings.TrimSpace(content), "{"); t.lines {
		d, err = parseLines(content)
	} else {
		err = text.DecodeJSON("its output", content, &d)
	}
	if err != nil {
		return err
	}
	if !isName(d.Name) {
		return fmt.Errorf("it needs a name of up to %d letters, digits, _ and -", maxName)
	}
	t.Name, t.Description = d.Name, strings.TrimSpace(d.Description)
	t.Schema, err = d.schema()
	return err
}

func isName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= maxName && strings.Trim(name, allowed) == ""
}

func parseLines(text string) (description, error) {
	d := description{Args: map[string]any{}}
	var about []string
	for i, line := range strings.Split(text, "\n") {
		key, value, ok := strings.Cut(line, ":")
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
		case strings.TrimSpace(line) == "" || strings.HasPrefix(key, "#"):
		case !ok || !isName(key):
			return d, fmt.Errorf(`line %d is neither JSON nor "key: value"`, i+1)
		case key == "name" && d.Name == "":
			d.Name = value
		case key == "description":
			about = append(about, value)
		default:
			d.Args[key] = value
		}
	}
	d.Description = strings.Join(about, "\n")
	return d, nil
}

func (d description) schema() (json.RawMessage, error) {
	schema := d.InputSchema
	if schema == nil {
		properties, required := map[string]any{}, []string{}
		for _, name := range slices.Sorted(maps.Keys(d.Args)) {
			property, optional, err := argument(d.Args[name])
			if err != nil {
				return nil, fmt.Errorf("the argument %q %w", name, err)
			}
			if properties[name] = property; !optional {
				required = append(required, name)
			}
		}
		schema = map[string]any{"properties": properties, "required": required}
	}
	if kind, ok := schema["type"]; ok && kind != "object" {
		return nil, errors.New(`its inputSchema must have the type "object"`)
	}
	if schema["type"] = "object"; schema["properties"] == nil {
		schema["properties"] = map[string]any{}
	}
	raw, err := json.Marshal(schema)
	var checked jsonschema.Schema
	if err == nil {
		err = json.Unmarshal(raw, &checked)
	}
	if err == nil {
		_, err = checked.Resolve(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("its schema is not valid: %w", err)
	}
	return raw, nil
}

// argument reads "string? help", ["string?", "help"] or a schema. A "?" after
// the type, or help that starts with "optional", makes it optional.
func argument(given any) (property map[string]any, optional bool, err error) {
	switch v := given.(type) {
	case map[string]any:
		optional = v["optional"] == true || v["required"] == false
		delete(v, "optional")
		if _, ok := v["required"].(bool); ok {
			delete(v, "required")
		}
		return v, optional, nil
	case []any:
		return argument(strings.TrimSpace(fmt.Sprintln(v...)))
	case string:
		first, help, _ := strings.Cut(v, " ")
		kind, optional := strings.CutSuffix(first, "?")
		if !slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object"}, kind) {
			kind, help = "string", v
		}
		property = map[string]any{"type": kind}
		if kind == "array" {
			property["items"] = map[string]any{} // some providers refuse an array without
		}
		if help = strings.TrimSpace(help); help != "" {
			property["description"] = help
		}
		return property, optional || strings.HasPrefix(strings.ToLower(strings.TrimPrefix(help, "(")), "optional"), nil
	}
	return nil, false, errors.New(`must be given as "TYPE help" or ["TYPE", "help"]`)
}
