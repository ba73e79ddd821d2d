//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A row is a part of the benchmark that can be run alone.
type row struct {
	name    string
	peers   bool
	measure func(*bench) error
}

func rows() []row {
	return []row{
		{"start", true, start}, {"call", true, call}, {"memory", true, memory}, {"request", true, request},
		{"wrap", false, wrap}, {"long", false, long}, {"resume", false, resume}, {"judge", false, judge},
		{"mix", false, mix}, {"edit", false, edit}, {"unwatched", false, unwatched},
		{"build", false, build}, {"tree", false, tree}, {"grep", false, grep},
	}
}

// compare adds a line of belay's median and the peers'.
func (b *bench) compare(what string, samples map[string][]time.Duration, ratio float64) {
	l := line{what: what, ours: median("", samples[b.belay.name]), ratio: ratio}
	small := line{what: "The same, against an agent with no protections", ours: l.ours}
	for _, a := range b.peers {
		if f := median(a.name, samples[a.name]); a.small {
			small.others = append(small.others, f)
		} else {
			l.others = append(l.others, f)
		}
	}
	if b.table.add(l); len(small.others) > 0 {
		b.table.add(small)
	}
}

// bare times `bash -c true`, the unit in which other machines can read the table.
func (b *bench) bare(samples *[]time.Duration) error {
	for range 20 {
		took, err := b.time(b.small, "bash", "-c", "true")
		if err != nil {
			return err
		}
		*samples = append(*samples, took)
	}
	return nil
}

func start(b *bench) error {
	const rounds = 11
	samples := map[string][]time.Duration{}
	var bare []time.Duration
	for round := range rounds + 1 {
		for _, a := range b.agents() {
			var p play
			if err := b.run(a, b.small, &p); err != nil {
				return err
			}
			if round > 0 { // the first fills caches
				samples[a.name] = append(samples[a.name], p.start)
			}
		}
		if err := b.bare(&bare); err != nil {
			return err
		}
	}
	b.compare("Start to first request", samples, 0.25)
	b.table.add(line{what: "The same, against a bare shell", ours: median("", samples[b.belay.name]), others: []figure{median("bash", bare)}})
	return nil
}

func call(b *bench) error {
	const rounds, calls, writes, reads = 3, 50, 20, 20
	echoing, writing, reading := map[string][]time.Duration{}, map[string][]time.Duration{}, map[string][]time.Duration{}
	var bare []time.Duration
	for range rounds {
		for _, a := range b.agents() {
			p := play{steps: slices.Concat(repeat(1, calls, a.echo), repeat(101, 100+writes, a.write), repeat(201, 200+reads, a.read))}
			if err := b.run(a, b.small, &p); err != nil {
				return err
			}
			if err := p.judgedAtLeast(calls + writes); err != nil && a.name == b.belay.name {
				return err
			}
			echoing[a.name] = append(echoing[a.name], p.calls[:calls]...)
			writing[a.name] = append(writing[a.name], p.calls[calls:][:writes]...)
			reading[a.name] = append(reading[a.name], p.calls[calls+writes:]...)
		}
		if err := b.bare(&bare); err != nil {
			return err
		}
	}
	b.compare("Judged call, reply to next request", echoing, 0.7)
	b.table.add(line{what: "The same, against a bare shell", ours: median("", echoing[b.belay.name]), others: []figure{median("bash", bare)}})
	b.compare("Judged call that changes a file", writing, 0.7)
	b.compare("Plain read", reading, 0)
	return nil
}

func memory(b *bench) error {
	var peaks []figure
	for _, a := range b.agents() {
		peak := figure{name: a.name, unit: "MiB"}
		p := play{steps: repeat(1, 51, a.echo)}
		for i := range p.steps {
			p.steps[i].before = func(pid int) error {
				peak.value = max(peak.value, resident(pid)/(1<<20))
				return nil
			}
		}
		if err := b.run(a, b.small, &p); err != nil {
			return err
		}
		peaks = append(peaks, peak)
	}
	b.table.add(line{what: "Memory of the process tree over 50 calls", ours: peaks[0], others: peaks[1:], limit: 60})
	return nil
}

func request(b *bench) error {
	const headlessTools = 15
	// With a remote on GitHub, a token and a skill, belay offers the tools that need them.
	dir := b.scratch + "/equipped"
	if err := b.makeTree(dir, smallFiles); err != nil {
		return err
	}
	if _, err := b.time(dir, "git", "remote", "add", "origin", "https://github.com/example/example.git"); err != nil {
		return err
	}
	if err := writeFile(dir+"/.belay/skills/release/SKILL.md", "---\nname: release\ndescription: Cut a release.\n---\nTag it.\n"); err != nil {
		return err
	}
	defer func(env []string) { b.env = env }(b.env)
	b.env = append(slices.Clip(b.env), "GH_TOKEN=made-up-for-the-benchmark")

	var sizes []figure
	for _, a := range b.agents() {
		var p play
		if err := b.run(a, dir, &p); err != nil {
			return err
		}
		var body struct{ Tools []json.RawMessage }
		if err := json.Unmarshal(p.firstBody, &body); err != nil {
			return err
		}
		if a.name == b.belay.name && len(body.Tools) < headlessTools {
			return fmt.Errorf("belay offered %d tools of %d: is Python missing?", len(body.Tools), headlessTools)
		}
		sizes = append(sizes, figure{fmt.Sprintf("%s (%d tools)", a.name, len(body.Tools)), float64(len(p.firstBody)) / 1000, "kB"})
	}
	b.table.add(line{what: "First request" + strings.TrimPrefix(sizes[0].name, b.belay.name), ours: sizes[0], others: sizes[1:], limit: 12})
	return nil
}

func wrap(b *bench) error {
	const rounds = 100
	commands := [][]string{
		{b.belay.argv[0], "exec", "--no-checkpoint", "--", "true"},
		{"bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", b.small, b.small, "true"},
		{b.belay.argv[0], "exec", "--", "true"},
		{b.belay.argv[0], "--version"},
	}
	samples := make([][]time.Duration, len(commands))
	for range rounds {
		for i, argv := range commands {
			took, err := b.time(b.small, argv...)
			if err != nil {
				return err
			}
			samples[i] = append(samples[i], took)
		}
	}
	bubblewrap := []figure{median("bubblewrap", samples[1])}
	b.table.add(line{what: "`exec --no-checkpoint -- true`", ours: median("", samples[0]), others: bubblewrap})
	b.table.add(line{what: "`exec -- true`", ours: median("", samples[2]), others: bubblewrap})
	b.table.add(line{what: "`--version`", ours: median("", samples[3]), others: bubblewrap})
	return nil
}
