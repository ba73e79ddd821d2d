package undo

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// BenchmarkTree gives each cost of a checkpoint beside that of `git add -A` into
// a shadow repository, for trees of 1 kB files, 50 to a directory.
func BenchmarkTree(b *testing.B) {
	for _, files := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			f := newFixture(b, "")
			for i := range files {
				dir := fmt.Sprintf("%s/%d/%d", f.dir, i/2500, i/50)
				must(b, os.MkdirAll(dir, 0o755))
				must(b, os.WriteFile(fmt.Sprint(dir, "/", i), []byte(strings.Repeat(fmt.Sprintf("line of %7d\n", i), 64)), 0o644))
			}
			f.sh("sync")
			time.Sleep(time.Second) // neither belay nor git trusts the time of a file just written

			edits := 0
			edit := func() {
				edits++
				must(b, os.WriteFile(f.dir+"/0/0/0", fmt.Append(nil, edits), 0o644))
			}
			var turn *Turn
			command := func(change func()) func() {
				return func() {
					must(b, turn.Before(b.Context(), nil))
					change()
					turn.After(nil)
				}
			}
			start := func() { turn = f.begin(); command(func() {})() }
			end := func() { f.end(turn) }
			add := func() { f.sh("GIT_DIR=../shadow GIT_WORK_TREE=. git add -A") }

			total := map[string]time.Duration{}
			timed := func(name string, times int, do func()) {
				began := time.Now()
				for range times {
					do()
				}
				total[name] += time.Since(began) / time.Duration(times)
			}
			for b.Loop() {
				f.sh("rm -rf ../data ../shadow; git init -q --bare ../shadow")
				timed("first", 1, start)
				end()
				timed("later", 1, start)
				timed("idle-command", 500, command(func() {}))
				timed("command", 500, command(edit))
				timed("end", 1, end)
				timed("git-first", 1, add)
				timed("git-command", 5, func() { edit(); add() })
			}
			b.ReportMetric(0, "ns/op")
			for name, d := range total {
				b.ReportMetric(d.Seconds()*1000/float64(b.N), name+"-ms")
			}
		})
	}
}
