// Package limits tests the limits that docs/limits.md states, on the built binary
// under a cap on memory and CPU time, and measures how cost grows below them.
package limits

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"belay/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// grow writes each «part» of a pattern n times. In a part, § is the number of the
// copy, and ¶ that of the next.
func grow(pattern string, n int) string {
	var b strings.Builder
	for pattern != "" {
		before, rest, _ := strings.Cut(pattern, "«")
		b.WriteString(before)
		var part string
		if part, pattern, _ = strings.Cut(rest, "»"); !strings.ContainsAny(part, "§¶") {
			b.WriteString(strings.Repeat(part, n))
			continue
		}
		for i := range n {
			b.WriteString(strings.ReplaceAll(strings.ReplaceAll(part, "§", strconv.Itoa(i)), "¶", strconv.Itoa(i+1)))
		}
	}
	return b.String()
}

// mcpServer offers one tool, "t", with this schema and this text as its result.
func mcpServer(schema, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			ID     json.RawMessage
			Method string
		}
		if json.NewDecoder(r.Body).Decode(&req) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		result, ok := map[string]string{
			"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`,
			"tools/list": `{"tools":[{"name":"t","inputSchema":` + schema + `}]}`,
			"tools/call": `{"content":[{"type":"text","text":"` + text + `"}]}`,
		}[req.Method]
		if !ok {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, req.ID, result)
	}
}
