package tui_test

import (
	"fmt"
	"testing"

	"belay/internal/testenv"
)

// It takes a terminal, since only a session with a person has every tool.
func TestTheFirstRequestStaysUnder12kB(t *testing.T) {
	testenv.Need(t, "python3", "git")
	e := newEnv(t)
	files := map[string]string{".belay/skills/release/SKILL.md": "---\nname: release\ndescription: Make a release.\n---\nTag it.\n"}
	for i := range 100 {
		files[fmt.Sprintf("untracked-file-%d", i)] = ""
	}
	e.Write(files)
	e.Git("remote", "add", "origin", "https://github.com/made-up/made-up.git")
	e.Setenv("GH_TOKEN", "made-up-for-the-test")
	e.Play("say Ready.")
	open(t, e, "--trust", "go on").Await("Ready.")
	first := e.Model.Requests()[0]
	for _, name := range []string{"Bash", "Git", "GitHub", "WebFetch", "Python", "Access", "Ask", "Skill"} {
		if !first.Offers(name) {
			t.Errorf("%s is not offered", name)
		}
	}
	// Symbol and ToolSearch need servers, so they get room of their own.
	if size := len(first.Body); size > 12_000-1000 {
		t.Errorf("the first request has %d bytes", size)
	}
}
