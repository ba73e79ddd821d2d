package sandbox

import (
	"errors"
	"os"
	"strings"
	"testing"

	"belay/internal/policy"
	"belay/internal/testenv"
	"belay/internal/workspace"
)

func TestAGrantReachesTheFileToolsAndTheNextCommand(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.outside, map[string]string{"plain": "plain\n", ".env": "TOKEN=" + canary + "\n", ".mcp.json": "{}"})
		testenv.Must(t, os.Link(f.outside+"/.env", f.outside+"/linked"))
		f.open()
		files := workspace.OpenFollowing(f.box.Policy, workspace.Options{IsSecretFile: f.box.Guard().IsSecretFile})
		succeeds := func(script string) bool {
			_, exit := f.output(bash(script))
			return exit.Code == 0
		}
		want := func(read, write bool) {
			t.Helper()
			_, readErr := files.ReadFile(f.outside+"/plain", 100)
			_, writeErr := files.ForWrite(f.outside + "/plain")
			if (readErr == nil) != read || (writeErr == nil) != write {
				t.Errorf("want read %v and write %v, but the file tools say %v and %v", read, write, readErr, writeErr)
			}
			if succeeds(`cat "$OUTSIDE/plain"`) != read || succeeds(`echo more >> "$OUTSIDE/plain"`) != write {
				t.Errorf("want read %v and write %v, but commands differ", read, write)
			}
		}
		want(false, false)
		testenv.Must(t, f.box.Grant(t.Context(), policy.Access{Path: f.outside}))
		want(true, false)
		testenv.Must(t, f.box.Grant(t.Context(), policy.Access{Path: f.outside, Write: true}))
		want(true, true)

		for _, name := range []string{".env", "linked"} {
			_, err := files.ReadFile(f.outside+"/"+name, 100)
			if d, ok := errors.AsType[*policy.Denial](err); !ok || d.Kind != policy.KindSecret {
				t.Errorf("reading %s gives %v", name, err)
			}
		}
		out, _ := f.output(bash(`cd "$OUTSIDE"; cat .env linked; echo changed > .mcp.json; cat ~/private.txt`))
		if f.box.Tier() == Full && strings.Contains(out, canary) {
			t.Errorf("a command read a secret:\n%s", out)
		}
		if got, _ := os.ReadFile(f.outside + "/.mcp.json"); string(got) != "{}" {
			t.Errorf("the control file holds %q", got)
		}
	})
}
