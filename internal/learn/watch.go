package learn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"belay/internal/event"
	"belay/internal/learn/progress"
	"belay/internal/secret"
	"belay/internal/tool"
)

// lookEvery is how soon a Watch notices what the learner does in another terminal.
const lookEvery = 2 * time.Second

// A Watch follows a belay's sessions. Events only join a queue; one goroutine of
// its own logs them and checks the quests. It is safe for concurrent use.
type Watch struct {
	redactor *secret.Redactor
	tell     func(string)
	view     atomic.Pointer[view]
	wake     chan struct{}
	stop     context.CancelFunc
	stopped  chan struct{}

	queueMu sync.Mutex
	queue   []event.Event

	mu     sync.Mutex // guards the rest
	course *Course
	start  progress.Event // of the current session
	told   []string       // the reasons for pauses that the learner has heard
}

// A view is what the session and the interface ask for often.
type view struct {
	banner string
	locks  []*Lock
}

// Watch starts to follow sessions. tell gets the news a line at a time, and must
// not block. Call Close when the last session has ended.
func (r *Root) Watch(ctx context.Context, redactor *secret.Redactor, tell func(string)) *Watch {
	w := &Watch{redactor: redactor, tell: tell, course: r.Load(), wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	ctx, w.stop = context.WithCancel(ctx)
	w.catchUp(ctx, false)
	go func() {
		defer close(w.stopped)
		for {
			select {
			case <-ctx.Done():
				return
			case <-w.wake:
			case <-time.After(lookEvery):
			}
			w.catchUp(ctx, false)
		}
	}()
	return w
}

// Observe is an event.Sink. It never waits for a check or the disk.
func (w *Watch) Observe(e event.Event) {
	if !slices.Contains(observed(), e.Type) {
		return
	}
	w.queueMu.Lock()
	w.queue = append(w.queue, e)
	w.queueMu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Close logs the last events and checks the quests once more, if thorough with
// the checks that start a process.
func (w *Watch) Close(ctx context.Context, thorough bool) {
	w.stop()
	<-w.stopped
	w.catchUp(ctx, thorough && ctx.Err() == nil)
}

func (w *Watch) catchUp(ctx context.Context, thorough bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.course
	c.refresh()
	news, idle := w.drain()
	news = append(news, c.Advance(ctx, false)...)
	w.publish(news)
	if (thorough || idle) && ctx.Err() == nil {
		w.publish(c.Advance(ctx, true))
	}
}

// drain logs the queued events. idle says that a person's turn has come, which
// is when a check's command will not run into the model's.
func (w *Watch) drain() (news []string, idle bool) {
	w.queueMu.Lock()
	events := w.queue
	w.queue = nil
	w.queueMu.Unlock()
	var records []progress.Record
	for _, e := range events {
		kept := progress.Distil(e, w.redactor)
		if e.Type == event.SessionStart {
			w.start = kept
		}
		kept.Resumed, kept.Headless = w.start.Resumed, w.start.Headless
		records = append(records, progress.Record{Kind: progress.KindEvent, Event: &kept})
		switch {
		case e.Type == event.TurnStart:
			idle = false
		case e.Type == event.SessionStart, e.Type == event.AgentEnd, e.Type == event.Command && (e.Name == "undo" || e.Name == "redo" || e.Name == "rewind"):
			idle = !kept.Headless
		case e.Type == event.ToolResult && e.Reason == string(event.StageOffer):
			if err := w.lock(featureOfTool(e.Tool)); err != nil && kept.Headless { // the interface shows the refusal itself
				news = append(news, fmt.Sprintf("%s was refused: %v.", e.Tool, err))
			}
		}
	}
	_ = w.course.record(records...) // a failure pauses the course, which publish tells
	return news, idle
}

// publish updates the view first, so that a feature works by the time it is announced.
func (w *Watch) publish(news []string) {
	w.view.Store(&view{banner: w.course.Banner(), locks: w.course.Locks()})
	for _, reason := range w.course.Paused() {
		if !slices.Contains(w.told, reason) {
			w.told = append(w.told, reason)
			news = append(news, "Quests are paused: "+reason+". The agent goes on; see `belay learn doctor`.")
		}
	}
	for _, line := range news {
		w.tell(line)
	}
}

// Banner returns the current quest and its hint, in a line.
func (w *Watch) Banner() string { return w.view.Load().banner }

func (w *Watch) lock(f *feature) error {
	for _, l := range w.view.Load().locks {
		if f != nil && l.Feature == f.name {
			return l
		}
	}
	return nil
}

// Locked returns which quest opens one of the interface's commands, or nil if it is open.
func (w *Watch) Locked(command string) error { return w.lock(featureOfCommand(command)) }

// Withhold reports whether a tool is still locked.
func (w *Watch) Withhold(tool tool.Tool) bool { return w.lock(featureOfTool(tool.Name)) != nil }

// Withheld tells the model which quest opens a tool, or for "" each locked tool.
// It returns "" if there is no lock.
func (w *Watch) Withheld(tool string) string {
	if tool != "" {
		if err := w.lock(featureOfTool(tool)); err != nil {
			return fmt.Sprintf("Tell the user: %v.", err)
		}
		return ""
	}
	var parts []string
	for _, l := range w.view.Load().locks {
		if tools := featureNamed(l.Feature).tools; tools != "" {
			parts = append(parts, tools+" by "+l.opener)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "The user is playing belay's course, in which tools are locked until a quest opens them: " + strings.Join(parts, "; ") +
		". If one is needed, say so; /quest shows the current quest."
}

// Quest is /quest: it checks everything now, and returns Markdown.
func (w *Watch) Quest(ctx context.Context, args string) (string, error) {
	w.catchUp(ctx, false)
	w.mu.Lock()
	defer w.mu.Unlock()
	text, news, err := w.course.Quest(ctx, strings.Fields(args), "/quest")
	w.publish(news)
	return text, err
}
