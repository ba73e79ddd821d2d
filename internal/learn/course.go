package learn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/learn/pack"
	"belay/internal/learn/progress"
)

// A Course is the packs and the learner's progress. It is for one goroutine.
type Course struct {
	Packs pack.Set
	State *progress.State
	// Broken, if set, is why every quest is paused.
	Broken error

	root *Root
	// paused says why single packs or quests are, and panicked which quests.
	paused   []string
	panicked map[*pack.Quest]bool
	// waiting says, for each open quest that was checked, what it lacks.
	waiting map[*pack.Quest]error
}

// Load reads the course. What is wrong with it pauses quests, and is no error.
func (r *Root) Load() *Course {
	c := &Course{root: r, State: progress.New(), panicked: map[*pack.Quest]bool{}, waiting: map[*pack.Quest]error{}}
	c.refresh()
	c.Packs, c.paused = r.loadPacks(c.State.Packs)
	return c
}

// refresh reads the log again, to which other processes may have added.
func (c *Course) refresh() {
	state, err := progress.Read(c.root.path(progressFile))
	if c.fail(err); err == nil {
		c.State = state
	}
}

func (c *Course) fail(err error) {
	if c.Broken = nil; err != nil {
		c.Broken = fmt.Errorf("the progress log cannot be used: %w", err)
	}
}

func (c *Course) record(records ...progress.Record) error {
	if c.Broken == nil {
		c.fail(progress.Append(c.root.path(progressFile), records...))
	}
	if c.Broken != nil {
		return c.Broken
	}
	for _, r := range records {
		c.State.Add(r)
	}
	return nil
}

// Paused gives the reason for each part of the course that is paused.
func (c *Course) Paused() []string {
	if c.Broken != nil {
		return []string{c.Broken.Error()}
	}
	return append([]string{}, c.paused...)
}

// Done reports whether q has been completed.
func (c *Course) Done(q *pack.Quest) bool { return c.State.Has(progress.KindQuest, q.Key()) }

func (c *Course) skipped(l *pack.Level) bool { return c.State.Has(progress.KindSkip, l.Key()) }

func (c *Course) finished(l *pack.Level) bool {
	return !slices.ContainsFunc(l.Quests, func(q *pack.Quest) bool { return q.Required && !c.Done(q) })
}

// passed stays true when a later version of the pack adds a quest to the level.
func (c *Course) passed(l *pack.Level) bool {
	return c.skipped(l) || c.State.Has(progress.KindLevel, l.Key()) || c.finished(l)
}

// barred returns why a level cannot be played yet, or nil.
func (c *Course) barred(l *pack.Level) error {
	for _, name := range l.Pack.Features {
		if f := featureNamed(name); f != nil && !slices.Contains(c.State.Unlocked, name) {
			return fmt.Errorf("its pack needs %s to be unlocked", f.about)
		}
	}
	for _, earlier := range l.Pack.Levels[:slices.Index(l.Pack.Levels, l)] {
		if !c.passed(earlier) {
			return fmt.Errorf("the level %q comes first", earlier.Title)
		}
	}
	return nil
}

// blocked returns why a quest cannot be completed yet, or nil.
func (c *Course) blocked(q *pack.Quest) error {
	if err := c.barred(q.Level); err != nil {
		return err
	}
	for _, id := range q.Prereqs {
		switch before := c.Packs.Find(q.Level.Pack, id); {
		case before == nil:
			return fmt.Errorf("it needs the quest %q, which no loaded pack defines", id)
		case !c.Done(before) && (before.Level == q.Level || !c.skipped(before.Level)):
			return fmt.Errorf("the quest %q comes first", before.Title)
		}
	}
	return nil
}

// Open lists the quests that can be completed now, the one to play next first:
// required ones, then optional ones, then those of skipped levels.
func (c *Course) Open() (open []*pack.Quest) {
	for _, p := range c.Packs {
		for _, q := range p.Quests() {
			if c.Broken == nil && !c.Done(q) && !c.panicked[q] && c.blocked(q) == nil {
				open = append(open, q)
			}
		}
	}
	rank := func(q *pack.Quest) int {
		switch {
		case c.skipped(q.Level):
			return 2
		case !q.Required, c.passed(q.Level):
			return 1
		}
		return 0
	}
	slices.SortStableFunc(open, func(a, b *pack.Quest) int { return rank(a) - rank(b) })
	return open
}

