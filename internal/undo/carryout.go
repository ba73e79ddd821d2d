package undo

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"

	"belay/internal/safefile"
	"belay/internal/text"
)

// carryOut plans, logs the plan durably, and then runs it.
func (tr *tracker) carryOut(h *history, direction recordType, t task, force bool) (Outcome, error) {
	tr.layout = h.Layout
	p, err := tr.plan(t, false, nil)
	if err != nil {
		return Outcome{}, fmt.Errorf("nothing was changed: %w", explain(err))
	}
	if err := h.refusal(direction, p, force); err != nil {
		return Outcome{}, err
	}
	size := measure(tr.archive.log(h.number))
	log, err := tr.logPlan(h, record{Type: direction, Part: t.part, All: t.all}, p)
	if err != nil {
		return Outcome{}, fmt.Errorf("nothing was changed: %w", explain(err))
	}
	defer log.file.Close()
	o, err := tr.runPlan(log, tr.newApplier(p.steps), p)
	return o, cmp.Or(err, explain(tr.charge(measure(tr.archive.log(h.number))-size)))
}

// refusal returns why a plan must not run, or nil.
func (h *history) refusal(direction recordType, p plan, force bool) error {
	if p.open != nil {
		return p.open
	}
	if len(p.conflicts) > 0 && !force {
		return &ConflictError{h.number, direction == recordRedo, h.Layout.showAll(p.conflicts)}
	}
	return nil
}

// logPlan durably stores the steps, and all that they will overwrite.
func (tr *tracker) logPlan(h *history, last record, p plan) (*turnLog, error) {
	log, err := openLog(tr.archive, h)
	if err != nil {
		return nil, err
	}
	turns, _ := tr.archive.list()
	records := []record{{Type: recordPlan}}
	for chunk := range slices.Chunk(p.steps, recordChanges) {
		records = append(records, record{Type: recordSteps, Steps: chunk})
	}
	for chunk := range slices.Chunk(p.refs, recordChanges) {
		records = append(records, record{Type: recordSteps, Refs: chunk})
	}
	last.Latest = slices.Max(turns)
	last.Order, err = tr.archive.noteMove(h.number)
	records = append(records, last)
	err = cmp.Or(err, tr.blobs.sync(), safefile.WriteFile(tr.archive.file("moving"), []byte(strconv.Itoa(h.number)), 0o600))
	if err == nil {
		err = cmp.Or(log.add(records...), log.file.Sync())
	}
	if err != nil {
		os.Remove(tr.archive.file("moving"))
		log.file.Close()
		return nil, err
	}
	return log, nil
}

// runPlan takes the steps that logPlan stored, and logs how that went.
func (tr *tracker) runPlan(log *turnLog, a *applier, p plan) (Outcome, error) {
	direction, m := log.moving, log.planned
	a.run()
	end := record{Type: recordDone}
	if len(a.failed) > 0 {
		end.Type = recordFailed
	}
	if err := cmp.Or(log.add(end), log.file.Sync()); err != nil {
		return Outcome{}, explain(err)
	}
	os.Remove(tr.archive.file("moving"))
	if len(a.failed) > 0 {
		var causes []string
		for _, err := range a.failed {
			causes = append(causes, err.Error())
		}
		return Outcome{}, fmt.Errorf("%s of turn %d is incomplete, though no file is half written: %s. Mend that and run `belay %s` again",
			direction, log.number, text.List(causes), direction)
	}
	o := log.outcome(direction, p, a.stripped)
	if o.Part = m.part; direction == recordUndo && !m.part {
		o.Caveats = append(o.Caveats, log.leftOver()...)
	}
	return o, nil
}
