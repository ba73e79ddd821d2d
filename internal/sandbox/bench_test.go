package sandbox

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"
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

// BenchmarkWork runs work that is heavy on files in an open session and bare, turn about,
// and reports the median ratio of their times as x-bare. It works on Go's own source, with the
// build cache that the bare runs fill, and on CPython's own tests.
func BenchmarkWork(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	root := strings.TrimSpace(string(goroot))
	prefix, err := exec.Command("python3", "-c", "import sys; print(sys.base_prefix, end='')").Output()
	if err != nil {
		b.Fatal(err)
	}
	for _, work := range [][2]string{
		{"python", `"$PYTHON/bin/python3" -m unittest -q test.test_{argparse,configparser,csv,json,zipapp}`},
		{"grep", `grep -r no-such-text "$GOROOT/src"; test $? = 1`},
		{"unpack", `mkdir copy && tar c -C "$GOROOT/src" go net | tar x -C copy && rm -r copy`},
		{"build", `cd "$GOROOT/src/cmd/gofmt" && "$GOROOT/bin/go" build -gcflags="go/...=-D $RANDOM" -o "$OLDPWD/gofmt" .`},
		{"warm", `cd "$GOROOT/src/cmd/gofmt" && "$GOROOT/bin/go" build -o "$OLDPWD/gofmt-$RANDOM" .`},
	} {
		for _, tier := range []string{Full, Basic} {
			b.Run(work[0]+"/"+tier, func(b *testing.B) {
				f := newFixture(b, tier)
				f.policy.ReadOnly = append(f.policy.ReadOnly, root, string(prefix))
				f.policy.Env = append(f.policy.Env, "GOROOT="+root, "PYTHON="+string(prefix), "GOCACHE="+f.home+"/go-build", "GOTELEMETRY=off")
				bare := func() {
					cmd := &exec.Cmd{Path: "/bin/bash", Args: bash(work[1]).Argv, Env: f.policy.Env, Dir: f.repo}
					if out, err := cmd.CombinedOutput(); err != nil {
						b.Fatalf("%v: %s", err, out)
					}
				}
				bare()
				f.open().works(bash(work[1]))
				var ratios []float64
				for b.Loop() {
					start := time.Now()
					f.works(bash(work[1]))
					inside := time.Since(start)
					bare()
					ratios = append(ratios, float64(inside)/float64(time.Since(start)-inside))
				}
				slices.Sort(ratios)
				b.ReportMetric(ratios[len(ratios)/2], "x-bare")
			})
		}
	}
}
