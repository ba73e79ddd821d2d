package llm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Limits on the arguments of one tool call.
const (
	maxArgBytes = 16 << 20
	maxArgDepth = 64
)

// RepairArgs turns what a model wrote as a call's arguments into one canonical
// JSON object: compact, valid UTF-8, with keys in their order and numbers as
// written. Repairing the result again changes nothing.
//
// It mends only what has one reading: a code fence, a raw newline or a stray
// backslash in a string, a trailing comma, an object wrapped in a JSON string,
// and no arguments at all. It never completes text that was cut off. It refuses
// a key given twice with different values, and keys that differ only in case,
// because a hook and a tool could each read a different one.
func RepairArgs(args string) (json.RawMessage, error) {
	if len(args) > maxArgBytes {
		return nil, errors.New("the arguments are larger than 16 MiB; split the work into smaller calls")
	}
	text := Unfence(args)
	if inner := ""; strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &inner) == nil {
		text = Unfence(inner)
	}
	if text == "" || text == "null" {
		return json.RawMessage("{}"), nil
	}
	out, err := canonicalObject(mend(text))
	if err != nil {
		return nil, fmt.Errorf("the arguments are not one JSON object (%w); make the call again with valid JSON", err)
	}
	return out, nil
}

// Unfence returns text without the space and the Markdown code fence, if any,
// that surround all of it.
func Unfence(text string) string {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if len(text) < 6 || !strings.HasPrefix(text, "```") || !strings.HasSuffix(text, "```") {
		return text
	}
	inner := strings.TrimLeft(strings.Trim(text, "`"), " ")
	label := 0
	for label < len(inner) && inner[label]|0x20 >= 'a' && inner[label]|0x20 <= 'z' {
		label++
	}
	if rest := strings.TrimSpace(inner[label:]); rest != "" {
		return rest
	}
	return strings.TrimSpace(inner)
}

// mend fixes lexical slips, and leaves valid JSON as it is.
func mend(text string) []byte {
	const space = " \t\r\n"
	out := make([]byte, 0, len(text))
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
			out = append(out, c)
		case inString && c == '\\':
			if i+1 < len(text) && strings.IndexByte(`"\/bfnrtu`, text[i+1]) >= 0 {
				i++
			}
			out = append(out, '\\', text[i])
		case inString && c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		case !inString && c == ',':
			if rest := strings.TrimLeft(text[i+1:], space); rest == "" || rest[0] != '}' && rest[0] != ']' {
				out = append(out, c)
			}
		default:
			out = append(out, c)
		}
	}
	return out
}

// A canonicalizer copies JSON values token by token.
type canonicalizer struct {
	in  *json.Decoder
	out bytes.Buffer
	enc *json.Encoder
}

func canonicalObject(text []byte) ([]byte, error) {
	if !bytes.HasPrefix(text, []byte("{")) {
		return nil, errors.New("they do not start with {")
	}
	c := &canonicalizer{in: json.NewDecoder(bytes.NewReader(text))}
	c.in.UseNumber()
	c.enc = json.NewEncoder(&c.out)
	c.enc.SetEscapeHTML(false)
	switch err := c.value(1); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("they are cut off")
	case err != nil:
		return nil, err
	}
	if _, err := c.in.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the object")
	}
	return c.out.Bytes(), nil
}

func (c *canonicalizer) value(depth int) error {
	token, err := c.in.Token()
	if err != nil {
		return err
	}
	open, nested := token.(json.Delim)
	if !nested {
		return c.scalar(token)
	}
	if depth > maxArgDepth {
		return fmt.Errorf("they nest deeper than %d levels", maxArgDepth)
	}
	c.out.WriteByte(byte(open))
	if open == '{' {
		err = c.members(depth)
	} else {
		err = c.elements(depth)
	}
	if err != nil {
		return err
	}
	if token, err = c.in.Token(); err != nil {
		return err
	}
	_, err = fmt.Fprint(&c.out, token)
	return err
}

func (c *canonicalizer) scalar(token json.Token) error {
	if err := c.enc.Encode(token); err != nil {
		return err
	}
	c.out.Truncate(c.out.Len() - 1) // Encode ends with a newline.
	return nil
}

func (c *canonicalizer) elements(depth int) error {
	for first := true; c.in.More(); first = false {
		if !first {
			c.out.WriteByte(',')
		}
		if err := c.value(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

func (c *canonicalizer) members(depth int) error {
	seen := map[string][2]int{} // where each folded key's member lies in c.out
	for c.in.More() {
		token, err := c.in.Token()
		if err != nil {
			return err
		}
		before := c.out.Len()
		if len(seen) > 0 {
			c.out.WriteByte(',')
		}
		start := c.out.Len()
		if err := c.scalar(token); err != nil {
			return err
		}
		c.out.WriteByte(':')
		if err := c.value(depth + 1); err != nil {
			return err
		}
		key, _ := token.(string)
		folded := strings.ToUpper(strings.ToLower(key))
		switch at, twice := seen[folded]; {
		case !twice:
			seen[folded] = [2]int{start, c.out.Len()}
		case bytes.Equal(c.out.Bytes()[at[0]:at[1]], c.out.Bytes()[start:]):
			c.out.Truncate(before)
		default:
			return fmt.Errorf("the key %.60q is given twice", key)
		}
	}
	return nil
}
