package sandbox

import (
	"os/exec"
	"runtime"
	"testing"
	"time"
)

// BenchmarkTrue runs `bash -c true` in an open session and bare, turn about, and
// reports the ratio of their times as x-bare.
func BenchmarkTrue(b *testing.B) {
	for _, tier := range []string{Full, Basic} {
		if tier == Basic && runtime.GOOS != "linux" {
			continue
		}
		b.Run(tier, func(b *testing.B) {
			f := newFixture(b, tier).open()
			f.works(bash("true"))
			var inside, bare time.Duration
			for b.Loop() {
				start := time.Now()
				if exit, err := f.start(bash("true")).Wait(); exit.Code != 0 || err != nil {
					b.Fatalf("%+v, %v", exit, err)
				}
				middle := time.Now()
				cmd := &exec.Cmd{Path: "/bin/bash", Args: bash("true").Argv, Env: f.policy.Env}
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
				inside, bare = inside+middle.Sub(start), bare+time.Since(middle)
			}
			b.ReportMetric(float64(inside)/float64(b.N), "ns/op")
			b.ReportMetric(float64(inside)/float64(bare), "x-bare")
		})
	}
}
