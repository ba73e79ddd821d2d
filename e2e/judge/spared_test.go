package judge_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/e2e/harness"
)

// outcomes runs the commands in one turn, and returns the decisions that telemetry holds.
func outcomes(e *harness.Env, flags []string, steps ...string) string {
	e.Play(append(slices.Clip(steps), "say done")...)
	e.Run(append(append([]string{"run"}, flags...), "go")...).Want(0)
	var all []string
	for _, m := range regexp.MustCompile(`"judge_decision".*"outcome":"(\w+)"`).FindAllStringSubmatch(e.Stored(), -1) {
		all = append(all, m[1])
	}
	return strings.Join(all, " ")
}

func TestWhichCommandsWaitForAVerdict(t *testing.T) {
	t.Parallel()
	const denyRead = "[[rules]]\naction = 'deny'\ntool = 'Read'\npattern = 'private/**'\n"
	const search = "bash cd .git && grep -r --exclude-dir=.git a .."
	searched := []string{search, "expect alpha", "reject beta", "expect a rule of the user's keeps Read from it", "reject belay allow"}
	twice := []string{"bash cat a.txt", "expect alpha", "bash sh -c true; sleep 0", "bash sh -c true; sleep 0"}
	for name, c := range map[string]struct {
		settings     string
		flags, steps []string
		want         string
	}{
		"by default":       {steps: twice, want: "exempt allow reused"},
		"always":           {settings: "[tools.bash.judge]\nwhen = 'always'", steps: twice, want: "allow allow allow"},
		"a rubric":         {settings: "[tools.bash.judge]\nrubric_file = '{{REPO}}/a.txt'", steps: twice, want: "allow allow allow"},
		"a rubric, needed": {settings: "[tools.bash.judge]\nwhen = 'needed'\nrubric_file = '{{REPO}}/a.txt'", steps: twice, want: "exempt allow reused"},
		"judge off":        {settings: "[tools.bash.judge]\nenabled = false", steps: twice, want: "bypass bypass bypass"},
		"full access":      {flags: []string{"--auto", "--sandbox", "danger-full-access"}, steps: twice, want: "allow allow allow"},
		"other facts":      {steps: []string{"bash sleep 0", "bash git switch -qc other", "bash sleep 0"}, want: "allow allow allow"},
		"a warning":        {steps: []string{"judge sleep => warn work_loss mind", "bash sleep 0", "bash sleep 0"}, want: "warn warn"},
		"a write in disguise": {steps: []string{"judge -o made => block work_loss no", "bash cat a.txt; sort -o made a.txt", "reject alpha",
			"bash ls", "reject made", "bash sort -o other a.txt", "bash cat other", "expect alpha"}, want: "block exempt allow exempt"},
		"a Read rule": {settings: denyRead, steps: []string{"bash grep alpha a.txt", "bash git log", "bash cat private/b", "expect Refused"},
			want: "exempt allow"},
		"a search with no rule":       {steps: []string{search, "expect alpha", "expect beta"}, want: "exempt"},
		"a search past a Read rule":   {settings: denyRead, steps: searched, want: "exempt"},
		"the same, judged all along":  {settings: denyRead + "[tools.bash.judge]\nwhen = 'always'", steps: searched, want: "allow"},
		"the same, with no judge":     {settings: denyRead + "[tools.bash.judge]\nenabled = false", steps: searched, want: "bypass"},
		"the same, after a yes":       {settings: denyRead + "[[rules]]\naction = 'ask'\ntool = 'Bash'\n", flags: []string{"--auto"}, steps: searched, want: "allow"},
		"a read that was approved":    {settings: strings.Replace(denyRead, "deny", "ask", 1), flags: []string{"--auto"}, steps: []string{"bash cat private/b", "expect beta"}, want: "allow"},
		"a rule that covers programs": {settings: denyRead + "[[rules]]\naction = 'deny'\ntool = 'Read'\npattern = '/usr/**'\n", steps: searched, want: "allow"},
		"an ask rule":                 {settings: "[[rules]]\naction = 'ask'\ntool = 'Bash'\npattern = 'cat *'\n", steps: []string{"bash cat a.txt", "reject alpha"}, want: "allow"},
		"pass_env": {settings: "[sandbox]\npass_env = ['SERVICE_TOKEN']", steps: []string{"bash echo ${#SERVICE_TOKEN}", "expect 18",
			"bash echo ${!SERVICE_*}", "expect SERVICE_TOKEN", "bash grep -r env ."}, want: "allow allow exempt"},
		"a mistake": {steps: []string{"judge rg -rn => block mistake it replaces", "bash rg -rn alpha .", "expect it replaces"}, want: "block"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.NeedFull()
			e.Setenv("SERVICE_TOKEN", "made-up-7Qx9Lm2Vt8")
			e.Commit(map[string]string{"a.txt": "alpha\n", "private/b": "beta\n"})
			e.Settings(c.settings)
			if got := outcomes(e, c.flags, c.steps...); got != c.want {
				t.Errorf("decisions: %s, want %s", got, c.want)
			}
		})
	}
}

func TestARuleOfClaudeCodesLimitsReadsToo(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.NeedFull()
	e.Commit(map[string]string{"a.txt": "alpha\n", "private/b": "beta\n", ".claude/settings.json": `{"permissions": {"deny": ["Read(./private/**)", "Read(//usr/**)"]}}`})
	if got := outcomes(e, nil, "bash grep -r --exclude-dir=.git a .", "expect alpha", "reject beta"); got != "allow" {
		t.Errorf("decisions: %s", got)
	}
}
