package mcp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/config"
)

func load(files ...string) ([]Server, []string) {
	cfg := &config.Config{Paths: config.Paths{Env: []string{"KEY=s3cret/value", "DIR=/"}}}
	for i, text := range files {
		cfg.MCPFiles = append(cfg.MCPFiles, config.File{Path: fmt.Sprint("mcp", i, ".json"), Text: text})
	}
	return Servers(cfg)
}

func TestServers(t *testing.T) {
	servers, warnings := load(
		`{"mcpServers": {"a": {"command": "old"}, "b": {"command": "off"}}}`,
		`{"mcpServers": {"b": {"disabled": true}, "a": {"command": "new", "sandboxed": true, "timeout_secs": 30.0, "startup_timeout_secs": "5",
			"args": ["${DIR}", "-k=${KEY}", "${NO:-x}${NO:-}", "$KEY ${1+x} ${KEY", 80, true]}}}`)
	if len(servers) != 1 || len(warnings) != 1 || !strings.Contains(warnings[0], "sandboxed") {
		t.Fatalf("got %+v, %q", servers, warnings)
	}
	s := servers[0]
	if s.Err != nil || s.Command != "new" || s.TimeoutSecs != 30 || s.StartupTimeoutSecs != 5 || !slices.Equal(s.Args, []scalar{"/", "-k=s3cret/value", "x", "$KEY ${1+x} ${KEY", "80", "true"}) {
		t.Errorf("got %+v", s)
	}
	if !slices.Equal(s.Secrets(), []string{"s3cret/value"}) || s.hide("s3cret/value s3cret%2Fvalue") != "${KEY} ${KEY}" {
		t.Errorf("the secrets are %q", s.Secrets())
	}
}

func TestBadServers(t *testing.T) {
	for entry, want := range map[string]string{
		`"npx x"`: "must be an object", `{}`: "either", `{"command": "a", "url": "http://a.test"}`: "either",
		`{"command": ["a"]}`: `"command" must be a string`, `{"command": "a", "env": {"A": []}}`: "must be a string",
		`{"command": "a", "sandbox": "true"}`: "true or false", `{"command": "a", "timeout_secs": -1}`: "seconds",
		`{"command": "${NO}"}`: "NO is not set", `{"url": "${KEY}"}`: "http or https",
		`{"url": "http://a.test", "type": "sse"}`: "streamable HTTP", `{"url": "http://a.test", "sandbox": true}`: "cannot confine",
	} {
		servers, _ := load(`{"mcpServers": {"bad": ` + entry + `, "good": {"command": "a"}}}`)
		if got := fmt.Sprint(servers[0].Err); !strings.Contains(got, want) || strings.Contains(got, "s3cret") || servers[1].Err != nil {
			t.Errorf("%s: got %s", entry, got)
		}
	}
	for file, want := range map[string]string{"{\n\"mcpServers\": {},\n}": "mcp0.json:3", `{"servers": {}}`: `"mcpServers"`, `[]`: "an object"} {
		servers, _ := load(file, `{"mcpServers": {"z": {"command": "a"}}}`)
		if len(servers) != 2 || !strings.Contains(fmt.Sprint(servers[0].Err), want) {
			t.Errorf("%s: got %+v", file, servers)
		}
	}
}

func TestServersAreReportedAtTheirOwnLine(t *testing.T) {
	servers, warnings := load(`{"mcpServers": {
		"github": {"command": "docker", "type": " Stdio "},
		"docker" : {"comand": "x"}}}`)
	if got := fmt.Sprint(servers[0].Err); !strings.HasPrefix(got, "mcp0.json:3: ") || servers[1].Err != nil {
		t.Errorf("got %+v", servers)
	}
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "mcp0.json:3: ") {
		t.Errorf("got %q", warnings)
	}
}

func fit(text string) string {
	var schema any
	_ = json.Unmarshal([]byte(text), &schema) // what is no JSON is no schema
	return string(fitSchema(schema))
}

