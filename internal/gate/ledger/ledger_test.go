package ledger

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/secret"
	"belay/internal/testenv"
)

const comment = `{"action":"comment","number":7,"body":"Looks good"}`

var must = testenv.Must

func begin(t *testing.T, l *Ledger, session, id, args string) *Pending {
	t.Helper()
	p, err := l.Begin(Entry{Session: session, CallID: id, Tool: "GitHub", What: "comment", Args: json.RawMessage(args)})
	must(t, err)
	return p
}

func unsettled(l *Ledger, args string) bool {
	_, ok := l.Unsettled("GitHub", json.RawMessage(args))
	return ok
}

func TestStatesSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	want := func(wantText string, wantFailed bool, wantState State) {
		t.Helper()
		l := Open(dir, "/repo")
		text, failed, state := l.Result("s", "c")
		open := wantState == Unknown
		if text != wantText || failed != wantFailed || state != wantState || unsettled(l, comment) != open || (len(l.Unknown()) == 1) != open {
			t.Fatalf("got %q, %t, state %d, unknown %v", text, failed, state, l.Unknown())
		}
	}
	want("", false, None)
	p := begin(t, Open(dir, "/repo"), "s", "c", comment)
	want("", false, Unknown)
	if unsettled(Open(dir, "/other"), comment) {
		t.Error("another checkout sees the record")
	}
	open, err := os.ReadFile(p.record.path)
	must(t, err)
	must(t, p.Finish("422", true))
	want("422", true, Done)

	// A kill between writing the outcome and removing the first record.
	must(t, os.WriteFile(p.record.path, open, 0o600))
	want("422", true, Done)
}

func TestSameCall(t *testing.T) {
	l := Open(t.TempDir(), "/repo")
	begin(t, l, "s", "c", comment)
	begin(t, l, "s", "d", `{"id":9007199254740993}`)
	for args, want := range map[string]bool{
		`{ "body": "Looks\u0020good\n", "number": 7.0, "title": "", "kind": null, "action": "comment" }`: true,
		`{"action":"comment","number":8,"body":"Looks good"}`:                                            false,
		`{"action":"comment","number":7,"body":"Looks bad"}`:                                             false,
		`{"id":9007199254740993}`: true,
		`{"id":9007199254740992}`: false,
	} {
		if unsettled(l, args) != want {
			t.Errorf("%s: same is not %t", args, want)
		}
	}
	if _, ok := l.Unsettled("mcp__a__b", json.RawMessage(comment)); ok {
		t.Error("another tool's call counts as the same")
	}
}

func TestAReusedCallIDSettlesNothingElse(t *testing.T) {
	l := Open(t.TempDir(), "/repo")
	begin(t, l, "s", "c", comment)
	must(t, begin(t, l, "s", "c", `{"action":"push"}`).Finish("pushed", false))
	if !unsettled(l, comment) {
		t.Error("the first call is forgotten")
	}
}

func TestLookUpAndSettle(t *testing.T) {
	l := Open(t.TempDir(), "/repo")
	must(t, begin(t, l, "s1", "a", comment).Finish("comment 1", false))
	must(t, begin(t, l, "s1", "b", `{}`).Finish("other", false))
	begin(t, l, "s2", "c", comment)
	e, _ := l.Unsettled("GitHub", json.RawMessage(comment))
	if a := AttemptIn(l.Context(t.Context(), e)); a.Since.IsZero() || !slices.Equal(a.Claimed, []string{"comment 1"}) {
		t.Errorf("got %+v", a)
	}
	must(t, l.Settle(e, "comment 2"))
	if text, _, state := l.Result("s2", "c"); text != "comment 2" || state != Done || unsettled(l, comment) {
		t.Errorf("got %q in state %d", text, state)
	}
}

func TestForget(t *testing.T) {
	l := Open(t.TempDir(), "/repo")
	must(t, begin(t, l, "s1", "a", `{}`).Finish("done", false))
	begin(t, l, "s1", "b", `{}`)
	begin(t, l, "s2", "c", comment)
	must(t, l.Forget("s1"))
	if _, _, state := l.Result("s1", "a"); state != None || len(l.Unknown()) != 1 || !unsettled(l, comment) {
		t.Errorf("state %d, unknown %v", state, l.Unknown())
	}
}

func TestRecordsArePrivateAndRedacted(t *testing.T) {
	const token, args = "tok_8f3Kq9ZxP2mLw7", `{"body":"tok_8f3Kq9ZxP2mLw7"}`
	dir, red := t.TempDir(), secret.NewRedactor()
	red.Add(token)
	l := Open(dir, "/repo")
	l.Redactor = red
	must(t, begin(t, l, "s", "a", args).Finish("echo "+token, false))
	begin(t, l, "s", "b", args)
	must(t, filepath.Walk(filepath.Join(dir, "effects"), func(path string, info os.FileInfo, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), token) || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s, mode %v, holds %s", path, info.Mode(), data)
		}
		return err
	}))
	if !unsettled(l, args) {
		t.Error("redaction hides the repeat")
	}
}

func TestAnUnreadableRecordStillHoldsTheCallBack(t *testing.T) {
	for _, content := range []string{"{\"ver\x00\x00", `{"version":2}`} {
		l := Open(t.TempDir(), "/repo")
		must(t, os.WriteFile(begin(t, l, "s", "c", comment).record.path, []byte(content), 0o600))
		e, ok := l.Unsettled("GitHub", json.RawMessage(comment))
		if !ok || !strings.Contains(e.What, "cannot be read") {
			t.Fatalf("got %+v, %t", e, ok)
		}
		if must(t, l.Settle(e, "sent again")); unsettled(l, comment) {
			t.Error("it cannot be settled")
		}
	}
}

func TestBeginFailsWhenNothingCanBeStored(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "effects"), nil, 0o600))
	if _, err := Open(dir, "/repo").Begin(Entry{}); err == nil {
		t.Error("the call would go ahead with no record")
	}
}

func TestVersion1(t *testing.T) {
	l := Open(t.TempDir(), "/repo")
	must(t, os.CopyFS(filepath.Join(l.dir, "open"), os.DirFS("testdata")))
	if e, ok := l.Unsettled("GitHub", json.RawMessage(comment)); !ok || e.Session != "s1" || e.What != "comment on #7 in o/r" || e.Time.Year() != 2026 {
		t.Errorf("got %+v, %t", e, ok)
	}
}

// Whatever an unfinished record has come to hold, its call is not repeated unnoticed.
func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"version":1,"tool":"T"}`), []byte(`{"n":7.0,"s":" a "}`))
	f.Add([]byte("\x00"), []byte("["))
	f.Fuzz(func(t *testing.T, stored, args []byte) {
		l := Open(t.TempDir(), "/w")
		testenv.Write(t, l.dir, map[string]string{"open/" + callKey("T", args) + "-1.json": string(stored)})
		if _, ok := l.Unsettled("T", args); !ok {
			t.Error("the call counts as settled")
		}
	})
}
