package text

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// maxJSONDepth bounds the nesting of a JSON file.
const maxJSONDepth = 64

var errTooDeep = fmt.Errorf("nested more than %d deep", maxJSONDepth)

// DecodeJSON decodes text, read from path, into v. Empty text leaves v as it
// is. A key given twice is an error, since one of its values would be lost.
// Errors give the file, the line and the cause, and quote no value.
func DecodeJSON(path, text string, v any) error { return DecodeJSONAt(path, 1, text, v) }

// DecodeJSONAt is DecodeJSON for text that starts on the given line of its file.
func DecodeJSONAt(path string, line int, text string, v any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	place := func(offset int64) string { return fmt.Sprintf("%s:%d", path, line-1+lineAt(text, int(offset))) }
	err := json.Unmarshal([]byte(text), v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := max(syntax.Offset-1, 0)
		if strings.HasSuffix(err.Error(), "exceeded max depth") {
			return fmt.Errorf("%s: %w", place(at), errTooDeep)
		}
		return fmt.Errorf("%s: not valid JSON: %w%s", place(at), err, syntaxHint(text, int(at)))
	}
	if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		got, _, _ := strings.Cut(kind.Value, " ")
		return fmt.Errorf("%s: %s must be %s (found: %s)", place(kind.Offset), cmp.Or(kind.Field, "the JSON"), jsonKind(kind.Type), got)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if err := checkValue(dec, 0); err != nil {
		return fmt.Errorf("%s: %w", place(dec.InputOffset()), err)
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
	case strings.HasPrefix(rest, "`"):
		return "; remove the Markdown fence"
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
		return errTooDeep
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

// JSONMembers reads an object that may be broken, as far as it goes. The member at which
// it breaks is there, as nil. Numbers are json.Number.
func JSONMembers(data []byte) map[string]any {
	members := map[string]any{}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	for open, _ := dec.Token(); open == json.Delim('{'); {
		token, _ := dec.Token()
		key, ok := token.(string)
		if !ok {
			break
		}
		var value any
		err := dec.Decode(&value)
		if members[key] = value; err != nil {
			break
		}
	}
	return members
}
