package tui

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/session"
	"belay/internal/ui/slash"
	"belay/internal/ui/tui/paint"
)

// testModel has no terminal and no session. What it prints stays in its queue.
func testModel(t testing.TB) *model {
	cfg := &config.Config{Paths: config.Paths{ConfigDir: t.TempDir(), DataDir: t.TempDir()}}
	m := newModel(t.Context(), Options{Session: session.Options{Config: cfg}}, colorprofile.ANSI256)
	m.width, m.height = 80, 24
	m.query() // as at the start
	m.drawn()
	return m
}

func (m *model) press(keys string) {
	for _, r := range keys {
		key := tea.KeyPressMsg{Code: r}
		if r >= ' ' {
			key.Text = string(r)
		}
		m.key(key)
	}
}

// drawn plays the terminal's part: it takes the queued lines and says so.
func (m *model) drawn() string {
	out := m.out
	m.out.lines, m.out.waiting, m.out.query = nil, nil, false
	for _, f := range out.waiting {
		f()
	}
	return ansi.Strip(strings.Join(out.lines, "\n") + "\n" + m.View().Content)
}

func TestWhenAKeyAnswersAnApproval(t *testing.T) {
	for _, c := range []struct {
		name, steps string
		want        bool
	}{
		{"once it is drawn", "ask draw y", true},
		{"not before it is drawn", "ask y draw pause", false},
		{"not with Enter", "ask draw enter", false},
		{"not from a paste", "ask draw paste", false},
		{"not while a draft is being typed", "x ask draw y", false},
		{"not as a paused draft goes on", "x pause pause pause ask draw y", false},
		{"not in a word begun after it", "ask draw x y", false},
		{"not in steady typing", "x ask draw short y short y short y", false},
		{"not from a search of the history", "search x ask draw y", false},
		{"after a pause in typing", "x ask draw pause y", true},
		{"not before the terminal's answer", "cursor ask draw pause y", false},
		{"not on the answer to an earlier query", "ask cursor draw y", false},
		{"after the terminal's answer", "cursor ask draw cursor y", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, allowed := testModel(t), false
				for step := range strings.FieldsSeq(c.steps) {
					switch step {
					case "ask":
						m.approval(session.Approval{Tool: "Bash", Summary: "git push"}, func(a session.Answer) { allowed = a.Allow })
					case "draw":
						m.drawn()
					case "cursor":
						m.terminalAnswered()
					case "pause":
						time.Sleep(typingPause)
					case "short":
						time.Sleep(typingPause / 2)
					case "search":
						m.draft.search = &search{}
					case "enter":
						m.press("\r")
					case "paste":
						m.paste("y")
					default:
						m.press(step)
					}
				}
				if allowed != c.want {
					t.Errorf("allowed = %v", allowed)
				}
			})
		})
	}
}

func TestAnApprovalShowsEverything(t *testing.T) {
	m := testModel(t)
	command := "rm -rf x" + strings.Repeat("\n", 40) + "echo " + strings.Repeat("long", 40) + "end"
	m.approval(session.Approval{Tool: "Bash", Summary: command, Elevated: true, Lend: []string{"ssh-agent"}}, nil)
	got := m.drawn()
	for _, want := range []string{"rm -rf x", "longend", "elevated", "ssh-agent", "scroll up"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing:\n%s", want, got)
		}
	}
	if m.press("a"); strings.Contains(got, "always") || m.form == nil {
		t.Errorf("always is offered where it cannot be stored:\n%s", got)
	}
}

func TestSetUpStoresOnlyAName(t *testing.T) {
	const key = "sk-abc123def456"
	m := testModel(t)
	m.opts.Open = func(context.Context, session.Options) (*session.Session, error) { return nil, config.ErrNoModel }
	m.opts.Reload = func() (*config.Config, error) { return m.cfg, nil }
	m.start()
	m.workers.Wait()
	m.read(m.mail.next().([]message))
	shown := m.drawn()
	for _, keys := range []string{"5", "localhost\r", "http://127.0.0.1:9/v1\r", "tiny\r", key, "\r", "MADEUP7KEY4IN9CAPITALS\r", "MY_KEY\r"} {
		m.press(keys)
		shown += m.drawn()
	}
	m.workers.Wait()
	settings, err := os.ReadFile(filepath.Join(m.cfg.ConfigDir, "settings.toml"))
	if err != nil {
		t.Fatalf("%v\n%s", err, shown)
	}
	for _, want := range []string{"Which provider?", "starts with http://", "looks like a key", `api_key_env = "MY_KEY"`, `model = "tiny"`} {
		if !strings.Contains(shown+string(settings), want) {
			t.Errorf("%q is missing:\n%s\n%s", want, shown, settings)
		}
	}
	if _, recalled := m.draft.history.Find(key, 0); recalled || strings.Contains(shown+string(settings), key) {
		t.Errorf("the key was shown or kept:\n%s\n%s", shown, settings)
	}
}

