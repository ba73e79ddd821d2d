package run_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

// A real module, which belay itself depends on and so is in the module cache.
func TestFixesABugInARealModule(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "go")
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/spf13/pflag").Output()
	if err != nil {
		t.Fatal(err)
	}
	e := harness.New(t)
	if err := os.CopyFS(e.Repo, os.DirFS(strings.TrimSpace(string(out)))); err != nil {
		t.Fatal(err)
	}
	good := e.Read("count.go")
	e.Commit(map[string]string{"count.go": strings.Replace(good, "*i + 1", "*i + 2", 1)})
	const test = `call Bash {"command":"go test -vet=off -run Count .","timeout":500}`
	e.Play(
		test, "expect FAIL",
		`call Grep {"pattern":"func \\(i \\*countValue\\) Set"}`, "expect count.go",
		`call Read {"file_path":"count.go"}`, "expect *i + 2",
		`call Edit {"file_path":"count.go","old_string":"*i + 2","new_string":"*i + 1"}`,
		test, `match ok\s+github.com/spf13/pflag`, "say Fixed.",
	)
	if r := turn(e, "the count flag's test fails; fix it"); len(r.Denials) > 0 || e.Read("count.go") != good {
		t.Errorf("the module is not as it was published: %+v", r)
	}
}
