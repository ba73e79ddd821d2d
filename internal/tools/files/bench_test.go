package files

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay/internal/testenv"
	"belay/internal/text"
)

// BenchmarkGrep runs Grep and ripgrep in turn over one tree, and reports Grep's
// time as a multiple of ripgrep's. The tree is $BELAY_BENCH_TREE, or else the
// source of the Go distribution.
func BenchmarkGrep(b *testing.B) {
	testenv.Need(b, "rg", "go")
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	r := rigAt(b, cmp.Or(os.Getenv("BELAY_BENCH_TREE"), filepath.Join(strings.TrimSpace(string(goroot)), "src")))
	for _, c := range []struct{ name, pattern string }{
		{"literal", "ErrUnexpectedEOF"},
		{"ignore-case", "(?i)deadline exceeded"},
		{"alternation", "SIGWINCH|ReadDirFile|MaxBytesReader"},
		{"regexp", `func \(\w+ \*\w+\) Close\(`},
		{"no-literal", `[A-Z]{7}[0-9]{4}[a-z]`},
	} {
		b.Run(c.name, func(b *testing.B) {
			r.ok("Grep", args{"pattern": c.pattern}) // Fills the page cache.
			var ours, theirs time.Duration
			for b.Loop() {
				start := time.Now()
				r.ok("Grep", args{"pattern": c.pattern})
				ours += time.Since(start)

				b.StopTimer()
				rg := exec.Command("rg", "--no-config", "--line-number", "--hidden", "--glob=!.git", "-e", c.pattern, ".")
				rg.Dir, start = r.dir, time.Now()
				if out, err := rg.CombinedOutput(); err != nil && len(out) > 0 {
					b.Fatalf("rg: %v: %s", err, text.Head(string(out), 500))
				}
				theirs += time.Since(start)
				b.StartTimer()
			}
			b.ReportMetric(float64(ours)/float64(theirs), "x-ripgrep")
		})
	}
}
