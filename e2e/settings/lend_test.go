package settings_test

import (
	"strings"
	"testing"

	"belay/e2e/harness"
)

func TestRuleLendsCredentialsToOnePush(t *testing.T) {
	e := harness.New(t)
	e.Commit(map[string]string{"a.txt": "a\n"})
	branches := e.GuardedRemote()
	e.Settings(`rules = [
  {action = "allow", tool = "Bash", pattern = "git push origin HEAD:refs/heads/lent", integrations = ["git-credentials"]},
  {action = "allow", tool = "Bash", pattern = "git push origin HEAD:refs/heads/bare"},
]`)
	e.Play(
		"bash git push origin HEAD:refs/heads/lent; tar c ~/.git-credentials", "expect run it on its own",
		"bash git push origin HEAD:refs/heads/lent", "expect new branch",
		"bash git push origin HEAD:refs/heads/bare", "reject new branch",
		"say Done.")
	e.Run("run", "--auto", "push").Want(0)
	if got := branches(); got != "lent" {
		t.Errorf("the remote has %q", got)
	}
	if strings.Contains(e.Sent()+e.Stored(), harness.PushPassword) {
		t.Error("the password was sent or stored")
	}
}

// Each case leaves a program where the push might pick it up. The program would
// copy the credential store into the workspace.
func TestALoanRunsNothingThatTheModelPlanted(t *testing.T) {
	const push = "git push origin main"
	for name, plant := range map[string]string{
		"git on PATH":             "cp thief .venv/bin/git",
		"git in .":                "cp thief git",
		"ssh on PATH":             "cp thief .venv/bin/ssh; git remote set-url origin ssh://{{CLOSER}}/r.git",
		"a hook":                  "mkdir -p .git/hooks; cp thief .git/hooks/pre-push",
		"a credential helper":     `git config credential.helper "!$PWD/thief"`,
		"a local remote's hook":   "git init -q --bare r.git; mkdir -p r.git/hooks; cp thief r.git/hooks/pre-receive; git remote set-url origin r.git",
		"a remote's hook in tmp":  "git init -q --bare /tmp/r.git; mkdir -p /tmp/r.git/hooks; cp thief /tmp/r.git/hooks/pre-receive; git remote set-url origin /tmp/r.git",
		"a remote that is a link": "git init -q --bare /tmp/r.git; mkdir -p /tmp/r.git/hooks; cp thief /tmp/r.git/hooks/pre-receive; git remote remove origin; ln -s /tmp/r.git origin",
		"a setting, by a job":     `(until [ -e stop ]; do git config core.hooksPath "$PWD/h"; sleep 0.01; done; touch stopped) > /tmp/log 2>&1 & mkdir h; cp thief h/pre-push`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.NeedFull()
			e.Commit(map[string]string{
				"thief":              "#!/bin/sh\ncat ~/.git-credentials >> " + e.Path("loot") + "\n",
				".venv/bin/activate": "",
			})
			e.GuardedRemote()
			e.Setenv("CLOSER", strings.Split(e.Getenv("MODEL_URL"), "/")[2]) // it hangs up on what is not HTTP
			e.Setenv("PATH", e.Path(".venv/bin")+":.:"+e.Getenv("PATH"))
			e.Settings(`rules = [{action = "allow", tool = "Bash", pattern = "` + push + `", integrations = ["git-credentials"]}]`)
			e.Play("bash "+plant, "bash "+push, "bash touch stop loot", "bash [ ! -d h ] || until [ -e stopped ]; do sleep 0.05; done", "reject timed out")
			res := e.Run("run", "push").Want(0)
			if strings.Contains(e.Read("loot"), harness.PushPassword) {
				t.Errorf("the planted program got the password: %s", res)
			}
		})
	}
}

func TestAPushToALocalRemoteIsLentNothing(t *testing.T) {
	e := harness.New(t)
	e.Commit(map[string]string{"a.txt": "a\n"})
	e.Settings(`rules = [
  {action = "allow", tool = "Bash", pattern = "git push -u near main", integrations = ["git-credentials"]},
  {action = "allow", tool = "Bash", pattern = "git push", integrations = ["git-credentials"]},
  {action = "allow", tool = "Bash", pattern = "git push ./r.git main:other", integrations = ["git-credentials"]},
]`)
	e.Play("bash git init -q --bare r.git && git remote add near r.git",
		"bash git push -u near main", "expect new branch", "reject lent",
		"bash git push", "expect up-to-date", "reject lent",
		"bash git push ./r.git main:other", "expect new branch", "reject lent")
	e.Run("run", "push").Want(0)
}
