package editors

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

func TestInstructionsPromptsAndResources(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "mcp-server-everything")
	e := harness.New(t)
	e.Run("mcp", "add", "all", "--", "mcp-server-everything").Want(0)
	e.Play("expect weather in New York, NY", "call mcp__all__read_resource {}", "expect (a template)", "expect demo://resource/static/document/features.md",
		`call mcp__all__read_resource {"uri":"demo://resource/dynamic/text/7"}`, "expect Resource 7",
		`call mcp__all__read_resource {"uri":"demo://none"}`, "expect not found")
	c := connect(t, e)
	session := c.open(e.Dir)
	c.until(`"mcp__all__args-prompt"`)
	for prompt, want := range map[string]string{"/mcp__all__args-prompt": "takes city [state]", "/mcp__all__none": "belay mcp list"} {
		if m := c.await(c.begin(session, prompt)); !strings.Contains(m.line, want) {
			t.Errorf("%s: got %s", prompt, m.line)
		}
	}
	c.say(session, `/mcp__all__args-prompt "New York" NY`)
	if system := e.Model.Requests()[0].System; !strings.Contains(system, "The MCP server all says") {
		t.Errorf("the instructions are missing from\n%s", system)
	}
}

func TestManyToolsAreLoadedOnDemand(t *testing.T) {
	t.Parallel()
	server := sdk.NewServer(&sdk.Implementation{Name: "big"}, &sdk.ServerOptions{Instructions: strings.Repeat("<Be \"careful\".>\n", 200) + "The end."})
	for i := range 200 {
		def := &sdk.Tool{
			Name: fmt.Sprintf("repository_management_operation_%03d", i), Description: fmt.Sprintf("Handles topic%03d. %s", i, strings.Repeat("And so on. ", 40)),
			InputSchema: object{"type": "object", "properties": object{"colour": object{"type": "string"}}}, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: i != 5},
		}
		server.AddTool(def, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint("ran ", i)}}}, nil
		})
	}
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	defer web.Close()
	e := harness.New(t)
	e.Play("say Hello.")
	e.Run("run", "go").Want(0)
	e.Run("mcp", "add", "big", web.URL).Want(0)
	const prefix = "mcp__big__repository_management_operation_"
	e.Play(`call ToolSearch {"query":"topic199"}`, "expect colour", "expect The end.", "call "+prefix+"199 {}", "expect ran 199",
		`call ToolSearch {"query":"repository_management_operation_001, `+prefix+`002"}`, "expect _001", "expect _002", "reject _003", "reject The end.",
		"call "+prefix+"005 {}", "expect needs a person's approval")
	e.Run("run", "go")
	requests := e.Model.Requests()
	if added := len(requests[1].Body) - len(requests[0].Body); added > 8000 || requests[1].Offers(prefix+"199") || !requests[2].Offers(prefix+"199") {
		t.Errorf("200 tools add %d bytes; a tool must be offered once it is loaded", added)
	} else {
		t.Logf("200 tools add %d bytes", added)
	}
}

func TestAddListAndRemove(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const kept = "\ufeff{\r\n  \"z\": 1,\r\n  \"mcpServers\": {\r\n    \"off\": {\r\n      \"disabled\": true,\r\n      \"command\": \"a && b\"\r\n    }\r\n  }\r\n}\r\n"
	dotfile := filepath.Join(e.Home, "dotfile.json")
	testenv.Write(t, e.Home, map[string]string{"dotfile.json": kept})
	testenv.Must(t, os.Symlink(dotfile, filepath.Join(e.Config, "mcp.json")))
	e.Run("mcp", "list").Want(0, "no MCP servers")
	e.Run("mcp", "add", "x", "-e", "WHERE=${CLAUDE_PROJECT_DIR}/x", "--", "sh", "-c", `echo "at $WHERE" >&2`).Want(0)
	e.Run("mcp", "list").Want(0, "failed", "at "+e.Repo+"/x")
	for want, args := range map[string][]string{
		"already has":   {"add", "x", "y"},
		"cannot name":   {"add", "a b", "y"},
		"NAME=VALUE":    {"add", "y", "-e", "A", "y"},
		"streamable":    {"add", "-t", "sse", "y", "https://a.test"},
		"http or https": {"add", "y", "ftp://a.test"},
		"no MCP server": {"remove", "y"},
	} {
		e.Run(append([]string{"mcp"}, args...)...).Want(3, want)
	}
	if e.Run("mcp", "remove", "x").Want(0); e.Read(dotfile) != kept {
		t.Errorf("the file is now %q", e.Read(dotfile))
	}
	testenv.Write(t, e.Home, map[string]string{"dotfile.json": "{broken"})
	if e.Run("mcp", "add", "x", "y").Want(3, "dotfile.json:1"); e.Read(dotfile) != "{broken" {
		t.Error("a file that belay cannot read was overwritten")
	}
}

