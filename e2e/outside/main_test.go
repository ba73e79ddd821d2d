// Package outside tests WebFetch, MCP and GitHub through the built binary. Every
// server is on loopback, and started by its test.
package outside

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"belay/e2e/harness"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == mcpArg {
		serveStdio(os.Args[2])
		return
	}
	harness.Main(m)
}

type object = map[string]any

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func rule(action, tool, pattern string) string {
	return fmt.Sprintf("\n[[rules]]\naction = %q\ntool = %q\npattern = %q\n", action, tool, pattern)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// keptSecret fails if the model, the user or the data directory was given secret.
func keptSecret(t *testing.T, e *harness.Env, res harness.Result, secret string) {
	t.Helper()
	for where, text := range map[string]string{"sent": e.Sent(), "printed": res.String(), "stored": e.Stored()} {
		if strings.Contains(text, secret) {
			t.Errorf("the secret was %s", where)
		}
	}
}

// offered reports whether the latest request offered the tool.
func offered(e *harness.Env, tool string) bool {
	requests := e.Model.Requests()
	return requests[len(requests)-1].Offers(tool)
}
