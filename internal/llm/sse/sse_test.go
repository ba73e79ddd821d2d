package sse

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readAll(in io.Reader) (events []string, err error) {
	for r := NewReader(in); ; {
		e, err := r.Next()
		if err != nil {
			return events, err
		}
		events = append(events, e.Name+"|"+string(e.Data))
	}
}

var streams = []struct {
	name, in string
	want     []string
}{
	{"plain", "data: a\n\nevent: e\ndata: b\n\n", []string{"|a", "e|b"}},
	{"CRLF", "event: e\r\ndata: a\r\n\r\ndata: b\r\n\r\n", []string{"e|a", "|b"}},
	{"CR", "data: a\r\rdata: b\r\r", []string{"|a", "|b"}},
	{"BOM", "\ufeffdata: a\n\n", []string{"|a"}},
	{"one space is dropped", "data:a\n\ndata:  b\n\n", []string{"|a", "| b"}},
	{"several data lines", "data: a\n: note\ndata: b\n\n", []string{"|a\nb"}},
	{"comments and empty data", ": hi\n\ndata:\n\ndata\n\nid: 1\nretry: 5\n\ndata: a\n\n", []string{"|a"}},
	{"a name does not outlive its event", "event: e\n\ndata: a\n\n", []string{"|a"}},
	{"no last blank line", "data: a\n\ndata: b", []string{"|a", "|b"}},
	{"error field", "error: {}\n\n", []string{"error|{}"}},
	{"nothing", "", nil},
}

func TestStreams(t *testing.T) {
	for _, s := range streams {
		got, err := readAll(strings.NewReader(s.in))
		if !errors.Is(err, io.EOF) || !slices.Equal(got, s.want) {
			t.Errorf("%s: got %q, %v; want %q", s.name, got, err, s.want)
		}
	}
}

func TestAnEventArrivesWithoutWaitingForMore(t *testing.T) {
	for _, end := range []string{"\n\n", "\r\r", "\r\n\r"} {
		in := io.MultiReader(strings.NewReader("data: a"+end), iotest.ErrReader(errors.New("read too far")))
		if e, err := NewReader(in).Next(); err != nil || string(e.Data) != "a" {
			t.Errorf("%q: got %q, %v", end, e.Data, err)
		}
	}
}

func TestABrokenConnectionGivesNoHalfEvent(t *testing.T) {
	got, err := readAll(io.MultiReader(strings.NewReader("data: a\n\ndata: b"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !errors.Is(err, io.ErrUnexpectedEOF) || !slices.Equal(got, []string{"|a"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLimit(t *testing.T) {
	line := "data: " + strings.Repeat("x", 1<<20) + "\n"
	if got, _ := readAll(strings.NewReader(line)); len(got) != 1 || len(got[0]) != 1<<20+1 {
		t.Error("a line of 1 MiB was not read")
	}
	for _, in := range []string{strings.Repeat(line, 33), strings.Repeat("x", MaxEvent+8192)} {
		if _, err := readAll(strings.NewReader(in)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, s := range streams {
		f.Add(s.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		whole, _ := readAll(strings.NewReader(in))
		bytewise, _ := readAll(iotest.OneByteReader(strings.NewReader(in)))
		if !slices.Equal(whole, bytewise) {
			t.Errorf("in one read: %q; byte by byte: %q", whole, bytewise)
		}
	})
}
