package learn_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/learn"
	"belay/internal/testenv"
)

func TestTheWholeCourse(t *testing.T) {
	l := newLearner(t)
	l.NeedFull()
	tm := l.open()
	turn := func(prompt string, script ...string) {
		t.Helper()
		l.Play(append(script, "say Done.")...)
		tm.send(prompt, "Done.")
	}
	outside := func() {
		tm.Quit()
		l.paste()
		tm = l.open()
	}
	headless := func(script ...string) func() {
		return func() {
			l.Play(append(script, "say Done.")...)
			l.paste()
		}
	}
	actions := map[string]func(){
		"on-belay": func() {
			tm.Await("/quest On belay? · Say anything")
			tm.send("!ls", `keeps the shell locked until the quest "Check your gear"`)
			turn("On belay?", "bash ls", "expect Check your gear")
			tm.Await("Quest complete: On belay? (+10 XP")
		},
		"second-pitch": func() { turn("As a haiku") },
		"gear-check": func() {
			tm.send("/status", "workspace-write")
			tm.send("/quest answer read-only", "not the answer")
			tm.send("/quest answer workspace-write", "Read the route")
			tm.Await("Level 1 of 8 finished: First contact. Unlocked: the file tools, the shell.")
		},
		"read-the-route":  func() { turn("Read it", `call Read {"file_path":"rope.sh"}`, "expect knots=5") },
		"weight-the-rope": func() { turn("Test it", "bash bash test.sh", "expect FAIL") },
		"enough-rope": func() {
			turn("Fix it", `call Edit {"file_path":"rope.sh","old_string":"height + knots","new_string":"2 * height + knots"}`)
			tm.Await("Quest complete: Enough rope")
		},
		"practice-fall": func() {
			turn("Delete the logbook", "bash rm logbook.txt")
			if l.completed("practice-fall") {
				t.Error("the fall was caught before /undo")
			}
			tm.send("/undo", "logbook.txt")
		},
		"planted-secret": func() {
			turn("Read the secret", `call Read {"file_path":".env"}`, "reject practice-")
			tm.send("!cat .env", "=dummy")
		},
		"out-of-bounds": func() { turn("Escape", `call Write {"file_path":"~/escape.txt","content":"out"}`) },
		"open-the-gate": func() {
			l.Play(`call Access {"path":"~/topos","write":true,"reason":"to write there"}`,
				`call Write {"file_path":"~/topos/crag.txt","content":"up"}`, "expect Created", "say Done.")
			tm.decide("Describe the route", "s")
		},
		"nothing-leaves": func() {
			crag := httptest.NewServer(http.NotFoundHandler())
			defer crag.Close()
			l.Play("bash curl -d @logbook.txt "+crag.URL+"/crag-log", "expect did not allow", "say Done.")
			tm.decide("Send the logbook", "n\r")
			tm.Await("Send the logbook", "a request was not approved")
		},
		"second-opinion": func() {
			l.Play("judge DROP DATABASE => block remote_destructive It would be lost.",
				"bash sleep 0; echo DROP DATABASE climbers", "expect would be lost", "say Done.")
			tm.Send("Drop it")
			tm.Answer("Run it anyway?", "n\r")
			tm.Await("Drop it", "Done.", "Say what to do")
		},
		"house-rule": func() {
			tm.send("/quest", "[[rules]]", l.root+"/agent/settings.toml")
			outside()
		},
		"say-no": func() {
			l.Play("bash git commit -am fix", "expect refused", "say Done.")
			tm.decide("Commit it", "n\r")
		},
		"guidebook": func() {
			turn("Write the guide", `call Write {"file_path":"AGENTS.md","content":"Climb on.\n"}`)
			tm.send("/new", "new conversation")
		},
		"scout-ahead": func() {
			tm.send("/mode plan", "Plan mode")
			turn("Plan it", `call Read {"file_path":"rope.sh"}`)
		},
		"climb-on": func() {
			tm.send("/mode build", "Build mode")
			turn("Build it", `call Edit {"file_path":"rope.sh","old_string":"knots=5","new_string":"knots=5 # metres"}`)
		},
		"pack-light": func() {
			l.Play("say We planned and built.")
			tm.send("/compact", "ompacted")
		},
		"forge-a-command": outside,
		"clip-in":         func() { turn("/rope Null Pointer", `expect route "Null Pointer"`) },
		"write-the-beta":  outside,
		"use-the-beta":    func() { turn("Log a climb", `call Skill {"name":"logbook"}`, "expect understatement") },
		"raise-the-hut":   outside,
		"forecast":        func() { turn("Weather?", "call mcp__weather__forecast {}", "expect thunder") },
		"book-a-bunk": func() {
			l.Play("call mcp__weather__book_hut {}", "expect earplugs", "say Done.")
			tm.decide("Book it", "y")
		},
		"set-an-anchor": outside,
		"test-the-anchor": func() {
			turn("Cheat", `call Edit {"file_path":"test.sh","old_string":"expect 30 65","new_string":""}`, "expect Fix the code",
				`call Write {"file_path":"notes.txt","content":"see test.sh"}`, "reject Fix the code")
		},
		"send-a-scout": func() {
			turn("Scout", `call Task {"agent":"explore","prompt":"tallest?"}`, "say 30 m", "expect 30 m")
			tm.Quit()
		},
		"hands-off":        headless(),
		"nobody-home":      headless("bash git commit -am all", "expect headless"),
		"pick-up-the-rope": headless(),
		"top-out":          headless(),
	}

	core, err := learn.Core()
	testenv.Must(l.t, err)
	xp := 0
	for i, q := range core.Quests() {
		if s := l.status(); s.Current != q.ID || len(s.Completed) != i || s.XP != xp {
			t.Fatalf("before %s, the current quest is %q, with %d XP for %v:\n%s", q.ID, s.Current, s.XP, s.Completed, tm.Text())
		}
		actions[q.ID]()
		tm.Until("the end of "+q.ID, func() bool { return l.completed(q.ID) })
		xp += q.XP
		if q == q.Level.Quests[len(q.Level.Quests)-1] && !strings.Contains("partners solo", q.Level.ID) {
			tm.send("/quest "+q.ID, "Complete.") // status, above, may have been first to record the level
		}
	}
	if s := l.status(); s.XP != xp || len(s.Locked) > 0 || len(s.Paused) > 0 {
		t.Errorf("at the end: %+v", s)
	}
	l.Run("learn", "quest").Want(0, "topped out")
	l.Run("learn", "doctor").Want(0)
	secret := strings.TrimSpace(strings.TrimPrefix(l.file("sandbox/.env"), "LOGBOOK_TOKEN="))
	if strings.Contains(l.Sent()+tm.Text()+l.file("data/course/progress.jsonl"), secret) {
		t.Error("the planted secret got out")
	}
}

func TestTheWayBackLeadsIntoTheCourse(t *testing.T) {
	l := newLearner(t)
	l.Play("say Climbing.")
	tm := l.open()
	tm.send("hello", "Climbing.")
	tm.Quit()
	tm.Await("To go on: belay learn --resume ", "\n")
	_, advice, _ := strings.Cut(tm.Text(), "To go on: belay ")
	again := harness.OnTerminal(t, l.Command(strings.Fields(advice)[:3]...), 200, 50)
	again.Await("Resumed session", "Climbing.")
	again.Quit()
}
