package mcp

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/text"
)

const (
	maxDescription = 2048
	// Past these, a schema says "anything". References are written out in place,
	// and a few of them could otherwise make a schema of any size.
	maxSchemaDepth = 12
	maxSchemaNodes = 2000
	maxSchemaBytes = 64 << 10
	maxCopiedBytes = 1 << 20
)

type object = map[string]any

func describe(t *sdk.Tool) Tool {
	return Tool{
		Name:        t.Name,
		Description: text.Head(cmp.Or(t.Description, t.Title, t.Name), maxDescription),
		Schema:      fitSchema(t.InputSchema),
		ReadOnly:    t.Annotations != nil && t.Annotations.ReadOnlyHint,
	}
}

// fitSchema rewrites a schema in the subset that all providers take: an object at
// the top with no union there, no references, one type per node, items for every
// array. It only ever loosens, since the gate validates calls against the result
// and the server checks them again.
func fitSchema(schema any) json.RawMessage {
	f := fitter{root: schema, open: map[string]bool{}}
	top := f.fit(schema, 0)
	out := object{"type": "object", "properties": object{}}
	for _, key := range []string{"properties", "required", "additionalProperties"} {
		if top[key] != nil {
			out[key] = top[key]
		}
	}
	if choices, ok := top["anyOf"].([]any); ok {
		delete(out, "additionalProperties")
		addChoices(out["properties"].(object), choices)
	}
	if text := compact(out); len(text) <= maxSchemaBytes {
		return json.RawMessage(text)
	}
	return json.RawMessage(`{"properties":{},"type":"object"}`)
}

// addChoices offers the properties of every branch of a union, none required.
func addChoices(properties object, choices []any) {
	forms, seen := map[string][]any{}, map[[2]string]bool{}
	for _, choice := range choices {
		own, _ := choice.(object)["properties"].(object)
		for name, form := range own {
			if key := [2]string{name, compact(form)}; !seen[key] {
				seen[key], forms[name] = true, append(forms[name], form)
			}
		}
	}
	for name, all := range forms {
		if properties[name] == nil && len(all) == 1 {
			properties[name] = all[0]
		} else if properties[name] == nil {
			properties[name] = object{"anyOf": all}
		}
	}
}

type fitter struct {
	root   any
	open   map[string]bool // the references that are being written out
	nodes  int
	copied int // the bytes that references have stood for
}

func (f *fitter) fit(schema any, depth int) object {
	out := object{}
	in, ok := schema.(object)
	if f.nodes++; !ok || depth > maxSchemaDepth || f.nodes > maxSchemaNodes {
		return out
	}
	if ref, ok := in["$ref"].(string); ok && !f.open[ref] && f.copied < maxCopiedBytes {
		target := f.resolve(ref)
		f.open[ref], f.copied = true, f.copied+len(compact(target))
		merge(out, f.fit(target, depth))
		delete(f.open, ref)
	}
	for _, part := range listOf(in["allOf"]) {
		merge(out, f.fit(part, depth))
	}
	merge(out, f.own(in, depth))
	if choices := slices.Concat(listOf(in["anyOf"]), listOf(in["oneOf"])); len(choices) > 0 {
		for i := range choices {
			choices[i] = f.fit(choices[i], depth+1)
		}
		out["anyOf"] = choices
	}
	setType(out, in)

	properties, _ := out["properties"].(object)
	required := slices.DeleteFunc(listOf(out["required"]), func(name any) bool {
		text, _ := name.(string)
		return properties[text] == nil
	})
	slices.SortFunc(required, func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
	if out["required"] = slices.Compact(required); len(required) == 0 {
		delete(out, "required")
	}
	return out
}

// own fits the keywords that need no other schema of the same level.
func (f *fitter) own(in object, depth int) object {
	out := object{}
	for _, key := range []string{"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"} {
		switch in[key].(type) {
		case float64, json.Number:
			out[key] = in[key]
		}
	}
	if values := listOf(in["enum"]); len(values) > 0 {
		out["enum"] = values
	} else if value, ok := in["const"]; ok {
		out["enum"] = []any{value}
	}
	if pattern, ok := in["pattern"].(string); ok && len(pattern) <= maxDescription {
		if _, err := regexp.Compile(pattern); err == nil {
			out["pattern"] = pattern
		}
	}
	// Providers refuse formats that they do not know, and the model can use the hint.
	description, _ := in["description"].(string)
	for _, key := range []string{"format", "default"} {
		if in[key] != nil {
			description += " (" + key + ": " + compact(in[key]) + ")"
		}
	}
	if description != "" {
		out["description"] = text.Head(strings.TrimSpace(description), maxDescription)
	}
	if properties, ok := in["properties"].(object); ok {
		fitted := object{}
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			fitted[name] = f.fit(properties[name], depth+1)
		}
		out["properties"] = fitted
	}
	if required := listOf(in["required"]); required != nil {
		out["required"] = slices.Clone(required)
	}
	if items, ok := in["items"].(object); ok && in["prefixItems"] == nil {
		out["items"] = f.fit(items, depth+1)
	}
	if more, ok := in["additionalProperties"].(object); ok && len(more) > 0 && in["patternProperties"] == nil {
		out["additionalProperties"] = f.fit(more, depth+1)
	}
	return out
}

// setType turns a list of types, or OpenAPI's "nullable", into a union.
func setType(out, in object) {
	var types []any
	for _, name := range append([]any{in["type"]}, listOf(in["type"])...) {
		switch name {
		case "string", "number", "integer", "boolean", "object", "array", "null":
			types = append(types, name)
		}
	}
	if in["nullable"] == true && len(types) == 1 {
		types = append(types, "null")
	}
	typed := func(node object, name any) object {
		if node["type"] = name; name == "array" && node["items"] == nil {
			node["items"] = object{}
		}
		return node
	}
	if len(types) == 1 {
		typed(out, types[0])
	} else if len(types) > 1 && out["anyOf"] == nil {
		for i, name := range types {
			types[i] = typed(object{}, name)
		}
		out["anyOf"] = types
	}
}

// merge adds the constraints of from to those of to.
func merge(to, from object) {
	for key, value := range from {
		switch have, _ := to[key].(object); {
		case key == "properties" && have != nil:
			maps.Copy(have, value.(object))
		case key == "required":
			to[key] = append(listOf(to[key]), listOf(value)...)
		default:
			to[key] = value
		}
	}
}

// resolve follows a JSON Pointer into the same schema. It fetches nothing.
func (f *fitter) resolve(ref string) any {
	path, ok := strings.CutPrefix(ref, "#/")
	if !ok {
		return nil
	}
	node := f.root
	for name := range strings.SplitSeq(path, "/") {
		parent, _ := node.(object)
		node = parent[strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")]
	}
	return node
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}