// Advance completes every quest whose checks pass, and returns a line for each
// thing earned. Checks that start a process count only if thorough is set.
func (c *Course) Advance(ctx context.Context, thorough bool) (news []string) {
	ch := &checker{course: c, root: c.root, project: c.root.Project(), thorough: thorough}
	defer ch.close()
	for again := true; again; {
		again = false
		for _, q := range c.Open() {
			if c.waiting[q] = c.check(ctx, ch, q); c.waiting[q] != nil {
				continue
			}
			fresh := c.fresh(q.Unlocks)
			if c.record(progress.Record{Kind: progress.KindQuest, Key: q.Key(), XP: q.XP, Unlocks: q.Unlocks}) != nil {
				return news
			}
			news, again = append(news, fmt.Sprintf("Quest complete: %s (+%d XP, %d in all).%s", q.Title, q.XP, c.State.XP, fresh)), true
		}
		if finished := c.finishLevels(); len(finished) > 0 {
			news, again = append(news, finished...), true
		}
	}
	return news
}

func (c *Course) finishLevels() (news []string) {
	for _, p := range c.Packs {
		for i, l := range p.Levels {
			if c.State.Has(progress.KindLevel, l.Key()) || !c.finished(l) || c.barred(l) != nil {
				continue
			}
			fresh := c.fresh(l.Unlocks)
			if c.record(progress.Record{Kind: progress.KindLevel, Key: l.Key(), Unlocks: l.Unlocks}) == nil {
				news = append(news, fmt.Sprintf("Level %d of %d finished: %s.%s", i+1, len(p.Levels), l.Title, fresh))
			}
		}
	}
	return news
}

// fresh announces those of the features that are still locked.
func (c *Course) fresh(names []string) string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(c.State.Unlocked, name) })
	if len(names) == 0 {
		return ""
	}
	return " Unlocked: " + describe(names) + "."
}

// check pauses a quest whose check panics, and lets the others go on.
func (c *Course) check(ctx context.Context, ch *checker, q *pack.Quest) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a check of the quest %s (%s) crashed: %v. Report it to the pack's author, or pass it with `belay learn unlock`", q.Key(), q.File, cause)
			c.panicked[q], c.paused = true, append(c.paused, err.Error())
		}
	}()
	return ch.quest(ctx, q)
}

// Skip passes the first unfinished level, or all of them, and grants what they
// unlock. It earns no XP, and their quests can still be played.
func (c *Course) Skip(all bool) (news []string, err error) {
	for _, p := range c.Packs {
		for i, l := range p.Levels {
			if c.passed(l) && !all {
				continue
			}
			unlocks := slices.Clone(l.Unlocks)
			for _, q := range l.Quests {
				unlocks = append(unlocks, q.Unlocks...)
			}
			fresh := c.fresh(unlocks)
			if c.passed(l) && fresh == "" {
				continue
			}
			if err := c.record(progress.Record{Kind: progress.KindSkip, Key: l.Key(), Unlocks: unlocks}); err != nil {
				return news, err
			}
			if news = append(news, fmt.Sprintf("Skipped level %d, %s.%s", i+1, l.Title, fresh)); !all {
				return news, nil
			}
		}
	}
	return news, nil
}

// Answer gives a reply to the first open question: of the quest with that id, or
// with "" of any. Only the fact that it was right is stored.
func (c *Course) Answer(id, reply string) error {
	for _, q := range c.Open() {
		if i, question := c.question(q); question != nil && (id == "" || id == q.ID || id == q.Key()) {
			if plain(reply) != plain(question.Expected) {
				return fmt.Errorf("that is not the answer that %q waits for; have another look", q.Title)
			}
			return c.record(progress.Record{Kind: progress.KindAnswer, Key: answerKey(q, i)})
		}
	}
	return errors.New("no open quest waits for an answer")
}

// question returns q's first unanswered confirm check, and its index.
func (c *Course) question(q *pack.Quest) (int, *pack.Confirm) {
	for i, check := range q.Checks {
		if question, ok := check.(*pack.Confirm); ok && !c.State.Has(progress.KindAnswer, answerKey(q, i)) {
			return i, question
		}
	}
	return 0, nil
}

func answerKey(q *pack.Quest, i int) string {
	if id := q.Checks[i].(*pack.Confirm).ID; id != "" {
		return q.Key() + "#" + id
	}
	return fmt.Sprintf("%s#%d", q.Key(), i)
}

func plain(answer string) string {
	switch answer = strings.ToLower(strings.Trim(answer, " \t.!\"'`")); answer {
	case "", "y", "yes":
		return "true"
	case "n", "no":
		return "false"
	}
	return answer
}
