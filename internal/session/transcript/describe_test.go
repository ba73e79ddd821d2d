package transcript

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"belay/internal/event"
	"belay/internal/llm"
)

func write(tb testing.TB, s Store, id string, turns, replyBytes int, numbered bool) {
	tb.Helper()
	log := s.Create(id, "/work")
	for i := range turns {
		n := log.NextTurn()
		err := log.Begin(n, fmt.Sprint("prompt ", i))
		end := Record{Type: TypeEnd, Report: &event.Report{}}
		if numbered {
			end.Number = n
		}
		reply := "\n" + `{"type":"turn","number":99}` + strings.Repeat("x", replyBytes)
		if err != nil || log.Add(&llm.Message{Role: llm.Assistant, Text: reply}) != nil || log.Append(end) != nil {
			tb.Fatal("cannot write the log", err)
		}
	}
	log.Close()
}

func TestAListingCountsTurnsFromTheEnd(t *testing.T) {
	s := Store(t.TempDir())
	// The sizes move the last turn's record across the edge of the first chunk.
	for size := 3500; size < 4100; size += 7 {
		write(t, s, fmt.Sprint("old", size), 12, size, false)
	}
	write(t, s, "old", 12, 100_000, false)
	write(t, s, "new", 12, 100_000, true)
	list, err := s.List("/work")
	if err != nil || len(list) != 88 {
		t.Fatal(len(list), err)
	}
	for _, f := range list {
		if f.Turns != 12 || f.Prompt != "prompt 0" {
			t.Errorf("listed %+v", f)
		}
	}
}

// A listing takes the same time whatever the length of the sessions.
func BenchmarkList(b *testing.B) {
	for _, size := range []int{100, 100_000} {
		s := Store(b.TempDir())
		write(b, s, "first", 3, size, true)
		for i := range 1999 {
			if err := os.Link(s.Path("first"), s.Path(fmt.Sprint(i))); err != nil {
				b.Fatal(err)
			}
		}
		b.Run(fmt.Sprint(3*size, " bytes"), func(b *testing.B) {
			for b.Loop() {
				if list, _ := s.List(""); len(list) != 2000 {
					b.Fatal(len(list))
				}
			}
		})
	}
}
