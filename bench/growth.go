//go:build linux

package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"belay/internal/llm"
	"belay/internal/llm/script"
	"belay/internal/session/transcript"
)

func long(b *bench) error {
	const rounds, around = 5, 10
	var early, late []time.Duration
	for range rounds {
		p := play{steps: repeat(1, 500+around, b.belay.echo)}
		if err := b.run(b.belay, b.small, &p); err != nil {
			return err
		}
		early, late = append(early, p.calls[50-around:50+around]...), append(late, p.calls[500-around:]...)
	}
	b.table.add(line{what: "The 500th call", ours: median("", late), others: []figure{median("the 50th", early)}, ratio: 1.5})
	return nil
}

func resume(b *bench) error {
	const rounds = 7
	samples := map[int][]time.Duration{}
	for round := range rounds {
		for _, messages := range []int{500, 5000} {
			id := fmt.Sprintf("bench-%d-%d", messages, round)
			if err := b.store(id, messages); err != nil {
				return err
			}
			var p play
			if err := b.run(b.belay, b.small, &p, "--resume", id); err != nil {
				return err
			}
			if sent := strings.Count(string(p.firstBody), `"role":`); sent < messages {
				return fmt.Errorf("belay sent %d messages of %d", sent, messages)
			}
			samples[messages] = append(samples[messages], p.start)
		}
	}
	b.table.add(line{what: "Resuming 5,000 messages", ours: median("", samples[5000]), others: []figure{median("500 messages", samples[500])}, ratio: 12})
	return nil
}

// store writes a session of calls, each with 700 bytes of output.
func (b *bench) store(id string, messages int) error {
	log := transcript.Store(b.home(".local/share/belay")).Create(id, b.small)
	err := log.Begin(1, "List the files.")
	errs := []error{err, log.Request("List the files.", "")}
	for n := range messages / 2 {
		call := llm.ToolCall{ID: fmt.Sprint("stored_", n), Name: "Bash", Args: `{"command":"ls"}`}
		errs = append(errs,
			log.Add(&llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{call}}),
			log.Answer(llm.ToolResult{ID: call.ID, Text: strings.Repeat("output\n", 100)}))
	}
	return errors.Join(append(errs, log.Close())...)
}

func judge(b *bench) error {
	siblings := func(steps []step) (all step) {
		for _, s := range steps {
			all.calls, all.expect = append(all.calls, s.calls...), append(all.expect, s.expect...)
		}
		return all
	}
	p := play{judgeDelay: time.Second, steps: []step{
		b.belay.echo(0), b.belay.echo(1), siblings(repeat(2, 6, b.belay.echo)), siblings(repeat(7, 11, b.belay.write)),
	}}
	if err := b.run(b.belay, b.small, &p); err != nil {
		return err
	}
	if err := p.judgedAtLeast(12); err != nil {
		return err
	}
	one := []figure{median("one call", p.calls[1:2])}
	b.table.add(line{what: "Five calls in one reply, with a 1 s judge", ours: median("", p.calls[2:3]), others: one, ratio: 1.2})
	b.table.add(line{what: "The same, when the first makes a clean tree dirty", ours: median("", p.calls[3:4]), others: one})
	return nil
}

func tree(b *bench) error {
	const calls = 60
	large, err := b.kept(largeFiles)
	if err != nil {
		return err
	}
	kinds := []struct {
		what string
		step func(int) step
	}{
		{"A call in 100,000 files", b.belay.echo},
		{"The same, changing an ignored file", b.belay.writeIgnored},
		{"The same, changing a file", b.belay.write},
	}
	var steps []step
	for _, kind := range kinds {
		steps = append(steps, repeat(len(steps)+1, len(steps)+calls, kind.step)...)
	}
	samples := map[string][][]time.Duration{large: make([][]time.Duration, len(kinds)), b.small: make([][]time.Duration, len(kinds))}
	var first []time.Duration
	// The small tree goes before and after, so that drift favours neither.
	for _, dir := range []string{b.small, large, large, b.small} {
		p := play{steps: steps}
		if err := b.run(b.belay, dir, &p); err != nil {
			return err
		}
		for i := range kinds {
			samples[dir][i] = append(samples[dir][i], p.calls[i*calls:][:calls]...)
		}
		if dir == large {
			first = append(first, p.start+p.calls[0])
		}
	}
	for i, kind := range kinds {
		b.table.add(line{what: kind.what, ours: median("", samples[large][i]), others: []figure{median("10 files", samples[b.small][i])}, ratio: 1.5})
	}
	b.table.add(line{what: "Start to first result there, first session", ours: median("", first[:1])})
	b.table.add(line{what: "The same, next session", ours: median("", first[1:])})
	return nil
}

// turnAbout times belay's steps and an outside program, one after the other. The
// first round fills caches and does not count.
func (b *bench) turnAbout(dir string, rounds int, inside func(int) step, outside func(int) []string) (ours, theirs []time.Duration, err error) {
	// A first command waits out the turn's snapshot, which would compete for the cores.
	p := play{steps: []step{b.belay.echo(-1)}}
	for n := range rounds + 1 {
		s := inside(n)
		s.before = func(int) error {
			took, err := b.time(dir, outside(n)...)
			theirs = append(theirs, took)
			return err
		}
		p.steps = append(p.steps, s)
	}
	if err := b.run(b.belay, dir, &p); err != nil {
		return nil, nil, err
	}
	return p.calls[2:], theirs[1:], nil
}

func grep(b *bench) error {
	large, err := b.kept(largeFiles)
	if err != nil {
		return err
	}
	ours, theirs, err := b.turnAbout(large, 5, func(n int) step {
		args := map[string]string{"pattern": needle, "path": "." + strings.Repeat("/.", n)} // belay stops a model that repeats itself
		return step{calls: []script.Call{{Name: "Grep", Args: args}}, expect: []string{"f0.go", "f99000.go"}}
	}, func(int) []string {
		return []string{"rg", "--no-config", "--line-number", "--hidden", "--glob=!.git", needle, "."}
	})
	if err == nil {
		b.table.add(line{what: "`Grep` over 100,000 files", ours: median("", ours), others: []figure{median("ripgrep", theirs)}, ratio: 2})
	}
	return err
}
