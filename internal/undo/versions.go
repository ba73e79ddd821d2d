package undo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/text"
)

// A version is a stored state of a path, and where it came from.
type version struct {
	path  string
	state state
	sides []goal // the other files of its database, at the same moment
	event.Version
}

// versions lists the stored states in a turn's log, newest first.
func (h *history) versions(want func(path string) bool) (list []version) {
	// The files of a database are logged together, so the nth state of each is from one moment.
	moments := map[string][]state{}
	var nth []int // for each version of a member, its place there
	add := func(path name, s state, member bool, origin event.Origin) {
		s = h.resolve(s)
		place := -1
		if member {
			place, moments[string(path)] = len(moments[string(path)]), append(moments[string(path)], s)
		}
		if want(string(path)) && (s.stored() || s.Kind == symlink) {
			nth = append(nth, place)
			list = append(list, version{string(path), s, nil, event.Version{
				Path: h.Layout.show(string(path)), Turn: h.number, Time: h.Time, Size: s.Size, Origin: origin,
			}})
		}
	}
	for _, c := range h.changes {
		origin := event.ByTurn
		if c.By != byTool || c.Mixed {
			origin = event.ByOthers
		}
		add(c.Path, c.Before, c.Member, event.BeforeTurn)
		add(c.Path, c.After, c.Member, origin)
	}
	for _, s := range h.steps {
		add(s.Path, s.From, s.Member, event.Overwritten)
	}
	for i := range list {
		v := &list[i]
		id := fmt.Appendf(nil, "%s\x00%s%s%o", v.Path, v.state.Sum, v.state.Text, v.state.Mode)
		for _, side := range members(v.path)[1:] {
			if states := moments[side]; nth[i] >= 0 && nth[i] < len(states) && states[nth[i]].Size > 0 && side != v.path+sharedMemory {
				v.sides, id = append(v.sides, goal{path: side, target: states[nth[i]], member: true}), append(id, states[nth[i]].Sum[:]...)
			}
		}
		v.ID = sum(sha256.Sum256(id)).String()[:12]
	}
	return list
}

// Versions lists the stored versions of the file at an absolute path, newest first.
func (s *Store) Versions(path string) (list []event.Version, err error) {
	err = s.read(func(*tracker) error {
		for h, err := range s.archive.turns() {
			if err != nil {
				return err
			}
			var own []event.Version
			for _, v := range h.versions(func(p string) bool { return p == path }) {
				if !slices.ContainsFunc(own, func(o event.Version) bool { return o.ID == v.ID }) {
					own = append(own, v.Version)
				}
			}
			// A version is listed where it first appeared.
			list = slices.DeleteFunc(list, func(later event.Version) bool {
				return slices.ContainsFunc(own, func(v event.Version) bool { return v.ID == later.ID })
			})
			slices.Reverse(own)
			list = append(list, own...)
		}
		return nil
	})
	return list, err
}

// Restore gives a file one of the versions that Versions lists. That is a turn of its own, so what it overwrites is stored too.
func (s *Store) Restore(id string) (restored event.Version, err error) {
	var found *version
	var from layout
	err = s.whenIdle(func(*tracker) error {
		for h, err := range s.archive.turns() {
			if err != nil {
				return err
			}
			for _, v := range h.versions(func(string) bool { return true }) {
				if v.ID == strings.ToLower(id) {
					found, from = &v, h.Layout
					return nil
				}
			}
		}
		return errNoHistory
	})
	if errors.Is(err, errNoHistory) {
		return restored, fmt.Errorf("no stored version has the id %q; `belay log PATH` lists those of a file", id)
	} else if err != nil {
		return restored, err
	}
	s.enter()
	defer s.leave()
	t := s.newTurn(Meta{Kind: "restore", Prompt: found.Path + " " + found.ID})
	err = t.restore(*found, from)
	return found.Version, errors.Join(err, explain(t.end()))
}

func (t *Turn) restore(v version, from layout) error {
	if main := databaseOf(v.path); main != v.path && couldBeDatabase(lstat(main).state) {
		return fmt.Errorf("%s is part of a database, and cannot come back alone: undo its turn, or restore %s", v.Path, from.show(main))
	}
	if err := t.open(); err != nil {
		return explain(err)
	}
	tr, err := t.openTracker(false)
	if err != nil {
		return explain(err)
	}
	defer tr.close()
	// No turn may be dropped to make room, since one of them has the version.
	tr.layout, tr.turn, t.turn = from, 0, 0
	p, err := tr.plan(task{goals: append(v.sides, goal{path: v.path, target: v.state, member: v.sides != nil})}, true, nil)
	switch {
	case err != nil:
		return explain(err)
	case p.open != nil:
		return p.open
	case len(p.lost) > 0:
		return errors.New("nothing was changed. " + strings.Join(from.losses(p.lost), " "))
	}
	paths := pathsOf(p.steps)
	if len(paths) == 0 {
		return nil
	}
	t.usePolicy()
	t.layout.Scopes = outermost(slices.Concat(t.layout.Scopes, from.Scopes))
	if err := t.before(context.Background(), paths); err != nil {
		return err
	}
	defer t.after(paths)
	a := t.newApplier(p.steps)
	if a.run(); len(a.failed) > 0 {
		return fmt.Errorf("%s was not restored: %s", v.Path, text.SafeLine(errors.Join(a.failed...).Error()))
	}
	return nil
}
