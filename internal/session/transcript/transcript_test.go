package transcript

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/llm"
	"belay/internal/secret"
	"belay/internal/testenv"
)

func TestVersion1OpensWhole(t *testing.T) {
	log, err := Store("testdata").Resume("v1")
	testenv.Must(t, err)
	got, _ := json.Marshal(log.Messages())
	want := `[{"role":"user","text":"summary"},` +
		`{"role":"assistant","calls":[{"id":"c1","name":"Bash","args":"{\"command\":\"git push\"}"},{"id":"c2","name":"Todo","args":"{}"}],` +
		`"native":{"api":"anthropic","model":"m","data":[{"type":"thinking","thinking":"a \u003c b","signature":"c2ln"}]}},` +
		`{"role":"tool","results":[{"id":"c1","text":"rejected","failed":true},{"id":"c2","text":"ok"}]},` +
		`{"role":"user","text":"[belay] note\n\nthird"},{"role":"assistant","calls":[{"id":"c3","name":"Bash","args":"{}"}]}]`
	if string(got) != want {
		t.Errorf("messages:\n got %s\nwant %s", got, want)
	}
	requests, todos := log.Pinned()
	calls, waiting := log.Unfinished()
	state := fmt.Sprint(log.Skipped, log.Dir(), requests, todos, calls, waiting, log.Undone(), len(log.Turns()))
	if want := "0/home/user/project[first third] [{push pending}] [{c3 Bash {}}] [c3] [1] 2"; state != want {
		t.Errorf("state:\n got %s\nwant %s", state, want)
	}
}

func stored(t testing.TB, text string) Store {
	s := Store(t.TempDir())
	testenv.Must(t, os.Mkdir(filepath.Dir(s.Path("x")), 0o700))
	testenv.Must(t, os.WriteFile(s.Path("x"), []byte(text), 0o600))
	return s
}

func TestNewerVersionIsRefused(t *testing.T) {
	if _, err := stored(t, `{"type":"session","version":2}`+"\n").Resume("x"); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestSecretsAreRedactedAndSignedReasoningIsNeverEdited(t *testing.T) {
	const token = "made-up-9fQ2x7LmZ4pW"
	s := Store(t.TempDir())
	log := s.Create("x", "/w")
	log.Redactor = secret.NewRedactor()
	log.Redactor.Add(token)
	for _, thought := range []string{token, "harmless"} {
		testenv.Must(t, log.Add(&llm.Message{Role: llm.Assistant, Text: token, Native: &llm.Native{Data: []byte(`"` + thought + `"`)}}))
	}
	testenv.Must(t, log.Close())
	data, err := os.ReadFile(s.Path("x"))
	testenv.Must(t, err)
	m := log.Messages()
	if strings.Contains(string(data), token) || m[0].Text != secret.Mark || m[0].Native != nil || m[1].Native == nil {
		t.Errorf("stored:\n%s", data)
	}
}

// Whatever lines a log loses or gains, each call is followed by its one result.
func FuzzResume(f *testing.F) {
	fixture, err := os.ReadFile(Store("testdata").Path("v1"))
	testenv.Must(f, err)
	lines := slices.Collect(strings.Lines(string(fixture)))
	for i := range lines {
		f.Add(strings.Join(slices.Delete(slices.Clone(lines), i, i+1), ""))
	}
	f.Fuzz(func(t *testing.T, text string) {
		log, err := stored(t, text).Resume("x")
		if err != nil {
			return
		}
		log.Detach()
		testenv.Must(t, log.Request("next", ""))
		messages := log.Messages()
		for i, m := range messages {
			if len(m.Calls) > 0 && len(messages[i+1].Results) != len(m.Calls) {
				t.Fatalf("message %d has %d calls and %d results", i, len(m.Calls), len(messages[i+1].Results))
			}
		}
	})
}

func BenchmarkResume(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s := Store(b.TempDir())
			log := s.Create("x", "/w")
			for i := range n / 2 {
				id := fmt.Sprint(i)
				testenv.Must(b, log.Add(&llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: id, Name: "Bash", Args: `{"command":"ls"}`}}}))
				testenv.Must(b, log.Answer(llm.ToolResult{ID: id, Text: strings.Repeat("output\n", 100)}))
			}
			testenv.Must(b, log.Close())
			for b.Loop() {
				_, err := s.Resume("x")
				testenv.Must(b, err)
			}
		})
	}
}
