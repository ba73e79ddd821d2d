package acp

import (
	"path/filepath"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"belay/internal/event"
)

// A hunk is one place in a file, before and after a change.
type hunk struct {
	name             string
	created          bool
	old, now         string
	oldLeft, nowLeft int // lines still to come
}

// diffContent turns the unified diff of a call into the protocol's, one for each hunk.
func diffContent(unified, dir string, call event.Event) (content []sdk.ToolCallContent) {
	for _, h := range hunks(unified) {
		// A diff spells a path outside the workspace without its first slash.
		path := "/" + h.name
		if path != call.Path && !strings.Contains(string(call.Input), strconv.Quote(path)) {
			path = filepath.Join(dir, h.name)
		}
		if h.created {
			content = append(content, sdk.ToolDiffContent(path, h.now))
		} else {
			content = append(content, sdk.ToolDiffContent(path, h.now, h.old))
		}
	}
	return content
}

func hunks(unified string) (all []*hunk) {
	var from, to, last string
	h := new(hunk)
	for line := range strings.Lines(unified) {
		switch mark, inside := line[0], h.oldLeft > 0 || h.nowLeft > 0; {
		case strings.HasPrefix(line, "@@ "):
			h = &hunk{name: strings.TrimPrefix(to, "b/"), created: from == "/dev/null"}
			if to == "/dev/null" {
				h.name = strings.TrimPrefix(from, "a/")
			}
			if fields := strings.Fields(line); len(fields) > 2 {
				h.oldLeft, h.nowLeft = length(fields[1]), length(fields[2])
			}
			all = append(all, h)
		case mark == '\\': // the line before has no line end
			if !strings.HasPrefix(last, "+") {
				h.old = strings.TrimSuffix(h.old, "\n")
			}
			if !strings.HasPrefix(last, "-") {
				h.now = strings.TrimSuffix(h.now, "\n")
			}
		case inside && (mark == ' ' || mark == '-' || mark == '+'):
			if mark != '+' {
				h.old, h.oldLeft = h.old+line[1:], h.oldLeft-1
			}
			if mark != '-' {
				h.now, h.nowLeft = h.now+line[1:], h.nowLeft-1
			}
		case strings.HasPrefix(line, "--- "):
			from = strings.TrimSuffix(line[4:], "\n")
		case strings.HasPrefix(line, "+++ "):
			to = strings.TrimSuffix(line[4:], "\n")
		default: // a remark that the diff is cut
			h.oldLeft, h.nowLeft = 0, 0
		}
		last = line
	}
	return all
}

// length reads the number of lines from a range such as -12,3.
func length(span string) int {
	_, count, found := strings.Cut(span, ",")
	if !found {
		return 1
	}
	n, _ := strconv.Atoi(count)
	return n
}
