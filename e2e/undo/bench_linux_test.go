package undo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

var packages = flag.Int("packages", 600, "how many packages of 50 files BenchmarkNpm installs")

// A cost is the time that some work took, by the clock and on the processors.
type cost struct{ wall, cpu time.Duration }

// add runs a shell script in e, under `belay exec` or not.
func (c *cost) add(b *testing.B, e *harness.Env, inside bool, script string) {
	cmd := e.Command("exec", "--", "sh", "-c", script)
	if !inside {
		cmd = exec.CommandContext(b.Context(), "sh", "-c", script)
		cmd.Dir, cmd.Env = e.Dir, e.Vars
	}
	began := time.Now()
	e.Start(cmd).Wait().Want(0)
	c.wall, c.cpu = c.wall+time.Since(began), c.cpu+cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
}

func report(b *testing.B, name string, inside, outside cost) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(inside.wall.Seconds()/outside.wall.Seconds(), name+"-wall/outside")
	b.ReportMetric(inside.cpu.Seconds()/outside.cpu.Seconds(), name+"-cpu/outside")
}

// BenchmarkNpm gives `belay exec -- npm ci`, and a second one over it, as multiples of the same outside.
// The packages are tarballs in the project, with files of 4 kB, so no network is used.
func BenchmarkNpm(b *testing.B) {
	testenv.Need(b, "npm")
	e := harness.New(b)
	files, dependencies := map[string]string{".gitignore": "node_modules\n"}, map[string]string{}
	for i := range *packages {
		name := fmt.Sprint("p", i)
		files["vendor/"+name+".tgz"], dependencies[name] = tarball(b, name), "file:vendor/"+name+".tgz"
	}
	manifest, err := json.Marshal(map[string]any{"name": "app", "dependencies": dependencies})
	must(b, err)
	files["package.json"] = string(manifest)
	e.Commit(files)
	const options = " --offline --no-audit --no-fund --no-update-notifier"
	new(cost).add(b, e, false, "npm install --package-lock-only"+options)
	new(cost).add(b, e, true, "true")
	var first, second [2]cost
	for b.Loop() {
		for i, inside := range []bool{true, false} {
			must(b, os.RemoveAll(e.Path("node_modules")))
			first[i].add(b, e, inside, "npm ci"+options)
			second[i].add(b, e, inside, "npm ci"+options)
		}
	}
	report(b, "first", first[0], first[1])
	report(b, "second", second[0], second[1])
}

func tarball(b *testing.B, name string) string {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipper)
	for i := range 50 {
		path, content := fmt.Sprintf("lib%d/%d.js", i%6, i), strings.Repeat(fmt.Sprintf("// %8s %8d\n", name, i), 200)
		if i == 0 {
			path, content = "package.json", fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, name)
		}
		must(b, w.WriteHeader(&tar.Header{Name: "package/" + path, Mode: 0o644, Size: int64(len(content))}))
		_, err := w.Write([]byte(content))
		must(b, err)
	}
	must(b, w.Close())
	must(b, zipper.Close())
	return packed.String()
}

// BenchmarkGoBuild gives `belay exec -- go build` with an empty build cache as a multiple of the same outside.
func BenchmarkGoBuild(b *testing.B) {
	testenv.Need(b, "go")
	e := harness.New(b)
	e.Commit(map[string]string{
		".gitignore": "app\n", "go.mod": "module app\n",
		"main.go": "package main\n\nimport \"encoding/json\"\n\nfunc main() { _, _ = json.Marshal(1) }\n",
	})
	var builds [2]cost
	for b.Loop() {
		for i, inside := range []bool{true, false} {
			builds[i].add(b, e, inside, `rm -f app; export GOCACHE=$(mktemp -d); go build -buildvcs=false -o app . && rm -r "$GOCACHE"`)
		}
	}
	report(b, "build", builds[0], builds[1])
}
