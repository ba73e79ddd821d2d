//go:build linux

package main

import (
	"fmt"
	"time"

	"belay/internal/llm/script"
)

// mix times commands in the shares of public SWE-bench runs: 47% only read, and 10% repeat an earlier one.
func mix(b *bench) error {
	var steps []step
	call := func(command, expect string) {
		steps = append(steps, step{calls: []script.Call{b.belay.shell(command)}, expect: []string{expect}})
	}
	const test = "sh -c 'sleep 0; echo passed-$((1+1))'"
	for n := range 3 {
		call(fmt.Sprintf("nl -ba d0/d0/f%d.go | sed -n 1,5p", n), fmt.Sprint("step", n))
		call(fmt.Sprintf("grep -rln step%d . | head", n+3), fmt.Sprintf("f%d.go", n+3))
		call("git log --oneline; git status --short", "Start")
		call(fmt.Sprintf("cat $(find . -name f%d.go)", n+6), fmt.Sprint("step", n+6))
		steps = append(steps, repeat(4*n, 4*n+3, b.belay.write)...)
		call(test, "passed-2")
	}
	call("ls -la d0", "total")
	call("wc -l d0/d0/*", "total")
	call(test, "passed-2")

	const name = ".config/belay/settings.toml"
	defer writeFile(b.home(name), b.belay.files[name]) //nolint:errcheck // it has just been written twice
	var spent []figure
	for _, when := range []string{"needed", "always"} {
		if err := writeFile(b.home(name), b.belay.files[name]+fmt.Sprintf("[tools.bash.judge]\nwhen = %q\n", when)); err != nil {
			return err
		}
		p, total := play{steps: steps, judgeDelay: 1500 * time.Millisecond}, time.Duration(0)
		if err := b.run(b.belay, b.small, &p); err != nil {
			return err
		}
		for _, took := range p.calls {
			total += took
		}
		spent = append(spent, figure{fmt.Sprintf("`when = %q`", when), total.Seconds(), "s"})
	}
	b.table.add(line{what: fmt.Sprintf("%d mixed commands, with a 1.5 s judge", len(steps)), ours: spent[0], others: spent[1:], ratio: 0.5})
	return nil
}

// edit times a session's first edit in the large tree, from the start of the process.
func edit(b *bench) error {
	const rounds = 5
	large, err := b.kept(largeFiles)
	if err != nil {
		return err
	}
	var ours, status []time.Duration
	for range rounds {
		took, err := b.time(large, "git", "status")
		if err != nil {
			return err
		}
		p := play{steps: []step{{calls: []script.Call{{Name: "Write", Args: map[string]string{"path": noteFile, "content": "new\n"}}}, expect: []string{"Created"}}}}
		if err := b.run(b.belay, large, &p); err != nil {
			return err
		}
		ours, status = append(ours, p.start+p.calls[0]), append(status, took)
	}
	b.table.add(line{what: "Start to first edit in 100,000 files", ours: median("", ours), others: []figure{median("`git status`", status)}, ratio: 4})
	return nil
}

// unwatched times commands in a huge tree, in a user namespace that has almost no inotify watches.
func unwatched(b *bench) error {
	huge, err := b.kept(hugeFiles)
	if err != nil {
		return err
	}
	a, peak := b.belay, figure{unit: "MiB"}
	a.argv = append([]string{"unshare", "-Ur", "sh", "-c", `echo 100 > /proc/sys/user/max_inotify_watches && exec "$@"`, "sh"}, a.argv...)
	var status []time.Duration
	p := play{steps: repeat(1, 8, a.write)}
	for i := range p.steps {
		p.steps[i].before = func(pid int) error {
			peak.value = max(peak.value, resident(pid)/(1<<20))
			took, err := b.time(huge, "git", "--no-optional-locks", "status")
			status = append(status, took)
			return err
		}
	}
	if err := b.run(a, huge, &p); err != nil {
		return err
	}
	b.table.add(line{what: "A command in 250,000 files, with no watches left", ours: median("", p.calls[1:]), others: []figure{median("`git status`", status)}, ratio: 3})
	b.table.add(line{what: "Memory there", ours: peak, limit: 150})
	return nil
}
