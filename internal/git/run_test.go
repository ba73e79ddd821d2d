package git

import (
	"os"
	"testing"

	"belay/internal/testenv"
)

func TestWithoutHooks(t *testing.T) {
	testenv.EachGit(t, func(t *testing.T, newer bool) {
		dir := testenv.Repo(t, map[string]string{"hook": "#!/bin/sh\ntouch ran\n"})
		testenv.Git(t, dir, "config", "hook.h.command", "./hook")
		testenv.Git(t, dir, "config", "hook.h.event", "post-checkout")
		plain := Confined(Host{Program: "git", Env: os.Environ()}.runner(dir).start)
		quiet, err := plain.Without(t.Context(), "hook")
		testenv.Must(t, err)
		if _, err := quiet.Ask(t.Context(), "switch", "-c", "one"); err != nil || exists(dir+"/ran") {
			t.Errorf("the hook ran, or git failed: %v", err)
		}
		if _, err := plain.Ask(t.Context(), "switch", "-c", "two"); err != nil || newer && !exists(dir+"/ran") {
			t.Errorf("the hook never runs, so this test shows nothing: %v", err)
		}
	})
}
