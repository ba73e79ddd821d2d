package progress

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/event"
	"belay/internal/secret"
	"belay/internal/testenv"
)

func TestVersion1(t *testing.T) {
	s, err := Read("testdata/v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	at, _ := s.Mark(KindAnswer, "belay-core/gear-check#policy")
	got := fmt.Sprint(s.XP, s.Completed, s.Unlocked, s.Packs, s.Damaged, s.Events[2].Replies, at)
	if want := "10 [belay-core/on-belay] [files shell] map[kept:abc] 1 1 3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestANewerLogIsNotMisread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte(`{"v":2,"xp":"many"}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "newer belay") {
		t.Errorf("got %v", err)
	}
}

func TestRedactionByValueAndByKeyName(t *testing.T) {
	r := secret.NewRedactor()
	r.Add("made-up-9Xk2Lq7Zp")
	for summary, want := range map[string]string{
		"echo made-up-9Xk2Lq7Zp done":         "echo [REDACTED] done",
		"MY_TOKEN=plain make":                 "MY_TOKEN=[REDACTED]",
		`login {"apiKey": "plain"}`:           `login {"apiKey":[REDACTED]`,
		`set {"credentials":{"user":"a"}}`:    `set {"credentials":[REDACTED]`,
		"curl -H 'Cookie: a=plain' x":         "curl -H 'Cookie:[REDACTED]",
		"curl -H 'authorization: plain'":      "curl -H 'authorization:[REDACTED]",
		"db --password plain":                 "db --password [REDACTED]",
		"client_secret = plain":               "client_secret =[REDACTED]",
		"git clone https://me:plain@host/x":   "git clone https://host/x",
		"grep -n token secrets.go cookies.go": "grep -n token secrets.go cookies.go",
	} {
		if got := Distil(event.Event{Type: event.ToolCall, Summary: summary}, r).Text; got != want {
			t.Errorf("%s: got %s, want %s", summary, got, want)
		}
	}
}

// No damage to the log takes back what is earned after it.
func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"v":1,"kind":"quest","key":"p/a","xp":-5,"unlocks":["git"]}` + "\n" + `{"v":1,"event":{"type":"assistant"}}` + "\n{\"v\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "log")
		testenv.Must(t, os.WriteFile(path, data, 0o600))
		testenv.Must(t, Append(path, Record{Kind: KindQuest, Key: "p/last", Unlocks: []string{"web"}}))
		if s, err := Read(path); err == nil && (!s.Has(KindQuest, "p/last") || !slices.Contains(s.Unlocked, "web")) {
			t.Errorf("got %+v", s)
		}
	})
}
