package text

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// maxHeld bounds the text that waits to be drawn over, and maxSequence an
	// escape sequence that waits for its end.
	maxHeld     = 64 << 10
	maxSequence = 2048
)

// escapeSequence matches a control sequence, a string such as a title or a link, or a short escape.
var escapeSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]+[0-~]|[0-OQ-Z\\^a-~])`)
})

// A Screen turns a stream that was written for a terminal into the text that would
// stay on one: it drops escape sequences, and lines that are drawn over. CRLF is
// kept. The zero value is ready for use.
type Screen struct {
	held     []byte // the lines that may still be drawn over
	rest     string // an escape sequence, or a CR, whose meaning is not known yet
	height   int    // the most lines that the cursor has gone up
	returned bool   // the cursor is at the start of the last line
}

// Write returns the text that is now settled.
func (s *Screen) Write(p string) string {
	p, s.rest = s.rest+p, ""
	for p != "" {
		i := strings.IndexAny(p, "\x1b\r\b")
		if i < 0 {
			i = len(p)
		}
		s.print(p[:i])
		if p = p[i:]; p == "" {
			break
		}
		n := s.control(p)
		if n == 0 {
			s.rest = p
			break
		}
		p = p[n:]
	}
	end := bytes.LastIndexByte(s.held, '\n') + 1
	for i := 0; i < s.height && end > 0; i++ {
		end = bytes.LastIndexByte(s.held[:end-1], '\n') + 1
	}
	if len(s.held)-end > maxHeld {
		end = len(s.held)
	}
	settled := string(s.held[:end])
	s.held = append(s.held[:0], s.held[end:]...)
	return settled
}

// Flush returns the text that was held back.
func (s *Screen) Flush() string {
	settled := string(s.held)
	s.held, s.height = s.held[:0], 0
	return settled
}

func (s *Screen) print(p string) {
	if p == "" {
		return
	}
	if s.returned && p[0] != '\n' {
		s.eraseLine()
	}
	s.held, s.returned = append(s.held, p...), false
}

func (s *Screen) eraseLine() { s.held = s.held[:bytes.LastIndexByte(s.held, '\n')+1] }

// control acts on the start of p, and returns its length, or 0 if more must arrive first.
func (s *Screen) control(p string) int {
	switch {
	case p == "\r":
		return 0
	case strings.HasPrefix(p, "\r\n"):
		s.held, s.returned = append(s.held, "\r\n"...), false
		return 2
	case p[0] == '\r':
		s.returned = true
		return 1
	case p[0] == '\b':
		if r, size := utf8.DecodeLastRune(s.held); r != '\n' {
			s.held = s.held[:len(s.held)-size]
		}
		return 1
	}
	start := p[:min(len(p), maxSequence)]
	sequence := escapeSequence().FindString(start)
	switch {
	case sequence == "" && len(p) < maxSequence && !strings.Contains(p, "\n"):
		return 0
	case sequence == "":
		return 1
	case sequence[1] == '[':
		n, _ := strconv.Atoi(sequence[2 : len(sequence)-1]) // none is 0
		s.move(sequence[len(sequence)-1], n)
	}
	return len(sequence)
}

// move acts on the control sequences with which programs redraw.
func (s *Screen) move(final byte, n int) {
	switch {
	case final == 'G' && n <= 1:
		s.returned = true
	case final == 'K' && (n == 2 || s.returned):
		s.eraseLine()
	case final == 'A' || final == 'F':
		for i := 0; i < max(n, 1) && len(s.held) > 0; i++ {
			s.eraseLine()
			s.held = bytes.TrimSuffix(s.held, []byte("\n"))
			s.eraseLine()
		}
		s.height = min(s.height+max(n, 1), 50)
	}
}
