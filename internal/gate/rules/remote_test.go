package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"belay/internal/gate/rules"
	"belay/internal/policy"
	"belay/internal/tool"
)

func TestWhereAPushGoes(t *testing.T) {
	b := newBench(t, policy.WorkspaceWrite)
	for path, text := range map[string]string{
		b.home + "/up.git/HEAD": "", b.home + "/up.git/objects/x": "", b.dir + "/.git/objects/x": "", b.dir + "/.git/HEAD": "ref: refs/heads/topic\n",
		b.home + "/.gitconfig": "[url \"ssh://h.test/\"]\npushInsteadOf = h:\n",
		b.dir + "/.git/config": `[remote "origin"]
			url = https://me:hunter2@a.test/r
			[remote "both"]
			url = https://a.test/r
			pushurl = https://b.test/r
			pushurl = https://c.test/r
			[remote "near"]
			url = ~/up
			[branch "topic"]
			pushRemote = near`,
	} {
		b.write(path, text)
	}
	p, err := policy.New(policy.Options{Dir: b.dir, Home: b.home})
	if err != nil {
		t.Fatal(err)
	}
	decide := func(command string, rs ...rules.Rule) rules.Decision {
		set, err := rules.New(rs, p)
		if err != nil {
			t.Fatal(err)
		}
		return set.Decide("Bash", tool.Effect{Command: command})
	}
	const unknown = "[a place that is known only at run time] []"
	for command, want := range map[string]string{
		"git push origin main":                       "[https://a.test/r] []",
		"git push -o ci.skip both":                   "[https://b.test/r https://c.test/r] []",
		"git push h:r":                               "[ssh://h.test/r] []",
		"git push":                                   "[~/up] [--write ~/up.git]",
		"git push ~/.ssh":                            "[~/.ssh] []",
		"git push $(cat where)":                      unknown,
		"git -c remote.origin.pushurl=x push origin": unknown,
	} {
		if d := decide(command); strings.ReplaceAll(fmt.Sprint(d.Pushes, d.Grants), b.home, "~") != want || d.Unbound != (want == unknown) {
			t.Errorf("%s: got %v %v, want %s", command, d.Pushes, d.Grants, want)
		}
	}
	for command, grants := range map[string]int{"git push near": 1, "git push": 0} {
		if d := decide(command, rules.Rule{Action: rules.Allow, Tool: "Bash", Pattern: command}); d.Class != tool.Free || len(d.Grants) != grants {
			t.Errorf("under a rule for %s: %+v", command, d)
		}
	}
	for command, asks := range map[string]bool{
		"git remote set-url --push origin x": true, "git remote rm origin": true, "git remote rename origin old": true,
		"git config remote.origin.url x": true, "git config --unset remote.both.pushurl": true,
		"git config remote.origin.url": false, "git remote add new x": false, "git remote set-url absent x": false, "git remote -v": false,
	} {
		if d := decide(command); (d.Class == tool.Elevated) != asks {
			t.Errorf("%s: %+v", command, d)
		}
	}
}
