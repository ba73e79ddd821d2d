package textfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// maxJSONDepth bounds the nesting of a JSON file.
const maxJSONDepth = 64

// DecodeJSON decodes text, read from path, into v. Empty text leaves v as it
// is. A key given twice is an error, since one of its values would be lost.
// Errors give the file, the line and the cause, and quote no value.
func DecodeJSON(path, text string, v any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	err := json.Unmarshal([]byte(text), v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := max(int(syntax.Offset)-1, 0)
		return fmt.Errorf("%s:%d: not valid JSON: %w%s", path, lineAt(text, at), err, syntaxHint(text, at))
	}
	if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		got, _, _ := strings.Cut(kind.Value, " ")
		return fmt.Errorf("%s:%d: %s must be %s (found: %s)", path, lineAt(text, int(kind.Offset)),
			cmp.Or(kind.Field, "the file"), jsonKind(kind.Type), got)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if err := checkValue(dec, 0); err != nil {
		return fmt.Errorf("%s:%d: %w", path, lineAt(text, int(dec.InputOffset())), err)
	}
	return nil
}

func syntaxHint(text string, at int) string {
	rest := text[min(at, len(text)):]
	switch {
	case strings.HasPrefix(rest, "/"), strings.HasPrefix(rest, "#"):
		return "; JSON has no comments"
	case strings.HasPrefix(rest, "'"), strings.HasPrefix(rest, "“"):
		return `; use straight double quotes (")`
	case strings.IndexAny(rest, "}]") == 0 && strings.HasSuffix(strings.TrimSpace(text[:at]), ","):
		return "; remove the comma before it"
	}
	return ""
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

func checkValue(dec *json.Decoder, depth int) error {
	tok, err := dec.Token()
	open, nested := tok.(json.Delim)
	if err != nil || !nested {
		return err
	}
	if depth >= maxJSONDepth {
		return fmt.Errorf("nested more than %d deep", maxJSONDepth)
	}
	seen := map[json.Token]bool{}
	for dec.More() {
		if open == '{' {
			key, err := dec.Token()
			if err != nil {
				return err
			}
			if seen[key] {
				return fmt.Errorf("the key %.60q is given twice; merge the two", key)
			}
			seen[key] = true
		}
		if err := checkValue(dec, depth+1); err != nil {
			return err
		}
	}
	_, err = dec.Token()
	return err
}