func TestEndlessOutputTakesBoundedMemory(t *testing.T) {
	m := testModel(t)
	for i := range 10000 {
		m.sink(event.Event{Type: event.ToolOutput, CallID: fmt.Sprint(i % 2), Text: fmt.Sprintln("line", i)})
	}
	messages := m.mail.next().([]message)
	if text := messages[1].event.Text; len(messages) != 2 || len(text) > liveBytes || !strings.HasSuffix(text, "line 9999\n") {
		t.Errorf("%d messages wait, the second of %d bytes", len(messages), len(text))
	}
}

// busyModel has shown so many messages, and is in the middle of a turn.
func busyModel(t testing.TB, messages int) *model {
	m := testModel(t)
	m.work = &work{label: "Working", isTurn: true, started: time.Now()}
	for i := range messages / 2 {
		id := fmt.Sprint(i)
		m.feed.show(event.Event{Type: event.TextDelta, Text: "Next, **the parser**.\n\n```go\nx := parse(1)\n```\n"})
		m.feed.show(event.Event{Type: event.Assistant})
		m.feed.show(event.Event{Type: event.ToolCall, CallID: id, Tool: "Read", Summary: "parser.go"})
		m.feed.show(event.Event{Type: event.ToolResult, CallID: id, Tool: "Read", Summary: "parser.go", Text: "a\nb"})
		m.drawn()
	}
	m.feed.show(event.Event{Type: event.Todos, Tasks: []event.Todo{{Content: "Parse", Status: "in_progress"}, {Content: "Test"}}})
	m.feed.show(event.Event{Type: event.TextDelta, Text: strings.Repeat("A reply with `code` that is still arriving. ", 6)})
	m.draft.input.Set("and a draft")
	return m
}

func TestALongNameInATableLeavesRoomForItsValue(t *testing.T) {
	s := screen{width: 48}
	lines := s.table([]slash.Row{{Name: "/mcp__tracker__summarise-open-tickets", Value: "Summarises a department's tickets"}})
	want := "/mcp__tracker__summarise-open-tickets Summarises a department's tickets"
	if got := strings.Fields(ansi.Strip(strings.Join(lines, "\n"))); strings.Join(got, " ") != want || len(lines) > 3 {
		t.Errorf("table = %q", lines)
	}
}

func TestTheFrameFitsAnyTerminal(t *testing.T) {
	m := busyModel(t, 2)
	m.draft.input.Set(strings.Repeat("日本語 draft\n", 30))
	for _, asking := range []bool{false, true} {
		if asking {
			m.question("Which?", strings.Fields(strings.Repeat("an-option-that-is-long ", 20)), nil)
			m.drawn()
		}
		for _, size := range [][2]int{{10, 1}, {11, 3}, {40, 10}, {200, 60}} {
			m.width, m.height = size[0], size[1]
			view := m.View()
			lines := strings.Split(view.Content, "\n")
			if len(lines) > max(m.height-1, 1) || view.Cursor.Y < 0 || view.Cursor.Y >= len(lines) || view.Cursor.X >= m.width {
				t.Errorf("%v: %d lines, cursor at %v", size, len(lines), view.Cursor.Position)
			}
			for _, line := range lines {
				if paint.Width(line) > m.width {
					t.Errorf("%v: %q is too wide", size, line)
				}
			}
		}
	}
}

func (m *model) oneFrame() {
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnd})
	m.View()
}

func TestAFrameAllocatesNoMoreInALongSession(t *testing.T) {
	short, long := testing.AllocsPerRun(20, busyModel(t, 20).oneFrame), testing.AllocsPerRun(20, busyModel(t, 2000).oneFrame)
	if long > short*1.05 {
		t.Errorf("a frame makes %v allocations after 20 messages, and %v after 2,000", short, long)
	}
}

func BenchmarkFrame(b *testing.B) {
	for _, messages := range []int{20, 2000} {
		b.Run(fmt.Sprint("messages=", messages), func(b *testing.B) {
			m := busyModel(b, messages)
			b.ReportAllocs()
			for b.Loop() {
				m.oneFrame()
			}
		})
	}
}
