package learn

import (
	"fmt"
	"path/filepath"
	"slices"

	"belay/internal/learn/pack"
	"belay/internal/learn/progress"
)

// A position in the log is a count of events, so that "after position n" starts
// at index n. never is the position of what has not happened.
const never = -1

// A search looks for one check's event in one session, or with "" in any.
type search struct {
	check   *pack.Event
	session string
}

// events tests all of a quest's event checks against the log.
func (ch *checker) events(q *pack.Quest) error {
	ch.found = map[search]int{}
	sessions := []string{""}
	if slices.ContainsFunc(eventChecks(q.Checks, ""), func(e *pack.Event) bool { return e.SameSession }) {
		for _, e := range ch.course.State.Events {
			if e.Type == "session_start" {
				sessions = append(sessions, e.Session)
			}
		}
		sessions[0] = "none" // stands in until there is a session
	}
	var missing *pack.Event
	for _, session := range sessions {
		checks := eventChecks(q.Checks, "")
		i := slices.IndexFunc(checks, func(e *pack.Event) bool { return ch.find(q, e, session) == never })
		if i < 0 {
			return nil
		}
		missing = checks[i]
	}
	return fmt.Errorf("belay has not yet seen the %s event that this quest looks for", missing.Event)
}

// eventChecks picks the event checks, of one type or with "" of any.
func eventChecks(checks []pack.Check, eventType string) (out []*pack.Event) {
	for _, check := range checks {
		if e, ok := check.(*pack.Event); ok && (eventType == "" || e.Event == eventType) {
			out = append(out, e)
		}
	}
	return out
}

// find returns the first position at which q's check held.
func (ch *checker) find(q *pack.Quest, check *pack.Event, session string) int {
	key := search{check, session}
	if at, known := ch.found[key]; known {
		return at
	}
	ch.found[key] = never // packs that were added apart may still form a cycle
	ch.found[key] = ch.scan(check, ch.anchor(q, check, session), session)
	return ch.found[key]
}

func (ch *checker) scan(check *pack.Event, from int, session string) int {
	if from == never {
		return never
	}
	count := 0
	for i, e := range ch.course.State.Events[from:] {
		if (session == "" || e.Session == session) && ch.matches(check, e) {
			if count++; check.Count == nil || check.Count.Min > 0 && count >= check.Count.Min {
				return from + i + 1
			}
		}
	}
	if check.Count != nil && check.Count.Match(count) {
		return from
	}
	return never
}

// anchor returns the position that a check's event must come after.
func (ch *checker) anchor(q *pack.Quest, check *pack.Event, session string) int {
	if check.After == "" {
		return 0
	}
	first := func(eventType string, from int) int {
		if eventType == "" {
			return from
		}
		return ch.scan(&pack.Event{Event: eventType}, from, session)
	}
	ref := ch.course.Packs.Find(q.Level.Pack, check.After)
	if ref == nil {
		return first(check.After, 0)
	}
	checks, fallback := ref.Checks, 0
	if ref == q {
		checks = checks[:slices.Index(checks, pack.Check(check))]
	} else {
		if !check.SameSession {
			session = ""
		}
		state := ch.course.State
		var done bool
		if fallback, done = state.Mark(progress.KindQuest, ref.Key()); !done {
			if at, skipped := state.Mark(progress.KindSkip, ref.Level.Key()); skipped && ref.Level != q.Level {
				return at
			}
			return never
		}
		if session != "" && (fallback == 0 || state.Events[fallback-1].Session != session) {
			fallback = never
		}
	}
	evidence := eventChecks(checks, check.AfterEvent)
	if len(evidence) > 0 {
		return ch.last(ref, evidence, session)
	}
	if evidence = eventChecks(checks, ""); len(evidence) > 0 {
		fallback = ch.last(ref, evidence, session)
	}
	return first(check.AfterEvent, fallback)
}

// last returns the position by which all of the checks had held.
func (ch *checker) last(q *pack.Quest, checks []*pack.Event, session string) (latest int) {
	for _, check := range checks {
		at := ch.find(q, check, session)
		if at == never {
			return never
		}
		latest = max(latest, at)
	}
	return latest
}

func (ch *checker) matches(c *pack.Event, e progress.Event) bool {
	is := func(want, got *bool) bool { return want == nil || got != nil && *want == *got }
	return c.Event == e.Type && e.Replies >= c.MinAssistantTurns &&
		c.Tool.Match(e.Tool) && c.Source.Match(e.Source) && c.Server.Match(e.Server) && c.Name.Match(e.Name) &&
		c.Reason.Match(e.Reason) && c.Text.Match(e.Text) && ch.matchesPath(c.Path, e.Path) && c.Tasks.Match(e.Tasks) &&
		(c.ExitCode == nil || e.ExitCode != nil && c.ExitCode.Match(*e.ExitCode)) &&
		is(c.Success, e.Success) && is(c.Approved, e.Approved) && is(c.Resumed, &e.Resumed) && is(c.Headless, &e.Headless) &&
		is(c.SizeReduced, &e.SizeReduced) && is(c.ExtensionLoaded, new(true))
}

// matchesPath tries a path both in full and relative to the project.
func (ch *checker) matchesPath(test *pack.Text, path string) bool {
	if test == nil || path == "" {
		return test.Match(path)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(ch.project, path)
	}
	relative, err := filepath.Rel(ch.project, path)
	return test.MatchWith(path, ch.expand) || err == nil && test.MatchWith(relative, ch.expand)
}
