package learn

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"belay/internal/learn/pack"
	"belay/internal/text"
)

func (ch *checker) document(c *pack.Document) error {
	content, err := ch.read(c.File)
	if err != nil {
		return err
	}
	path := ch.expand(c.File)
	var doc any
	switch c.Format {
	case "json":
		if err := text.DecodeJSON(path, content, &doc); err != nil {
			return err
		}
	case "yaml":
		doc, err = pack.DecodeYAML(content, 0)
	case "toml":
		err = toml.Unmarshal([]byte(content), &doc)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	values := c.Query.Select(asJSON(doc))
	holds := slices.ContainsFunc(values, func(v any) bool { return satisfies(c, v) })
	if c.Assert == "missing" {
		holds = len(values) == 0
	}
	if !holds {
		return fmt.Errorf("%s does not hold what the quest expects at %s", path, c.Path)
	}
	return nil
}

// asJSON gives the values of every format the same types, so that they compare.
func asJSON(v any) (out any) {
	data, err := json.Marshal(v)
	if err != nil || json.Unmarshal(data, &out) != nil {
		return v // NaN or an infinity, which equals nothing anyway
	}
	return out
}

func satisfies(c *pack.Document, v any) bool {
	want := asJSON(c.Value)
	text, isText := v.(string)
	list, isList := v.([]any)
	table, isTable := v.(map[string]any)
	switch c.Assert {
	case "non_empty":
		if isText || isList || isTable {
			return len(strings.TrimSpace(text))+len(list)+len(table) > 0
		}
		return v != nil
	case "equals":
		return reflect.DeepEqual(v, want)
	case "contains":
		_, hasKey := table[fmt.Sprint(want)]
		return hasKey || isText && strings.Contains(text, fmt.Sprint(want)) ||
			slices.ContainsFunc(list, func(item any) bool { return reflect.DeepEqual(item, want) })
	case "matches":
		if !isText {
			data, _ := json.Marshal(v) // it came from JSON
			text = string(data)
		}
		return c.Regex.MatchString(text)
	}
	return true
}
