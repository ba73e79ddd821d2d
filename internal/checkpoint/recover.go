package checkpoint

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"belay/internal/safefile"
	"belay/internal/text"
)

const (
	// heartbeat is how often a running tool refreshes the time of its turn's
	// marker, which tells afterwards when a killed turn stopped.
	heartbeat = 100 * time.Millisecond
	// afterlife is how long past its last heartbeat a killed turn's commands are
	// taken to have gone on.
	afterlife = time.Second
)

// pulse keeps the time of a file current until stop returns.
func pulse(path string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	touch := func() { _ = os.Chtimes(path, time.Time{}, time.Now()) } // a missed beat only narrows what a kill leaves to undo
	touch()
	var beating sync.WaitGroup
	beating.Go(func() {
		ticker := time.NewTicker(heartbeat)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				touch()
			}
		}
	})
	return func() { cancel(); beating.Wait() }
}

// recoverTurns closes the turns that a kill cut off. It needs the shelf's lock.
func (s *Store) recoverTurns() error {
	_, open := s.shelf.list()
	for _, number := range open {
		if s.shelf.running(number) {
			continue
		}
		if err := s.recoverTurn(number); err != nil {
			return err
		}
		if !s.shelf.busy(0) {
			s.shelf.sweep()
		}
	}
	return nil
}

func (s *Store) recoverTurn(number int) error {
	h, err := readHistory(s.shelf, number)
	switch {
	case safefile.Gone(err), err == nil && !h.ready && !h.ended:
		s.shelf.drop(number)
		return nil
	case err != nil:
		return err
	case h.ended:
		s.shelf.unmark(number)
		return nil
	}
	marker, err := os.Stat(s.shelf.marker(number))
	if err != nil {
		return err
	}
	v, err := s.openView(true)
	if err != nil {
		return err
	}
	defer v.close()
	log, err := openLog(s.shelf, h)
	if err != nil {
		return err
	}
	defer log.file.Close()

	// The stored tree is the turn's start, and the log brings it up to the kill.
	v.turn, v.layout = number, h.Layout
	if base := loadTree(s.shelf.base(number)); base != nil {
		v.tree, v.known = base, true
	}
	for _, c := range h.changes {
		v.tree.set(string(c.Path), c.After)
	}
	v.tree.eachPath("/", func(n *node) bool { return n.Gap != covered }, func(path string, n *node) { v.noteGap(path, n.state) })
	v.held = v.weigh()
	var changes []change
	if v.known { // or else every file would look like the turn's own making
		if changes, err = v.scan(context.Background(), nil, true); err != nil {
			return err
		}
	}
	// A removal has no time. Taking it for the turn's can lose nothing.
	stopped := marker.ModTime().Add(afterlife).UnixNano()
	for i, c := range changes {
		if !h.acting.covers(string(c.Path)) || c.ctime > stopped {
			changes[i].By = h.stranger()
		}
	}
	b := branches{v, h.branches}
	if err := log.add(changeRecords(b.sortOut(changes))...); err != nil {
		return err
	}
	return v.closeTurn(log, []record{{Type: recordEnd, CutOff: true, Uncovered: v.uncovered()}})
}

// resume finishes an undo or redo that a kill cut off.
func (s *Store) resume() error {
	path := s.shelf.file("moving")
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	lock, err := s.shelf.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	text, _ := os.ReadFile(path)
	number, _ := strconv.Atoi(string(text))
	h, err := readHistory(s.shelf, number)
	if safefile.Gone(err) || err == nil && h.moving == "" {
		os.Remove(path)
		return nil
	} else if err != nil {
		return err
	}
	v, err := s.openView(true)
	if err != nil {
		return err
	}
	defer v.close()
	v.turn, v.layout = number, h.Layout
	log, err := openLog(s.shelf, h)
	if err != nil {
		return err
	}
	defer log.file.Close()
	s.Notify(fmt.Sprintf("finishing the %s of turn %d, which was cut off", h.moving, number))
	a := v.newApplier(h.planned)
	p, err := v.remaining(a)
	if err != nil {
		return err
	}
	if o, err := v.follow(log, a, p); err != nil {
		s.Notify(err.Error())
	} else {
		s.resumed = &o
	}
	return nil
}

// remaining skips the steps that are done, and those whose path a person has
// changed since the kill.
func (v *view) remaining(a *applier) (plan, error) {
	p := planner{scan: v.newScan(context.Background()), wants: map[string]want{}, now: map[string]state{}}
	defer p.close()
	p.dry, p.steps = true, a.steps
	for _, s := range a.steps {
		p.wants[string(s.Path)] = want{expect: s.From}
	}
	if err := p.look(); err != nil {
		return plan{}, err
	}
	for i, s := range a.steps {
		now := p.now[string(s.Path)]
		midway := now.Kind == directory && (s.From.Kind == directory || s.To.Kind == directory) || now.Kind == absent && s.From.Kind != s.To.Kind
		if a.skip[i] = !midway && !same(now, s.From); a.skip[i] && !same(now, s.To) {
			v.Notify(text.SafeLine(v.layout.show(string(s.Path))) + " has changed since, and is left as it is")
		}
	}
	return p.plan, nil
}
