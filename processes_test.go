package belay_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// With this, a reader finds all that runs outside the sandbox by looking at who imports host.
func TestOnlyThreePackagesStartProcesses(t *testing.T) {
	starts := regexp.MustCompile(`\b(exec\.Command(Context)?\(|exec\.Cmd\{|os\.StartProcess|(syscall|unix)\.(ForkExec|StartProcess))`)
	allowed := regexp.MustCompile(`^internal/(sandbox|host|git|testenv)/|_test\.go$`)
	err := filepath.WalkDir("internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || allowed.MatchString(path) {
			return err
		}
		source, err := os.ReadFile(path)
		if call := starts.Find(source); call != nil {
			t.Errorf("%s uses %s: start the process through sandbox, host or git", path, call)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
