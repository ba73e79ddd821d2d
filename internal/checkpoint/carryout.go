package checkpoint

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"

	"belay/internal/safefile"
	"belay/internal/text"
)

// carryOut plans, logs the plan durably, and then follows it.
func (v *view) carryOut(h *history, way recordType, wants []want, force bool) (Outcome, error) {
	v.layout = h.Layout
	p, err := v.plan(wants, false, nil)
	if err != nil {
		return Outcome{}, explain(err)
	}
	if len(p.conflicts) > 0 && !force {
		return Outcome{}, &ConflictError{h.number, way == recordRedo, h.Layout.showAll(p.conflicts)}
	}
	size := measure(v.shelf.log(h.number))
	log, err := v.announce(h, way, p.steps)
	if err != nil {
		return Outcome{}, fmt.Errorf("nothing was changed: %w", explain(err))
	}
	defer log.file.Close()
	o, err := v.follow(log, v.newApplier(p.steps), p)
	return o, cmp.Or(err, explain(v.charge(measure(v.shelf.log(h.number))-size)))
}

// announce makes the steps durable, with all that they will overwrite.
func (v *view) announce(h *history, way recordType, steps []step) (*turnLog, error) {
	log, err := openLog(v.shelf, h)
	if err != nil {
		return nil, err
	}
	turns, _ := v.shelf.list()
	records := []record{{Type: recordPlan}}
	for chunk := range slices.Chunk(steps, recordChanges) {
		records = append(records, record{Type: recordSteps, Steps: chunk})
	}
	records = append(records, record{Type: way, Latest: slices.Max(turns)})
	err = cmp.Or(v.blobs.sync(), safefile.WriteFile(v.shelf.file("moving"), []byte(strconv.Itoa(h.number)), 0o600))
	if err == nil {
		err = cmp.Or(log.add(records...), log.file.Sync())
	}
	if err != nil {
		os.Remove(v.shelf.file("moving"))
		log.file.Close()
		return nil, err
	}
	return log, nil
}

// follow runs the steps that the log has announced, and logs how that went.
func (v *view) follow(log *turnLog, a *applier, p plan) (Outcome, error) {
	way := log.moving
	a.run()
	end := record{Type: recordDone}
	if len(a.failed) > 0 {
		end.Type = recordFailed
	}
	if err := cmp.Or(log.add(end), log.file.Sync()); err != nil {
		return Outcome{}, explain(err)
	}
	os.Remove(v.shelf.file("moving"))
	if len(a.failed) > 0 {
		var causes []string
		for _, err := range a.failed {
			causes = append(causes, err.Error())
		}
		return Outcome{}, fmt.Errorf("%s of turn %d is incomplete, though no file is half written: %s. Mend that and run `belay %s` again",
			way, log.number, text.List(causes), way)
	}
	return log.outcome(way, p, a.stripped), nil
}
