// Package pack reads and validates course packs: a pack.yml and one Markdown
// file per quest. A pack is data, and nothing here runs any of it.
// docs/packs.md describes the format.
package pack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/internal/text"
)

// Manifest is the name of the file that makes a directory a pack.
const Manifest = "pack.yml"

// A Pack is a valid pack.
type Pack struct {
	ID, Title, Description, Version string
	// Adapters are the agents that it was written for, and Features what it
	// needs to have been unlocked.
	Adapters, Features []string
	// Levels are in the order of play.
	Levels []*Level
	// Files are the files that it was read from, and no others.
	Files Files
	// Warnings name what is allowed but probably not meant.
	Warnings []string

	levels map[string]*Level
	quests map[string]*Quest
}

// A Level is finished when its required quests are.
type Level struct {
	Pack                   *Pack
	ID, Title, Description string
	Quests                 []*Quest
	Unlocks                []string

	order  int // as written, and once arranged its index in Levels
	listed []string
}

// A Quest is complete when all of its checks pass at once.
type Quest struct {
	Level            *Level
	ID, Title, File  string
	Body, Hint       string
	XP               int
	Required         bool
	Prereqs, Unlocks []string
	Checks           []Check
}

// Key names the quest among those of all packs.
func (q *Quest) Key() string { return q.Level.Pack.ID + "/" + q.ID }

// Key names the level among those of all packs.
func (l *Level) Key() string { return l.Pack.ID + "/" + l.ID }

// Quests lists the pack's quests in the order of play.
func (p *Pack) Quests() (all []*Quest) {
	for _, l := range p.Levels {
		all = append(all, l.Quests...)
	}
	return all
}

// Parse validates a pack. Its error lists the faults, each with the pack, the
// file, the line and the field. name stands for the pack until its id is known.
func Parse(name string, files Files) (*Pack, error) {
	r := &report{pack: name, files: files}
	p := &Pack{Files: Files{Manifest: files[Manifest]}, levels: map[string]*Level{}, quests: map[string]*Quest{}}
	if !p.readManifest(r) {
		return nil, r.err()
	}
	quests, broken := p.quests, false
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if file == Manifest || !strings.HasPrefix(strings.TrimLeft(files[file], " \t\n"), "---") {
			continue // a README, or other notes
		}
		p.Files[file] = files[file]
		switch q := p.readQuest(r, file); {
		case q == nil:
			broken = true
		case quests[q.ID] != nil:
			r.fault(file, "id", "duplicate quest id %q: %s has it too", q.ID, quests[q.ID].File)
		default:
			quests[q.ID] = q
		}
	}
	if !broken {
		p.arrange(r, quests)
	}
	if len(r.faults) == 0 {
		findCycle(r, Set{p})
	}
	if len(r.faults) > 0 {
		return nil, r.err()
	}
	p.Warnings = r.warnings
	return p, nil
}

func (p *Pack) readManifest(r *report) bool {
	f := r.document(Manifest)
	if f == nil {
		return false
	}
	if p.ID = f.id("id"); p.ID != "" {
		r.pack = p.ID
	}
	p.Title, p.Description, p.Version = f.need("title").text("title"), f.text("description"), f.text("version")
	if p.Version == "" {
		f.warn("version", "is missing")
	}
	if requires := f.child("requires"); requires != nil {
		p.Adapters, p.Features = requires.words("adapters"), requires.words("features")
		if len(p.Adapters) > 0 && !slices.Contains(p.Adapters, "belay") {
			requires.warn("adapters", "the pack is for another adapter (%s), not belay; some checks may never pass", strings.Join(p.Adapters, ", "))
		}
		requires.done()
	}
	for i, l := range f.children("levels") {
		level := &Level{
			Pack: p, ID: l.id("id"), Title: l.need("title").text("title"), Description: l.text("description"),
			order: l.whole("order", i, maxNumber), listed: l.words("quests"), Unlocks: l.words("unlocks"),
		}
		if level.ID != "" && p.levels[level.ID] != nil {
			l.fault("id", "duplicate level id %q", level.ID)
		}
		l.done()
		p.Levels, p.levels[level.ID] = append(p.Levels, level), level
	}
	f.done()
	return len(p.Levels) > 0
}

// readQuest returns nil if the quest cannot be placed.
func (p *Pack) readQuest(r *report, file string) *Quest {
	header, body := text.FrontMatter(p.Files[file])
	if strings.TrimSpace(header) == "" {
		r.unreadable(file, "front matter", "is empty, or lacks its closing --- line")
		return nil
	}
	f := r.document(file)
	if f == nil {
		return nil
	}
	q := &Quest{
		File: file, ID: f.id("id"), Title: f.need("title").text("title"), Hint: f.text("hint"),
		Body: strings.TrimSpace(f.text("description") + "\n\n" + body),
		XP:   f.need("xp").whole("xp", 0, maxNumber), Required: *cmp.Or(f.flag("required"), new(true)),
		Prereqs: f.words("prereqs"), Unlocks: f.words("unlocks"),
	}
	if id := f.id("level"); id != "" {
		if q.Level = p.levels[id]; q.Level == nil {
			f.fault("level", "%s has no level %q", Manifest, id)
		}
	}
	for _, c := range f.children("checks") {
		q.Checks = append(q.Checks, readCheck(c))
	}
	f.done()
	if q.ID == "" || q.Level == nil {
		return nil
	}
	return q
}

// arrange puts the quests into their levels, and the levels in order.
func (p *Pack) arrange(r *report, quests map[string]*Quest) {
	for i, l := range p.Levels {
		for n, id := range l.listed {
			field := fmt.Sprintf("levels[%d].quests[%d]", i, n)
			switch q := quests[id]; {
			case q == nil:
				r.fault(Manifest, field, "no Markdown file has front matter with the id %q", id)
			case q.Level != l:
				r.fault(Manifest, field, "lists %q, but %s gives its level as %q", id, q.File, q.Level.ID)
			case slices.Contains(l.Quests, q):
				r.fault(Manifest, field, "lists %q twice", id)
			default:
				l.Quests = append(l.Quests, q)
			}
		}
	}
	for _, q := range slices.SortedFunc(maps.Values(quests), func(a, b *Quest) int { return cmp.Compare(a.File, b.File) }) {
		if l := q.Level; !slices.Contains(l.Quests, q) {
			if len(l.listed) > 0 {
				r.warn(q.File, "level", "%s does not list this quest under %q; it is played last there", Manifest, l.ID)
			}
			l.Quests = append(l.Quests, q)
		}
	}
	if len(quests) == 0 && len(r.faults) == 0 {
		r.fault(Manifest, "levels", "the pack has no quests; add a Markdown file with front matter for each")
	}
	slices.SortStableFunc(p.Levels, func(a, b *Level) int { return cmp.Compare(a.order, b.order) })
	for i, l := range p.Levels {
		l.order = i
	}
}
