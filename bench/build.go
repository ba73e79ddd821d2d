//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const program = `package main

import _ "encoding/json"

func main() {}
`

// build times `go build` twice over: by the shell around it, which shows what the
// sandbox costs, and as a whole call, which adds the judge, the checkpoint and the log.
func build(b *bench) error {
	const rounds = 80
	dir := filepath.Join(b.scratch, "program")
	if err := errors.Join(b.makeTree(dir, smallFiles), writeFile(dir+"/go.mod", "module program\n"), writeFile(dir+"/main.go", program)); err != nil {
		return err
	}
	// A new flag for the compiler makes it build the package again, and link.
	command := func(output string, n int) string {
		return fmt.Sprintf("began=$EPOCHREALTIME && go build -buildvcs=false -gcflags=encoding/json=-D=%s%d -o %s && echo $began $EPOCHREALTIME >> %[3]s.times",
			filepath.Base(output), n, output)
	}
	calls, bare, err := b.turnAbout(dir, rounds,
		func(n int) step { return b.belay.after(command("inside", n)+" && ", n) },
		// This program goes elsewhere, or belay's next checkpoint would be charged for keeping it.
		func(n int) []string { return []string{"bash", "-c", command("../outside", n)} })
	if err != nil {
		return err
	}
	inside, outside := lastSpans(dir+"/inside.times", rounds), lastSpans(b.scratch+"/outside.times", rounds)
	if inside == nil || outside == nil {
		return errors.New("the shell did not time every build: it takes bash 5 or later")
	}
	add := func(what string, ours, theirs []time.Duration, ratio float64) {
		b.table.add(line{what: what, ours: median("", ours), others: []figure{median("outside", theirs)}, paired: pairedRatio(ours, theirs), ratio: ratio})
	}
	add("`go build` in the sandbox", inside, outside, 1.05)
	add("The same, as a whole shell call", calls, bare, 0)
	return nil
}

// lastSpans reads lines of a start and an end in seconds. It returns the last n, or nil if there are fewer.
func lastSpans(path string, n int) (spans []time.Duration) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		var start, end float64
		if _, err := fmt.Sscan(line, &start, &end); err == nil {
			spans = append(spans, time.Duration((end-start)*float64(time.Second)))
		}
	}
	if len(spans) < n {
		return nil
	}
	return spans[len(spans)-n:]
}