func TestFitSchema(t *testing.T) {
	for in, want := range map[string]string{
		`null`: `{"properties":{},"type":"object"}`,
		`{"$schema":"x","required":["a","ghost"],"properties":{"a":true},"additionalProperties":false}`:         `{"properties":{"a":{}},"required":["a"],"type":"object"}`,
		`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["a"]},{"properties":{"k":{"const":2}}}]}`: `{"properties":{"a":{},"k":{"anyOf":[{"enum":[1]},{"enum":[2]}]}},"type":"object"}`,
		`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b","a"]}]}`:     `{"properties":{"a":{},"b":{}},"required":["a","b"],"type":"object"}`,
	} {
		if got := fit(in); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", in, got, want)
		}
	}
	const defs = `"$defs":{"node":{"type":"object","properties":{"next":{"$ref":"#/$defs/node"}}}}`
	for in, want := range map[string]string{
		`{"type":"array"}`: `{"items":{},"type":"array"}`,
		`{"type":"array","items":[{"type":"string"}]}`:       `{"items":{},"type":"array"}`,
		`{"type":["string","null"]}`:                         `{"anyOf":[{"type":"string"},{"type":"null"}]}`,
		`{"type":"string","format":"uri","pattern":"(?=a)"}`: `{"description":"(format: \"uri\")","type":"string"}`,
		`{"minimum":1,"exclusiveMinimum":true,"x-y":1}`:      `{"minimum":1}`,
		`{"$ref":"#/$defs/node"}`:                            `{"properties":{"next":{}},"type":"object"}`,
		`{"$ref":"https://a.test/schema"}`:                   `{}`,
	} {
		if got := fit(`{` + defs + `,"properties":{"a":` + in + `}}`); got != `{"properties":{"a":`+want+`},"type":"object"}` {
			t.Errorf("%s\ngot  %s\nwant %s", in, got, want)
		}
	}
}

func TestReferencesCannotMultiply(t *testing.T) {
	var defs []string
	for i := range 60 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1))
	}
	if got := fit(`{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `}}`); len(got) > maxSchemaBytes {
		t.Errorf("%d bytes", len(got))
	}
}

func TestResults(t *testing.T) {
	for in, want := range map[string]string{
		`{"content":[]}`: "(no content)",
		`{"content":[],"structuredContent":{"id":9007199254740993}}`:                                      `{"id":9007199254740993}`,
		`{"content":[{"type":"text","text":"{ \"b\": 1, \"a\": 2 }"}],"structuredContent":{"a":2,"b":1}}`: `{ "b": 1, "a": 2 }`,
		`{"content":[{"type":"text","text":"hi"}],"structuredContent":{"result":"hi"}}`:                   "hi",
		`{"content":[{"type":"text","text":"One row."}],"structuredContent":{"rows":[1]}}`:                "One row.\n" + `{"rows":[1]}`,
		`{"content":[{"type":"resource","resource":{"uri":"a://b","text":"c"}}]}`:                         "[resource a://b]\nc",
	} {
		var reply sdk.CallToolResult
		if err := json.Unmarshal([]byte(in), &reply); err != nil || resultOf(&reply).Text != want {
			t.Errorf("%s: got %q, %v", in, resultOf(&reply).Text, err)
		}
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(`{"$ref":"#/a","a":{"allOf":[{"$ref":"#/a"}],"required":[1,"b"],"type":["array",{}],"anyOf":[{"properties":{"b":1}}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var top struct{ Type string }
		if err := json.Unmarshal([]byte(fit(text)), &top); err != nil || top.Type != "object" {
			t.Fatalf("got %s", fit(text))
		}
	})
}

func FuzzServers(f *testing.F) {
	f.Add(`{"mcpServers":{"a":{"command":"${KEY:-x}","args":[null,1],"headers":{"A":"b c"}},"b":null}}`)
	f.Fuzz(func(t *testing.T, text string) {
		servers, _ := load(text)
		for _, s := range servers {
			if s.Given(); s.Err == nil && s.Command == "" && s.URL == "" {
				t.Fatalf("accepted %+v", s)
			}
		}
	})
}

func TestTimeoutIsInMilliseconds(t *testing.T) {
	servers, warnings := load(`{"mcpServers": {"a": {"command": "a", "timeout": 1500}, "b": {"command": "b", "timeout": 60},
		"c": {"command": "c", "timeout": 9000, "timeout_secs": 3}}}`)
	if servers[0].TimeoutSecs != 2 || servers[1].TimeoutSecs != 0 || servers[2].TimeoutSecs != 3 || len(warnings) != 1 || !strings.Contains(warnings[0], "milliseconds") {
		t.Errorf("got %+v, %q", servers, warnings)
	}
}

func TestStoredSignInOfVersion1(t *testing.T) {
	var learned []string
	store := &tokenStore{path: "testdata/signin-1.json", learn: func(values ...string) { learned = values }}
	if token, err := store.token(""); token != "made-up-access" || err != nil || !slices.Contains(learned, "made-up-refresh") {
		t.Errorf("got %q, %v, %q", token, err, learned)
	}
}

func FuzzMembers(f *testing.F) {
	f.Add(`{"b": [1, {"c": 2}], "a": "<\u00e9>", "b": null}`)
	f.Fuzz(func(t *testing.T, in string) {
		var was, now object
		if json.Unmarshal([]byte(in), &was) != nil || was == nil {
			return
		}
		if err := json.Unmarshal(membersOf([]byte(in)).encode(), &now); err != nil || compact(was) != compact(now) {
			t.Errorf("got %v, %v", now, err)
		}
	})
}
