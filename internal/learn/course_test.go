package learn

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"belay/internal/learn/pack"
	"belay/internal/learn/progress"
	"belay/internal/testenv"
)

func newRoot(t *testing.T) *Root {
	t.Helper()
	r, err := Locate([]string{"HOME=" + t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// courseOf returns a course of one level, whose quests q0, q1, … have these fields.
func courseOf(t *testing.T, quests ...string) *Course {
	t.Helper()
	files := pack.Files{pack.Manifest: "{id: p, title: P, version: 1, levels: [{id: l, title: L, unlocks: [web]}]}"}
	for i, fields := range quests {
		files[fmt.Sprintf("q%d.md", i)] = fmt.Sprintf("---\n{id: q%d, level: l, title: Q, xp: 1, %s}\n---\n", i, fields)
	}
	p, err := pack.Parse("p", files)
	if err != nil {
		t.Fatal(err)
	}
	c := newRoot(t).Load()
	c.Packs = pack.Set{p}
	return c
}

func TestEventChecks(t *testing.T) {
	const (
		start2 = `{"type":"session_start","session":"2"}`
		read   = `{"type":"tool_call","tool":"Read","path":"a.txt"}`
		edit   = `{"type":"tool_call","tool":"Edit"}`
		read2  = `{"type":"tool_call","tool":"Read","session":"2"}`
		edit2  = `{"type":"tool_call","tool":"Edit","session":"2"}`
		end    = `{"type":"agent_end"}`
		onRead = "{type: event, match: {event: tool_call, tool: read}}"
		onEdit = "{type: event, match: {event: tool_call, tool: Edit}, "
	)
	// The last quest is incomplete until the last event, and complete after it.
	for name, c := range map[string]struct{ checks, events []string }{
		"count":      {[]string{"{type: event, match: {event: tool_call, tool: Read, count: 2}}"}, []string{read, edit, read}},
		"full path":  {[]string{"{type: event, match: {event: tool_call, path: '{sandbox}/a.txt'}}"}, []string{edit, read}},
		"exit code":  {[]string{"{type: event, match: {event: tool_result, exit_code: 0}}"}, []string{`{"type":"tool_result"}`, `{"type":"tool_result","exit_code":1}`, `{"type":"tool_result","exit_code":0}`}},
		"false flag": {[]string{"{type: event, match: {event: command, success: false}}"}, []string{`{"type":"command"}`, `{"type":"command","success":true}`, `{"type":"command","success":false}`}},
		"tasks":      {[]string{"{type: event, match: {event: todos, tasks.length: {min: 2}}}"}, []string{`{"type":"todos","tasks":1}`, `{"type":"todos","tasks":3}`}},
		"replies": {[]string{"{type: event, match: {event: agent_end, min_assistant_turns: 1}}"},
			[]string{end, `{"type":"assistant","nested":true}`, `{"type":"assistant","session":"2"}`, end, `{"type":"assistant"}`, end}},
		"after a quest":     {[]string{onRead, onEdit + "after: q0}"}, []string{edit, read, edit}},
		"after its event":   {[]string{onRead, onEdit + "after: {ref: q0, event: agent_end}}"}, []string{end, read, edit, end, edit}},
		"after a sibling":   {[]string{onRead + ", " + onEdit + "after: q0}"}, []string{edit, read, edit}},
		"after an event":    {[]string{onEdit + "after: agent_end}"}, []string{edit, end, edit}},
		"same session":      {[]string{onRead + ", " + onEdit + "sameSession: true}"}, []string{read, start2, edit2, read2}},
		"session of anchor": {[]string{onRead, onEdit + "after: q0, sameSession: true}"}, []string{read, start2, edit2, read2, edit2}},
	} {
		t.Run(name, func(t *testing.T) {
			var quests []string
			for _, checks := range c.checks {
				quests = append(quests, "checks: ["+checks+"]")
			}
			course := courseOf(t, quests...)
			events := append([]string{`{"type":"session_start"}`}, c.events...)
			for i, text := range events {
				e := progress.Event{Session: "1"}
				if err := json.Unmarshal([]byte(text), &e); err != nil {
					t.Fatal(err)
				}
				course.State.Add(progress.Record{Event: &e})
				course.Advance(t.Context(), false)
				if done := course.State.XP == len(quests); done != (i == len(events)-1) {
					t.Fatalf("after event %d, complete is %v", i, done)
				}
			}
		})
	}
}

func TestFileChecks(t *testing.T) {
	const skill = "---\nname: s\ndescription: d\n---\n"
	for _, c := range []struct{ check, file, fails, passes string }{
		{"json_path, file: f, path: $.a, assert: exists", "f", `{}`, `{"a":null}`},
		{"json_path, file: f, path: $.a, assert: missing", "f", `{`, `{"b":1}`},
		{"json_path, file: f, path: $.a-b, assert: non_empty", "f", `{"a-b":[]}`, "\uFEFF{\"a-b\":[0]}\r\n"},
		{"json_path, file: f, path: $.a, assert: {equals: [1, {b: 2}]}", "f", `{"a":[1,{"b":"2"}]}`, `{"a":[1.0,{"b":2}]}`},
		{"yaml_path, file: f, path: $.a, assert: {contains: 2}", "f", "a: [1, 22]", "a: [1, 2]"},
		{"yaml_path, file: f, path: '$.a[*]', assert: {matches: '^x.$'}", "f", "a: [xyz]", "a: [b, xy]"},
		{"toml_path, file: f, path: $.t.n, assert: {equals: 3}", "f", "[t]\nn = 4", "[t]\nn = 3"},
		{"toml_path, file: f, path: $.s, assert: {contains: el}", "f", "s = 'hi'", "s = 'hello'"},
		{"skill_valid, path: s", "s/SKILL.md", "no header", skill},
		{"skill_valid, path: .belay/skills/s, discovery: true", ".belay/skills/s/SKILL.md", "", skill},
		{"skill_valid, path: s, discovery: true", "s/SKILL.md", skill, ""},
	} {
		course := courseOf(t, "checks: [{type: "+c.check+"}]")
		for want, text := range []string{c.fails, c.passes} {
			testenv.Write(t, course.root.Project(), map[string]string{c.file: text})
			if course.Advance(t.Context(), false); course.State.XP != want && text != "" {
				t.Errorf("%s on %q: %d XP", c.check, text, course.State.XP)
			}
		}
	}
}

func TestPrerequisitesAnswersAndLevels(t *testing.T) {
	c := courseOf(t, "checks: [{type: confirm, expected: Blue}]", "prereqs: [q0], checks: [{type: confirm}]", "required: false, checks: [{type: file_exists, path: none}]")
	if c.Answer("q1", "yes") == nil || c.Answer("", "red") == nil || len(c.Locks()) != 1 {
		t.Fatal("a wrong or early answer was taken, or the lock is missing")
	}
	for _, reply := range []string{"blue.", "y"} {
		if _, _, err := c.Quest(t.Context(), []string{"answer", reply}, "/quest"); err != nil {
			t.Fatal(err)
		}
	}
	c.refresh()
	if s := c.Status(); s.XP != 2 || s.Current != "q2" || !slices.Equal(s.Unlocked, []string{"web"}) {
		t.Errorf("got %+v", s)
	}
}

func TestAPanicPausesOneQuest(t *testing.T) {
	c := courseOf(t, "checks: [{type: json_path, file: f, path: $.a, assert: {matches: x}}]", "checks: [{type: file_exists, path: f}]")
	c.Packs[0].Quests()[0].Checks[0].(*pack.Document).Regex = nil
	testenv.Write(t, c.root.Project(), map[string]string{"f": `{"a":"x"}`})
	c.Advance(t.Context(), false)
	if s := c.Status(); s.XP != 1 || len(s.Paused) != 1 || !strings.Contains(s.Paused[0], "p/q0") {
		t.Errorf("got %+v", s)
	}
}

func TestTheCorePack(t *testing.T) {
	core, err := Core()
	if err != nil {
		t.Fatal(err)
	}
	c := newRoot(t).Load()
	if warnings, err := c.Review(core); err != nil || !slices.Equal(warnings, []string{errCoreID.Error()}) || len(core.Levels) != 8 {
		t.Errorf("%d levels, %q, %v", len(core.Levels), warnings, err)
	}
	for _, l := range core.Levels {
		if len(l.Quests) < 3 || len(l.Quests) > 7 || len(l.Unlocks) == 0 {
			t.Errorf("%s has %d quests and unlocks %v", l.ID, len(l.Quests), l.Unlocks)
		}
	}
	if len(c.Locks()) != len(features()) {
		t.Error("some feature is opened by no quest")
	}
	for i, name := range pack.Events() {
		if string(observed()[i]) != name {
			t.Errorf("packs may match %s, which is not recorded", name)
		}
	}
}

func TestSetupVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/setup-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	r := newRoot(t)
	testenv.Write(t, r.Dir, map[string]string{setupFile: string(data), binaryFile: "other"})
	if _, err := r.Verify(); r.Project() != "/projects/mine" || err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("got %s, %v", r.Project(), err)
	}
}

func TestANewQuestDoesNotReopenAFinishedLevel(t *testing.T) {
	c := courseOf(t, "checks: [{type: confirm}]")
	level := c.Packs[0].Levels[0]
	if c.passed(level) {
		t.Fatal("the level is passed before its quest")
	}
	testenv.Must(t, c.record(progress.Record{Kind: progress.KindLevel, Key: level.Key()}))
	if !c.passed(level) || len(c.Open()) != 1 {
		t.Errorf("passed: %t, with %d open quests", c.passed(level), len(c.Open()))
	}
}
