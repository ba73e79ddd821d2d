package sandbox

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/internal/network"
	"belay/internal/testenv"
)

// BenchmarkInstall runs cold installs from the machine's real registries, under a guarded
// and an open network, turn about. It reports the median ratio of their times as x-open, and
// how much of the budget one used.
func BenchmarkInstall(b *testing.B) {
	own := func(name string) string {
		text, err := os.ReadFile("../../" + name)
		testenv.Must(b, err)
		return string(text)
	}
	const resolve, ci = `npm install --cache cache --package-lock-only --ignore-scripts`, `npm ci --cache cache --ignore-scripts`
	for _, install := range []struct{ name, dependency, prepare, script string }{
		{"go", "", "true", `GOMODCACHE=$PWD/cache GOFLAGS=-modcacherw go mod download github.com/spf13/{cobra,pflag} golang.org/x/{net,sync,term} mvdan.cc/sh/v3`},
		{"npm", `"express": "4"`, resolve, ci},
		{"large", `"react-scripts": "5.0.1"`, resolve, ci},
	} {
		b.Run(install.name, func(b *testing.B) {
			files := map[string]string{
				"go.mod": own("go.mod"), "go.sum": own("go.sum"),
				"package.json": `{"dependencies": {` + install.dependency + `}}`,
			}
			var spent int
			run := func(mode network.Mode, script string) time.Duration {
				f := newFixture(b, Full)
				f.policy.Network.Mode = mode
				f.policy.Env = append(os.Environ(), "HOME="+f.home)
				testenv.Write(b, f.repo, files)
				f.open()
				start := time.Now()
				_, stderr, exit, err := f.box.Output(b.Context(), bash(script), 1<<20)
				took := time.Since(start)
				if err != nil || exit.Code != 0 || len(exit.Notes) > 0 {
					b.Fatalf("%s: %v\n%s%s", script, err, stderr, strings.Join(exit.Notes, "\n"))
				}
				if mode == network.Guarded {
					spent = f.box.Proxy().Spent()
				}
				files["package-lock.json"] = f.read("package-lock.json")
				testenv.Must(b, f.box.Close())
				testenv.Must(b, os.RemoveAll(f.repo))
				return took
			}
			run(network.Guarded, install.prepare)
			resolving := spent
			var ratios []float64
			for b.Loop() {
				ratios = append(ratios, float64(run(network.Guarded, install.script))/float64(run(network.Open, install.script)))
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "x-open")
			b.ReportMetric(float64(spent)/1024, "budget-KiB")
			b.ReportMetric(float64(resolving)/1024, "resolving-KiB")
		})
	}
}