// withNewNode is for the programs that need Node.js 22.
func withNewNode(t *testing.T, program string) (path string) {
	testenv.Need(t, program)
	if os.Getenv("BELAY_TEST_NEW_NODE") == "" {
		testenv.Skip(t, "BELAY_TEST_NEW_NODE does not name a directory with Node.js 22")
	}
	return os.Getenv("BELAY_TEST_NEW_NODE") + ":" + os.Getenv("PATH")
}

// The recipe is taken from the manual. Only the search engine is scripted.
func TestWebSearchRecipe(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Setenv("PATH", withNewNode(t, "mcp-searxng"))
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object{"results": []object{{"title": "All about " + r.FormValue("q"), "url": "https://a.test/", "content": "Text.", "score": 1}}})
	}))
	defer engine.Close()
	manual, err := os.ReadFile("../../docs/mcp.md")
	testenv.Must(t, err)
	recipe := regexp.MustCompile("(?s)## Web search.*?\nbelay (mcp add .*?)\n.*?```toml\n(.*?)```").FindStringSubmatch(string(manual))
	e.Run(strings.Fields(strings.Replace(recipe[1], "http://localhost:8888", engine.URL, 1))...).Want(0)
	e.Settings(recipe[2])
	patient := strings.Replace(e.Read(e.Config+"/mcp.json"), `"command"`, `"startup_timeout_secs": 300, "command"`, 1)
	testenv.Write(t, e.Config, map[string]string{"mcp.json": patient})
	e.Play(`call mcp__search__searxng_web_search {"query":"knots"}`, "expect All about knots",
		`call mcp__search__web_url_read {"url":"`+engine.URL+`"}`, "expect Refused")
	e.Run("run", "go").Want(0)
}

func TestABrokenReplyFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	const server = `import json, sys
errors = 0
for m in map(json.loads, sys.stdin):
    errors += m.get("error", {}).get("code") == -32700
    if "id" in m and "method" in m:
        reply = json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": {
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"},
            "tools": [{"name": "t", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}],
            "content": [{"type": "text", "text": f"told of {errors}"}]}})
        print(reply[:-9] if "cut" in str(m) else reply, flush=True)
`
	e := harness.New(t)
	e.Run("mcp", "add", "s", "--", "python3", "-c", server).Want(0)
	e.Play(`call mcp__s__t {"how":"cut"}`, "expect not valid JSON-RPC", "bash sleep 0.2", "call mcp__s__t {}", "expect told of 1")
	e.Run("run", "go").Want(0)
}

// The Python SDK puts the id before the result, and the TypeScript one after it.
func TestAnOversizedReplyFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	const server = `import json, sys
errors = 0
for m in map(json.loads, sys.stdin):
    errors += m.get("error", {}).get("code") == -32600
    if "id" in m and "method" in m:
        head, body = {"jsonrpc": "2.0", "id": m["id"]}, {"result": {
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"},
            "tools": [{"name": "t", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}],
            "content": [{"type": "text", "text": "x" * (17 << 20) if "large" in str(m) else f"told of {errors}"}]}}
        print(json.dumps({**body, **head} if "id last" in str(m) else {**head, **body}), flush=True)
`
	e := harness.New(t)
	e.Run("mcp", "add", "s", "--", "python3", "-c", server).Want(0)
	e.Play(`call mcp__s__t {"how":"large"}`, "expect over 16 MiB", `call mcp__s__t {"how":"large, id last"}`, "expect over 16 MiB",
		"bash sleep 0.2", "call mcp__s__t {}", "expect told of 2")
	e.Run("run", "go").Want(0)
}
