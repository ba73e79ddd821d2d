package editors

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

// The suite starts this as its client. It hands the scenario to the test.
const relay = `exec curl -sS --noproxy '*' "$1" --data-urlencode "url=$2" -d "scenario=$MCP_CONFORMANCE_SCENARIO" --data-urlencode "context=$MCP_CONFORMANCE_CONTEXT"`

// TestConformance runs the official suite's client scenarios. docs/mcp.md has the result.
func TestConformance(t *testing.T) {
	t.Parallel()
	path, dir := withNewNode(t, "conformance"), t.TempDir()
	slots := make(chan struct{}, 3) // the suite starts all its scenarios at once
	user := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		slots <- struct{}{}
		defer func() { <-slots }()
		t.Run(r.FormValue("scenario"), func(t *testing.T) { useServer(t, r.FormValue("url"), r.FormValue("context")) })
	}))
	defer user.Close()
	testenv.Write(t, dir, map[string]string{"relay.sh": relay})
	cmd := exec.CommandContext(t.Context(), "conformance", "client", "--suite", "all", "--timeout", "600000", "-o", dir, "--command", "sh relay.sh "+user.URL)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+path)
	out, _ := cmd.CombinedOutput() // it fails for the scenarios that belay does not support

	top, _ := filepath.Glob(dir + "/*/checks.json")
	nested, _ := filepath.Glob(dir + "/*/*/checks.json")
	var failed []string
	for _, file := range append(top, nested...) {
		var checks []struct{ ID, Status, ErrorMessage string }
		data, err := os.ReadFile(file)
		testenv.Must(t, err)
		testenv.Must(t, json.Unmarshal(data, &checks))
		scenario := regexp.MustCompile(`-\d{4}-\d\d-\d\dT.*`).ReplaceAllString(file[len(dir)+1:], "")
		for _, c := range checks {
			// A late retry only says that the machine is busy.
			if (c.Status == "FAILURE" || c.Status == "WARNING") && (c.ID != "client-sse-retry-timing" || strings.Contains(c.ErrorMessage, "too early")) {
				t.Logf("%s: %+v", scenario, c)
				failed = append(failed, scenario)
			}
		}
	}
	slices.Sort(failed)
	unsupported := []string{
		"auth/2025-03-26-oauth-metadata-backcompat", // its metadata names another issuer than the one asked
		"auth/client-credentials-basic", "auth/client-credentials-jwt", "auth/cross-app-access-complete-flow", "elicitation-sep1034-client-defaults",
	}
	if failed = slices.Compact(failed); len(top)+len(nested) != 26 || !slices.Equal(failed, unsupported) {
		t.Errorf("of %d scenarios these failed: %q\n%s", len(top)+len(nested), failed, out[max(len(out)-3000, 0):])
	}
}

// useServer does what a user would: add the server, follow belay's advice, and have the
// model call its first tool.
func useServer(t *testing.T, address, context string) {
	e := harness.New(t)
	var given map[string]string
	_ = json.Unmarshal([]byte(context), &given) // most scenarios have none
	oauth := object{"clientId": given["client_id"], "clientSecret": given["client_secret"], "clientMetadataUrl": "https://conformance-test.local/client-metadata.json"}
	entry, _ := json.Marshal(object{"mcpServers": object{"s": object{"url": address, "oauth": oauth, "startup_timeout_secs": 300}}})
	testenv.Write(t, e.Config, map[string]string{"mcp.json": string(entry)})
	e.Model.Next = func(req script.Request) script.Step {
		for _, name := range []string{"add_numbers", "test-tool", "test_reconnection", "test_client_elicitation_defaults"} {
			if req.Offers("mcp__s__"+name) && strings.HasSuffix(req.Input, "Call it.") {
				args := map[bool]string{true: `{"a":1,"b":2}`, false: "{}"}[name == "add_numbers"]
				return script.Step{Calls: []script.Call{{Name: "mcp__s__" + name, Args: args}}}
			}
		}
		return script.Step{Text: req.Input}
	}
	for logins := 0; logins < 3 && strings.Contains(e.Run("run", "--auto", "Call it.").String(), "belay mcp login"); logins++ {
		out, err := login(t, e, "s", false)
		if private := regexp.MustCompile(`add ("localhost:\d+") to web`).FindStringSubmatch(out); private != nil {
			e.Settings(fmt.Sprintf("web.allow_private = [%s]", private[1]))
			out, err = login(t, e, "s", false)
		}
		if err != nil {
			t.Log(out)
			return
		}
	}
}
