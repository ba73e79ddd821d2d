package undo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkTree gives the costs of checkpoints as multiples of `git status`, in trees of 1 kB files,
// 50 to a directory. Each is the median of five, and they take turns.
func BenchmarkTree(b *testing.B) {
	for _, files := range []int{10_000, 100_000, 250_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			f := newFixture(b, "git init -q")
			for i := range files {
				dir := fmt.Sprintf("%s/%d/%d", f.dir, i/2500, i/50)
				must(b, os.MkdirAll(dir, 0o755))
				must(b, os.WriteFile(fmt.Sprint(dir, "/", i), []byte(strings.Repeat(fmt.Sprintf("line of %7d\n", i), 64)), 0o644))
			}
			time.Sleep(time.Second) // neither belay nor git trusts the time of a file just written
			f.sh("git -c core.compression=0 -c core.bigFileThreshold=1 add -A; git -c gc.auto=0 commit -qm tree")

			edits, times := 0, map[string][]time.Duration{}
			timed := func(name string, do func()) {
				began := time.Now()
				do()
				times[name] = append(times[name], time.Since(began))
			}
			var c *commands
			write := func() { edits++; c.write("0/0/0", fmt.Sprint(edits)) }
			reopen := func(noWatcher bool) {
				if c != nil && c.store.Watcher != nil {
					c.store.Watcher.Close()
				}
				f.noWatcher = noWatcher
				c = f.brokered()
			}
			for b.Loop() {
				f.sh("rm -rf ../data")
				reopen(false)
				timed("first-edit", func() {
					turn, paths := c.store.Begin(Meta{}), []string{f.dir + "/0/0/1"}
					must(b, turn.Before(b.Context(), paths))
					must(b, os.WriteFile(paths[0], []byte("edited"), 0o644))
					turn.After(paths)
					_, err := turn.End()
					must(b, err)
				})
				timed("first-snapshot", func() { c.turn(write) })
				for range 5 {
					timed("git", func() { f.sh("git --no-optional-locks status --porcelain") })
					reopen(false)
					timed("turn-in-a-new-belay", func() { c.turn(write) })
					timed("later-turn", func() { c.turn(write) })
					reopen(true)
					turn := c.store.Begin(Meta{})
					c.run(turn, write)
					timed("command-with-no-watches", func() { c.run(turn, write) })
					f.end(turn)
				}
			}
			median := func(name string) float64 {
				return slices.Sorted(slices.Values(times[name]))[len(times[name])/2].Seconds()
			}
			b.ReportMetric(0, "ns/op")
			for name := range times {
				b.ReportMetric(median(name)/median("git"), name+"/git")
			}
			b.ReportMetric(median("git")*1000, "git-ms")
		})
	}
}

// BenchmarkGrowth gives what the store grows by over 200 turns that each change one line of a 10 MiB file of random hex.
func BenchmarkGrowth(b *testing.B) {
	const lineSize, turns = 64, 200
	r := rand.New(rand.NewPCG(1, 1))
	line := func() []byte {
		return fmt.Appendf(nil, "%016x%016x%016x%015x\n", r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64()>>4)
	}
	for b.Loop() {
		f := newFixture(b, "")
		var content []byte
		for len(content) < 10<<20 {
			content = append(content, line()...)
		}
		must(b, os.WriteFile(f.dir+"/file", content, 0o644))
		c := f.brokered()
		c.turn(func() {})
		before := measure(f.data)
		for range turns {
			copy(content[r.IntN(len(content)/lineSize)*lineSize:], line())
			c.turn(func() { c.write("file", string(content)) })
		}
		b.ReportMetric(float64(measure(f.data)-before)/(1<<20), "MiB")
	}
}
