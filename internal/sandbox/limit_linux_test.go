package sandbox

import (
	"os"
	"strings"
	"testing"

	"belay/internal/sandbox/limit"
	"belay/internal/testenv"
)

func TestRunawaysAreEnded(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.options.Limits = limit.Limits{MemoryMB: 100, Processes: 24}
		quiet := f.open().start(bash(`echo $$ > quiet; sleep 1000`))
		f.await("quiet")
		if os.Getenv("BELAY_TEST_DELEGATED") != "" {
			f.works(bash(`until grep command- /proc/self/cgroup; do sleep 0.05; done`))
		}
		for setting, script := range map[string]string{
			"memory_mb": `setsid bash -c 'head -c 150M /dev/zero | tail | sleep 1000' & sleep 1000`,
			"processes": `for i in {1..40}; do setsid sleep 1000 & done; wait`,
		} {
			p, ended := f.holding(bash(script))
			if exit, err := p.Wait(); err != nil || exit.Code == 0 || !strings.Contains(strings.Join(exit.Notes, ""), setting) {
				t.Errorf("%s: %+v, %v", setting, exit, err)
			}
			testenv.Eventually(t, "all its processes to end", ended)
		}
		// Address space is not memory, and what forked processes share counts once.
		f.works(bash(`kill -0 $(cat quiet) && $PROBE probe reserve && x=$(head -c 12M /dev/zero | tr '\0' a) &&
			for i in {1..9}; do (sleep 0.7; :) & done; wait`))
		quiet.Kill()
	})
}

func TestFilesInSharedMemoryCount(t *testing.T) {
	f := newFixture(t, Basic)
	f.options.Limits = limit.Limits{MemoryMB: 30}
	f.open().works(bash(`f=$(mktemp -p /dev/shm) && head -c 5M /dev/zero > $f && sleep 0.5 && rm $f`))
	exit, err := f.start(bash(`head -c 40M /dev/zero > $(mktemp -p /dev/shm); sleep 60`)).Wait()
	if err != nil || !strings.Contains(strings.Join(exit.Notes, ""), "in /dev/shm") {
		t.Errorf("%+v, %v", exit, err)
	}
}
