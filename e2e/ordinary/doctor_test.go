package ordinary

import (
	"slices"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

func TestDoctor(t *testing.T) {
	e := harness.New(t)
	e.Write(files{"app/.env": dotenv, "\x1b[2J/.env": dotenv})
	e.Setenv("MY_TOKEN", value)
	e.Settings("[sandbox]\ntier = \"basic\"\n")
	testenv.Write(t, e.Config, files{"mcp.json": `{"mcpServers": {"broken": {"command": "false"}}}`})

	text := e.Run("doctor").Want(0, "app/.env", "MY_TOKEN", "working directory", "scripted at", "MCP server broken")
	if strings.Contains(text.Stdout, value) || strings.Contains(text.Stdout, "\x1b") || len(e.Model.Requests()) > 0 {
		t.Errorf("a value or an escape was printed, or the model was asked:\n%s", text)
	}
	type grant struct{ Path, Access string }
	var report struct {
		Sandbox struct {
			Tier   string
			Grants []grant
			Hidden []string `json:"hidden_files"`
		}
	}
	e.Run("doctor", "--json").Want(0).JSON(&report)
	if s := report.Sandbox; s.Tier == "full" || !slices.Contains(s.Grants, grant{e.Repo, "write"}) || !slices.Contains(s.Hidden, e.Repo+"/app/.env") {
		t.Errorf("%+v", s)
	}

	e.Dir = e.Home
	e.Run("doctor").Want(0, "tier", "cannot be the home directory")
	e.Settings("[sandbox")
	e.Run("doctor").Want(3, "settings.toml")
}
