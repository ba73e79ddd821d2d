package undo

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"belay/internal/safefile"
	"belay/internal/text"
)

const (
	// heartbeat is how often a running tool refreshes the time of its turn's
	// marker, which tells afterwards when a killed turn stopped.
	heartbeat = 100 * time.Millisecond
	// killGrace is how long past its last heartbeat a killed turn's commands are
	// taken to have gone on.
	killGrace = time.Second
)

// startHeartbeat keeps the time of a file current until stop returns.
func startHeartbeat(path string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	touch := func() { _ = os.Chtimes(path, time.Time{}, time.Now()) } // after a kill, undo would only take back less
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

// recoverTurns closes the turns that a kill cut off. It needs the archive's lock.
func (s *Store) recoverTurns() error {
	_, open := s.archive.list()
	for _, number := range open {
		if s.archive.running(number) {
			continue
		}
		if err := s.recoverTurn(number); err != nil {
			return err
		}
		if !s.archive.busy(0) {
			s.archive.sweep()
		}
	}
	return nil
}

func (s *Store) recoverTurn(number int) error {
	h, err := readHistory(s.archive, number)
	switch {
	case safefile.Gone(err), err == nil && !h.ready && !h.ended:
		s.archive.drop(number)
		return nil
	case err != nil:
		return err
	case h.ended:
		s.archive.unmark(number)
		return nil
	}
	marker, err := os.Stat(s.archive.marker(number))
	if err != nil {
		return err
	}
	tr, err := s.openTracker(true)
	if err != nil {
		return err
	}
	defer tr.close()
	log, err := openLog(s.archive, h)
	if err != nil {
		return err
	}
	defer log.file.Close()

	tr.layout = h.Layout
	claims, _ := os.ReadFile(s.archive.marker(number))
	m := newMarks(nil)
	for entry := range strings.SplitSeq(string(claims), "\x00") {
		if entry != "" {
			m.add(entry[1:], claim{tree: entry[0] == 'd'})
		}
	}
	r := newRecorder(tr, log, m)
	changes, err := r.sinceKill()
	if err != nil {
		return err
	}
	// A removal has no time stamp. It counts as the turn's, since undoing one loses nothing.
	stopped := marker.ModTime().Add(killGrace).UnixNano()
	late := map[string]bool{}
	for _, c := range changes {
		if path := string(c.Path); c.ctime > stopped && c.After.Kind != directory {
			late[path] = true
		}
	}
	err = r.record(changes, evidence{
		edited: h.acting.edits, late: late,
		running: func(c change) bool { return h.acting.Anything && c.ctime <= stopped }, watched: h.acting.Watched,
	})
	if err != nil {
		return err
	}
	return tr.closeTurn(log, append(r.objectsRecords(), record{Type: recordEnd, CutOff: true, Uncovered: tr.uncovered()}))
}

// sinceKill returns the changes that a killed turn had not logged. The stored tree is its start, and the log brings that up to the kill.
func (r *recorder) sinceKill() ([]change, error) {
	h := r.log.history
	if h.snapshotAt < 0 {
		for _, c := range h.seen {
			r.tree.set(string(c.Path), c.After)
		}
		var paths []string
		for _, path := range h.acting.Paths {
			paths = append(paths, string(path))
		}
		return r.scanPaths(context.Background(), paths)
	}
	base := r.archive.base(h.number)
	if _, err := os.Stat(base); err != nil {
		base = r.archive.file("tree")
	}
	if r.load(base); !r.loaded { // every file would look like the turn's own making
		return nil, nil
	}
	for _, c := range h.changes[h.snapshotAt:] {
		r.tree.set(string(c.Path), c.After)
	}
	r.tree.each(func(n *node) { n.state = h.resolve(n.state) })
	r.tree.eachPath("/", func(n *node) bool { return n.Gap != covered }, func(path string, n *node) { r.noteGap(path, n.state) })
	r.held, r.dirty, r.hadBroker = r.treeSize(), true, h.watched
	return r.scan(context.Background(), hints{}, true)
}

// resume finishes an undo or redo that a kill cut off.
func (s *Store) resume() error {
	path := s.archive.file("moving")
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	lock, err := s.archive.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	text, _ := os.ReadFile(path)
	number, _ := strconv.Atoi(string(text))
	h, err := readHistory(s.archive, number)
	if safefile.Gone(err) || err == nil && h.moving == "" {
		os.Remove(path)
		return nil
	} else if err != nil {
		return err
	}
	tr, err := s.openTracker(true)
	if err != nil {
		return err
	}
	defer tr.close()
	tr.turn, tr.layout = number, h.Layout
	log, err := openLog(s.archive, h)
	if err != nil {
		return err
	}
	defer log.file.Close()
	s.Notify(fmt.Sprintf("finishing the %s of turn %d, which was cut off", h.moving, number))
	a := tr.newApplier(h.planned.steps)
	p, err := tr.remaining(a)
	if err != nil {
		return err
	}
	if o, err := tr.runPlan(log, a, p); err != nil {
		s.Notify(err.Error())
	} else {
		s.resumed = &o
	}
	return nil
}

// remaining skips the steps that are done, and those whose path a person has
// changed since the kill.
func (tr *tracker) remaining(a *applier) (plan, error) {
	p := tr.newPlanner(true)
	defer p.close()
	p.steps = a.steps
	for _, s := range a.steps {
		p.goals[string(s.Path)] = goal{expect: s.From}
	}
	if err := p.look(); err != nil {
		return plan{}, err
	}
	for i, s := range a.steps {
		now := p.now[string(s.Path)]
		midway := now.Kind == directory && (s.From.Kind == directory || s.To.Kind == directory) || now.Kind == absent && s.From.Kind != s.To.Kind
		if a.skip[i] = !midway && !same(now, s.From); a.skip[i] && !same(now, s.To) {
			tr.Notify(text.SafeLine(tr.layout.show(string(s.Path))) + " has changed since, and is left as it is")
		}
	}
	return p.plan, nil
}
