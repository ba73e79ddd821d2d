package pack

import (
	"fmt"
	"slices"
	"strings"
)

// A Set is the packs that are loaded together.
type Set []*Pack

// Find resolves a quest's id as the pack from wrote it: its own quests come
// first. "PACK/ID" names one of a given pack. It returns nil for no quest.
func (s Set) Find(from *Pack, id string) *Quest {
	packID, questID, qualified := strings.Cut(id, "/")
	if !qualified {
		questID = id
	}
	for _, p := range append(Set{from}, s...) {
		if p != nil && (!qualified || p.ID == packID) && p.quests[questID] != nil {
			return p.quests[questID]
		}
	}
	return nil
}

// Link checks p beside the packs in s. A cycle through them is an error, and a
// reference that none of them defines is a warning.
func (s Set) Link(p *Pack) (warnings []string, err error) {
	all := append(Set{p}, slices.DeleteFunc(slices.Clone(s), func(other *Pack) bool { return other.ID == p.ID })...)
	r := &report{pack: p.ID, files: p.Files}
	for _, q := range p.Quests() {
		for _, ref := range q.references() {
			if all.Find(p, ref.id) == nil && (ref.field == "prereqs" || !slices.Contains(Events(), ref.id)) {
				r.warn(q.File, ref.field, "no loaded pack defines the quest %q, so %q waits until one does", ref.id, q.ID)
			}
		}
	}
	findCycle(r, all)
	return r.warnings, r.err()
}

type reference struct{ field, id string }

func (q *Quest) references() (refs []reference) {
	for _, id := range q.Prereqs {
		refs = append(refs, reference{"prereqs", id})
	}
	for i, c := range q.Checks {
		if e, ok := c.(*Event); ok && e.After != "" && e.After != q.ID {
			refs = append(refs, reference{fmt.Sprintf("checks[%d].after", i), e.After})
		}
	}
	return refs
}

// findCycle reports the first chain of quests that wait for each other. A quest
// also waits for the required quests of its pack's earlier levels.
func findCycle(r *report, s Set) {
	const visiting, visited = 1, 2
	state := map[*Quest]int{}
	var chain []*Quest
	cleared := map[*Pack]int{} // how many of its levels are known to hold no cycle
	var visit func(q *Quest) bool
	follow := func(q, next *Quest, field string) bool {
		if next == nil || state[next] != visiting {
			return next != nil && visit(next)
		}
		var ids []string
		for _, link := range append(chain[slices.Index(chain, next):], next) {
			ids = append(ids, link.ID)
		}
		r.pack, r.files, r.file = q.Level.Pack.ID, q.Level.Pack.Files, ""
		r.fault(q.File, field, "these quests wait for each other in a cycle: %s", strings.Join(ids, " -> "))
		return true
	}
	visit = func(q *Quest) bool {
		if state[q] == visited {
			return false
		}
		state[q], chain = visiting, append(chain, q)
		p := q.Level.Pack
		for _, ref := range q.references() {
			if follow(q, s.Find(p, ref.id), ref.field) {
				return true
			}
		}
		for i := cleared[p]; i < q.Level.order; i++ {
			for _, earlier := range p.Levels[i].Quests {
				if earlier.Required && follow(q, earlier, "level") {
					return true
				}
			}
			cleared[p] = max(cleared[p], i+1)
		}
		state[q], chain = visited, chain[:len(chain)-1]
		return false
	}
	for _, q := range s[0].Quests() {
		if visit(q) {
			return
		}
	}
}
