package markdown

import (
	"strings"
	"unicode/utf8"

	"belay/internal/ui/tui/paint"
	"belay/internal/ui/tui/syntax"
)

// maxChunk bounds the text that is held back and laid out again for each frame.
// A longer line or block is ended early.
const maxChunk = 8 << 10

// A Stream renders Markdown as it arrives. It gives up each block, list item and
// line of code as soon as later text cannot change it, so its cost is linear
// however long the text grows. The zero value is ready for use.
type Stream struct {
	partial string   // the line that has not ended, as it arrived
	chunk   string   // safe lines that later text may still change
	fence   *fence   // the open code fence, if any
	done    []string // lines not yet handed over
	started bool     // some line has been finished
	gap     bool     // an empty line goes before the next one
}

type fence struct {
	marker string
	// code is nil for an indented fence, which belongs to the chunk's list item.
	code *syntax.Highlighter
}

// Write takes more text, and returns the lines that are now final.
func (s *Stream) Write(delta string, width int) []string {
	s.partial += delta
	for {
		end := strings.IndexByte(s.partial[:min(len(s.partial), maxChunk)], '\n') + 1
		if end == 0 && len(s.partial) <= maxChunk {
			break
		}
		if end == 0 {
			for end = maxChunk; end > maxChunk-utf8.UTFMax && !utf8.RuneStart(s.partial[end]); {
				end--
			}
		}
		s.line(strings.TrimSuffix(paint.Safe(s.partial[:end]), "\n"), width)
		s.partial = s.partial[end:]
	}
	done := s.done
	s.done = nil
	return done
}

// Pending returns the lines that are not final, as they look now.
func (s *Stream) Pending(width int) []string {
	preview := *s
	if s.fence != nil && s.fence.code != nil {
		code := *s.fence.code
		preview.fence = &fence{s.fence.marker, &code}
		if strings.HasPrefix(s.fence.marker, s.partial) {
			preview.partial = "" // probably the closing fence
		}
	}
	return preview.Flush(width)
}

// Flush returns the rest of the text, and makes the Stream ready for another.
func (s *Stream) Flush(width int) []string {
	if s.partial != "" {
		s.line(paint.Safe(s.partial), width)
	}
	s.endChunk(width)
	done := s.done
	*s = Stream{}
	return done
}

func (s *Stream) line(line string, width int) {
	trimmed := strings.TrimSpace(line)
	if f := s.fence; f != nil {
		closes := strings.HasPrefix(trimmed, f.marker) && strings.Trim(trimmed, f.marker[:1]) == ""
		if closes {
			s.fence = nil
		}
		switch {
		case f.code == nil && len(s.chunk) < maxChunk:
			s.chunk += line + "\n"
		case closes:
			s.endChunk(width)
			s.gap = true
		case f.code == nil:
			s.endChunk(width)
			f.code = syntax.New("")
			fallthrough
		default:
			s.emit(paint.Indent("  ", []string{f.code.Line(line)}))
		}
		return
	}

	margin := trimmed != "" && line[0] != ' '
	marker, language := openingFence(trimmed)
	afterGap := strings.HasSuffix(s.chunk, "\n\n")
	if len(s.chunk) > maxChunk || margin && (afterGap || marker != "" || startsItem(line)) {
		s.endChunk(width)
	}
	switch {
	case marker != "" && margin:
		s.fence, s.gap = &fence{marker, syntax.New(language)}, true
	case trimmed == "" && s.chunk == "":
		s.gap = true
	case trimmed == "":
		s.chunk += "\n"
	default:
		if marker != "" {
			s.fence = &fence{marker: marker}
		}
		if isDelimiterRow(line) {
			s.endBeforeLastLine(width)
		}
		s.chunk += line + "\n"
	}
}

// endBeforeLastLine parts a table's heading row from the prose just above it.
func (s *Stream) endBeforeLastLine(width int) {
	start := strings.LastIndexByte(strings.TrimSuffix(s.chunk, "\n"), '\n') + 1
	if last := s.chunk[start:]; start > 0 && last[0] == '|' {
		s.chunk = s.chunk[:start]
		s.endChunk(width)
		s.chunk, s.gap = last, true
	}
}

func (s *Stream) endChunk(width int) {
	if s.chunk != "" {
		s.emit(renderChunk(s.chunk, width))
		s.gap = strings.HasSuffix(s.chunk, "\n\n")
		s.chunk = ""
	}
}

func (s *Stream) emit(lines []string) {
	if s.gap && s.started {
		s.done = append(s.done, "")
	}
	s.done = append(s.done, lines...)
	s.gap, s.started = false, true
}

func openingFence(line string) (marker, language string) {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", ""
	}
	info := strings.TrimLeft(line, line[:1])
	if strings.Contains(info, "`") {
		return "", ""
	}
	language, _, _ = strings.Cut(strings.TrimSpace(info), " ")
	return line[:len(line)-len(info)], language
}

// startsItem reports whether line starts a list item that can be laid out
// alone. A "1." cannot: a list may number all its items so.
func startsItem(line string) bool {
	marker, _, found := strings.Cut(line, " ")
	if rest := strings.TrimLeft(marker, "0123456789"); rest != marker {
		return found && (rest == "." || rest == ")") && marker != "1"+rest
	}
	return found && (marker == "-" || marker == "*" || marker == "+")
}
