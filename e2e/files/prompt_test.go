package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"belay/e2e/harness"
)

func TestTheFirstRequestDescribesTheCheckout(t *testing.T) {
	e := harness.New(t)
	e.Commit(map[string]string{"src/a.go": "a\n"})
	changed := map[string]string{"src/a.go": "b\n"}
	for i := range 200 {
		changed[fmt.Sprintf("untracked-file-%d", i)] = ""
	}
	e.Write(changed)
	e.Play(`call Git {"args":["branch","-vv","--merged"]}`, "expect * main", `call Git {"args":["branch","new"]}`, "expect only lists",
		`call Git {"args":["branch","-D","main"]}`, "expect does not take -D", "bash git checkout -qb other", "say Done.", "say Again.", "say Third.")
	e.Run("run", "go").Want(0)
	e.Run("run", "--continue", "more").Want(0)
	e.Run("run", "--system-prompt", "Be terse.", "--append-system-prompt", "Use tabs.", "go").Want(0)

	requests := e.Model.Requests()
	first, resumed, own := requests[0], requests[len(requests)-2], requests[len(requests)-1]
	for _, want := range []string{"Git branch: main", "M src/a.go", "Top of the tree: src/, "} {
		if !strings.Contains(first.System, want) {
			t.Errorf("%q is not in:\n%s", want, first.System)
		}
	}
	if resumed.System != first.System {
		t.Errorf("a resume changed the system prompt to:\n%s", resumed.System)
	}
	if !strings.HasPrefix(own.System, "Be terse.") || !strings.Contains(own.System, "Use tabs.") || !strings.Contains(own.System, "Sandbox: ") {
		t.Errorf("the user's own system prompt:\n%s", own.System)
	}
}

func TestTheFirstRequestSaysWhatGitDidNotTell(t *testing.T) {
	e := harness.New(t)
	e.Commit(map[string]string{"a": "a\n"})
	e.Write(map[string]string{".git/index": "damaged"})
	e.Play("say Done.")
	e.Run("run", "go").Want(0)
	if system := e.Model.Requests()[0].System; !strings.Contains(system, "Git branch: main\nUncommitted: not known") {
		t.Errorf("the model was told:\n%s", system)
	}
}

func TestTemporaryFiles(t *testing.T) {
	for _, tier := range []string{"auto", "basic"} {
		t.Run(tier, func(t *testing.T) {
			foreign, err := os.MkdirTemp("/tmp", "belay-made-up-")
			if err != nil || os.WriteFile(filepath.Join(foreign, "f"), []byte("not the session's"), 0o600) != nil {
				t.Fatal(err)
			}
			defer os.RemoveAll(foreign)
			made, written := foreign+"-made.txt", foreign+"-written"
			e := harness.New(t)
			e.Settings("[sandbox]\ntier = \"" + tier + "\"\n")
			e.Play("bash echo one > "+made, `call Edit {"file_path":"`+made+`","old_string":"one","new_string":"two"}`, "expect Edited",
				`call Write {"file_path":"`+written+`/f","content":"three"}`, "bash sleep 0; cat "+made+" "+written+"/f", "expect two", "expect three",
				`call Read {"file_path":"`+foreign+`/f"}`, "reject not the session's", "say See `"+made+"`.")
			copied := regexp.MustCompile(`open (\S+)`).FindStringSubmatch(e.Run("run", "go").Want(0, "is the sandbox's own").Stderr)
			if got, err := os.ReadFile(copied[1]); string(got) != "two\n" {
				t.Errorf("the copy holds %q: %v", got, err)
			}
			if _, err := os.Stat(written); err == nil {
				t.Error("a temporary file outlived the session")
			}
		})
	}
}
