package learn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"belay/internal/learn/pack"
)

// Status is the learner's progress. Its JSON form is `learn status --json`.
type Status struct {
	XP int `json:"xp"`
	// Completed holds the ids of quests, and Unlocked features, as they were earned.
	Completed []string `json:"completed"`
	Unlocked  []string `json:"unlocked"`
	// Current is the id of the quest to play next, or "".
	Current string   `json:"current"`
	Locked  []*Lock  `json:"locked"`
	Paused  []string `json:"paused"`
}

// Status sums up the progress.
func (c *Course) Status() Status {
	s := Status{XP: c.State.XP, Completed: []string{}, Unlocked: append([]string{}, c.State.Unlocked...), Locked: c.Locks(), Paused: c.Paused()}
	for _, key := range c.State.Completed {
		_, id, _ := strings.Cut(key, "/")
		s.Completed = append(s.Completed, id)
	}
	if open := c.Open(); len(open) > 0 {
		s.Current = open[0].ID
	}
	return s
}

// Map draws every level, and the quests of those that can be played.
func (c *Course) Map() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d XP\n", c.State.XP)
	open := c.Open()
	for _, p := range c.Packs {
		fmt.Fprintf(&b, "\n%s (%s)\n", p.Title, p.ID)
		for i, l := range p.Levels {
			done := len(slices.DeleteFunc(slices.Clone(l.Quests), func(q *pack.Quest) bool { return !c.Done(q) }))
			fmt.Fprintf(&b, "  %d. %-30s %d/%d", i+1, l.Title, done, len(l.Quests))
			if c.skipped(l) && !c.finished(l) {
				b.WriteString("  skipped")
			}
			if err := c.barred(l); err != nil && i == 0 {
				fmt.Fprintf(&b, "  %v", err)
			}
			b.WriteString("\n")
			if done == len(l.Quests) || c.barred(l) != nil || c.skipped(l) && (len(open) == 0 || open[0].Level != l) {
				continue
			}
			for _, q := range l.Quests {
				mark := " "
				if c.Done(q) {
					mark = "x"
				} else if len(open) > 0 && open[0] == q {
					mark = ">"
				}
				fmt.Fprintf(&b, "     [%s] %s (%s, %s)\n", mark, q.Title, q.ID, worth(q))
			}
		}
	}
	if len(c.State.Unlocked) > 0 {
		fmt.Fprintf(&b, "\nUnlocked: %s\n", describe(c.State.Unlocked))
	}
	if locks := c.Locks(); len(locks) > 0 {
		b.WriteString("\nLocked:\n")
		for _, l := range locks {
			fmt.Fprintf(&b, "  %-16s after %s\n", l.about, l.opener)
		}
	}
	for _, reason := range c.Paused() {
		fmt.Fprintf(&b, "\nPaused: %s. See `belay learn doctor`.\n", reason)
	}
	return b.String()
}

func worth(q *pack.Quest) string {
	if !q.Required {
		return fmt.Sprintf("optional, %d XP", q.XP)
	}
	return fmt.Sprintf("%d XP", q.XP)
}

// Banner returns the current quest and its hint, in a line.
func (c *Course) Banner() string {
	open := c.Open()
	switch {
	case len(open) > 0:
		q := open[0]
		hint, _, _ := strings.Cut(cmp.Or(q.Hint, q.Body), "\n")
		return strings.TrimSuffix(fmt.Sprintf("/quest %s · %s", q.Title, c.root.expand(hint, c.root.Project())), " · ")
	case len(c.Paused()) > 0:
		return "Quests are paused; see belay learn doctor"
	}
	return fmt.Sprintf("No quest is open · %d XP", c.State.XP)
}

// Quest checks everything, and returns a quest as Markdown and what was earned.
// args are [ID] [answer [TEXT]], and invoked is how the learner asks for this.
func (c *Course) Quest(ctx context.Context, args []string, invoked string) (text string, news []string, err error) {
	var q *pack.Quest
	isVerb := func(word string) bool { return word == "answer" || word == "confirm" }
	if len(args) > 0 && !isVerb(args[0]) {
		if q = c.Packs.Find(nil, args[0]); q == nil {
			return "", nil, fmt.Errorf("there is no quest %q; `belay learn status` lists them, and `%s answer TEXT` answers a question", args[0], invoked)
		}
		args = args[1:]
	}
	news = c.Advance(ctx, true)
	if len(args) > 0 {
		if !isVerb(args[0]) {
			return "", news, fmt.Errorf("use: %s [ID] [answer TEXT]", invoked)
		}
		id := ""
		if q != nil {
			id = q.Key()
		}
		if err := c.Answer(id, strings.Join(args[1:], " ")); err != nil {
			return "", news, err
		}
		news, q = append(news, c.Advance(ctx, true)...), nil
	}
	open := c.Open()
	if q == nil && len(open) == 0 {
		return c.nothingOpen(), news, nil
	}
	if q == nil {
		q = open[0]
	}
	text = c.card(q, invoked)
	// Another pack's quests would otherwise wait unseen behind the whole core pack.
	seen := []*pack.Pack{q.Level.Pack}
	for _, other := range open {
		if p := other.Level.Pack; !slices.Contains(seen, p) {
			seen = append(seen, p)
			text += fmt.Sprintf("\nAlso open, in %s: %s (`%s %s`).\n", p.Title, other.Title, invoked, other.ID)
		}
	}
	return text, news, nil
}

func (c *Course) nothingOpen() string {
	if paused := c.Paused(); len(paused) > 0 {
		return "Quests are paused: " + strings.Join(paused, "; ") + ". See `belay learn doctor`.\n"
	}
	for _, p := range c.Packs {
		for _, q := range p.Quests() {
			if !c.Done(q) {
				return fmt.Sprintf("No quest is open. %q waits: %v.\n", q.Title, c.blocked(q))
			}
		}
	}
	return fmt.Sprintf("You have topped out: every quest is complete, for %d XP. Run `belay` in a project of your own.\n", c.State.XP)
}

func (c *Course) card(q *pack.Quest, invoked string) string {
	l := q.Level
	paragraphs := []string{
		"# " + q.Title,
		fmt.Sprintf("Level %d of %d, %s · %s", slices.Index(l.Pack.Levels, l)+1, len(l.Pack.Levels), l.Title, worth(q)),
	}
	if q == l.Quests[0] {
		paragraphs = append(paragraphs, l.Description)
	}
	if paragraphs = append(paragraphs, q.Body); q.Hint != "" {
		paragraphs = append(paragraphs, "Hint: "+q.Hint)
	}
	_, question := c.question(q)
	switch err := cmp.Or(c.blocked(q), c.waiting[q]); {
	case c.Done(q):
		paragraphs = append(paragraphs, "Complete.")
	case question != nil && c.blocked(q) == nil:
		paragraphs = append(paragraphs, fmt.Sprintf("%s Reply with `%s %s answer TEXT`.", cmp.Or(question.Prompt, "Have you done it (yes or no)?"), invoked, q.ID))
	case err != nil:
		paragraphs = append(paragraphs, fmt.Sprintf("Not yet: %v.", err))
	}
	paragraphs = slices.DeleteFunc(paragraphs, func(s string) bool { return s == "" })
	return c.root.expand(strings.Join(paragraphs, "\n\n"), c.root.Project()) + "\n"
}
