package outside

import (
	"os"
	"testing"

	"belay/e2e/harness"
)

func TestAProjectsProgramsAreConfinedUnlessTheySayOtherwise(t *testing.T) {
	for _, confined := range []bool{true, false} {
		e := harness.New(t)
		e.NeedFull()
		touch := func(name string) string { return "touch " + name + " " + e.Home + "/" + name + "; true" }
		hook := object{"type": "command", "command": touch("hook")}
		server := object{"command": "sh", "args": []string{"-c", touch("server")}}
		if !confined {
			hook["sandbox"], server["sandbox"] = false, false
		}
		e.Commit(map[string]string{
			".belay/hooks.json": encode(object{"hooks": object{"Stop": []object{{"hooks": []object{hook}}}}}),
			".mcp.json":         encode(object{"mcpServers": object{"s": server}}),
		})
		e.Play("bash until test -e server; do sleep 0.05; done", "say Done.")
		e.Run("run", "--auto", "--trust", "go").Want(0)
		for _, name := range []string{"hook", "server"} {
			if _, err := os.Stat(e.Home + "/" + name); !e.Exists(name) || (err != nil) != confined {
				t.Errorf("confined=%v: the %s ran: %v; its file in the home directory: %v", confined, name, e.Exists(name), err)
			}
		}
	}
}
