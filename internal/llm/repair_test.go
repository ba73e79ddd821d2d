package llm

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

var repairs = []struct{ name, in, want string }{
	{"clean", `{"b": 1.50, "a": [true, null, {"c": "<&>"}]}`, `{"b":1.50,"a":[true,null,{"c":"<&>"}]}`},
	{"large number", `{"n":12345678901234567890}`, `{"n":12345678901234567890}`},
	{"nothing", " ", `{}`},
	{"null", "null", `{}`},
	{"raw newline and tab", "{\"a\":\"x\n\ty\"}", `{"a":"x\n\ty"}`},
	{"trailing commas", "{\"a\":[1,2, ],\n}", `{"a":[1,2]}`},
	{"a comma in a string stays", `{"a":",}",}`, `{"a":",}"}`},
	{"fence", "```json\n{\"a\":1}\n```", `{"a":1}`},
	{"bare fence", "```{\"a\":1}```", `{"a":1}`},
	{"a fence in a string stays", "```\n{\"a\":\"```go\n```\"}\n```", "{\"a\":\"```go\\n```\"}"},
	{"stray backslash", `{"a":"\d+\\"}`, `{"a":"\\d+\\"}`},
	{"backslash before a newline", "{\"a\":\"x \\\ny\"}", `{"a":"x \\\ny"}`},
	{"wrapped in a string", `"{\"a\":1}"`, `{"a":1}`},
	{"the same member twice", `{"a":1,"b":2,"a":1}`, `{"a":1,"b":2}`},
	{"escaped key", `{"\u0063ommand":"ls"}`, `{"command":"ls"}`},
	{"invalid UTF-8", "{\"a\":\"\xff\"}", "{\"a\":\"\ufffd\"}"},
}

var hopeless = []struct{ name, in, want string }{
	{"cut in a string", `{"command":"rm -rf /tmp/x`, "cut off"},
	{"cut after a value", `{"command":"ls"`, "cut off"},
	{"two objects", `{"a":1}{"a":2}`, "text follows"},
	{"a list", `[1]`, "start with {"},
	{"prose", `Sure: {"a":1}`, "start with {"},
	{"single quotes", `{'a':1}`, "invalid character"},
	{"two values for a key", `{"command":"ls","command":"rm x"}`, `"command" is given twice`},
	{"two spellings of a key", `{"command":"ls","\u0063ommand":"rm x"}`, "given twice"},
	{"keys that differ in case", `{"edits":[{"path":"a","PATH":"b"}]}`, "given twice"},
	{"keys that Go folds together", "{\"task\":1,\"ta\u017f\u212a\":2}", "given twice"},
	{"too deep", `{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", "deeper than 64"},
}

func TestRepairArgs(t *testing.T) {
	for _, c := range repairs {
		if got, err := RepairArgs(c.in); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, err, c.want)
		}
	}
	for _, c := range hopeless {
		if got, err := RepairArgs(c.in); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s, %v; want an error with %q", c.name, got, err, c.want)
		}
	}
	if _, err := RepairArgs(strings.Repeat(" ", maxArgBytes+1)); err == nil {
		t.Error("arguments over the limit were accepted")
	}
}

func FuzzRepairArgs(f *testing.F) {
	for _, c := range append(repairs, hopeless...) {
		f.Add(c.in)
	}
	decode := func(data []byte) (object map[string]any, err error) {
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		err = dec.Decode(&object)
		return object, err
	}
	f.Fuzz(func(t *testing.T, in string) {
		out, err := RepairArgs(in)
		if err != nil {
			return
		}
		got, err := decode(out)
		if err != nil || got == nil || !json.Valid(out) || !utf8.Valid(out) {
			t.Fatalf("%q is not a JSON object: %v", out, err)
		}
		if again, err := RepairArgs(string(out)); err != nil || !bytes.Equal(again, out) {
			t.Errorf("repairing %q again gave %q, %v", out, again, err)
		}
		if want, _ := decode([]byte(in)); want != nil && json.Valid([]byte(in)) && !reflect.DeepEqual(got, want) {
			t.Errorf("valid input changed its meaning: %q", out)
		}
	})
}
