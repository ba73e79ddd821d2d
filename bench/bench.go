//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	// These are the files that calls change in a workspace.
	noteFile, ignoredFile = "note.txt", "note.log"
	// needle is in one file of each thousand in a tree.
	needle                            = "ErrSeldomSeen"
	smallFiles, largeFiles, hugeFiles = 10, 100_000, 250_000
	// patience bounds one process, so that an agent that retries for ever is reported.
	patience = 10 * time.Minute
)

// A bench is one run's model, agents and throwaway files.
type bench struct {
	ctx                  context.Context
	keep, scratch, small string
	env                  []string
	model                *model
	belay                agent
	peers                []agent
	table                table
}

func newBench(ctx context.Context, o options) (_ *bench, err error) {
	b := &bench{ctx: ctx, keep: o.keep}
	if b.model, err = startModel(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	if b.scratch, err = os.MkdirTemp("", "bench-"); err != nil {
		return nil, err
	}
	b.small = filepath.Join(b.scratch, "small")
	b.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.home(""), "TMPDIR=" + filepath.Join(b.scratch, "tmp"), "SHELL=/bin/bash", "LANG=C.UTF-8",
		"DO_NOT_TRACK=1", "PI_TELEMETRY=0", "CGO_ENABLED=0", "GOTOOLCHAIN=local",
	}
	b.belay = belay(o.belay, b.model.url)
	if !o.noPeers {
		for _, find := range []func(keep, url string) (agent, error){claude, codex} {
			peer, err := find(o.keep, b.model.url)
			if err != nil {
				return nil, err
			}
			b.peers = append(b.peers, peer)
		}
		b.peers = append(b.peers, pi(o.keep, b.model.url))
	}
	if err := writeFile(b.home(".config/git/ignore"), ignoredFile+"\n"); err != nil {
		return nil, err
	}
	for _, a := range b.agents() {
		for name, text := range a.files {
			if err := writeFile(b.home(name), text); err != nil {
				return nil, err
			}
		}
	}
	if err := os.Mkdir(filepath.Join(b.scratch, "tmp"), 0o700); err != nil {
		return nil, err
	}
	return b, b.makeTree(b.small, smallFiles)
}

func (b *bench) close() {
	_ = b.model.server.Close()
	_ = os.RemoveAll(b.scratch)
}

func (b *bench) home(name string) string { return filepath.Join(b.scratch, "home", name) }

// agents lists belay first.
func (b *bench) agents() []agent { return append([]agent{b.belay}, b.peers...) }

func (b *bench) command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, b.env, time.Second
	return cmd
}

// time runs a program to its end.
func (b *bench) time(dir string, argv ...string) (time.Duration, error) {
	cmd := b.command(dir, argv...)
	began := time.Now()
	_, err := output(cmd)
	return time.Since(began), err
}

// run gives a one turn in dir, and fails unless every step gave what it should.
func (b *bench) run(a agent, dir string, p *play, flags ...string) error {
	defer os.Remove(filepath.Join(dir, noteFile))
	defer os.Remove(filepath.Join(dir, ignoredFile))
	// A file, so that no goroutine here has to wake for the agent's output.
	log, err := os.Create(filepath.Join(b.scratch, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := b.command(dir, append(a.argv, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	b.model.use(p)
	if err = cmd.Start(); err == nil {
		p.pid <- cmd.Process.Pid
		stuck := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
		err = cmd.Wait()
		stuck.Stop()
	}
	b.model.use(nil)
	if err == nil {
		err = p.err
	}
	if err == nil && p.asked != len(p.steps)+1 {
		err = fmt.Errorf("it made %d requests, not %d", p.asked, len(p.steps)+1)
	}
	if err != nil {
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s: %w\n%s", a.name, err, tail(text))
	}
	return nil
}

// kept returns a large tree, which is made only if no earlier run kept one.
func (b *bench) kept(files int) (string, error) {
	dir := filepath.Join(b.keep, fmt.Sprint("tree-", files))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	progress("making the large tree")
	if err := os.RemoveAll(dir + ".new"); err != nil {
		return "", err
	}
	if err := b.makeTree(dir+".new", files); err != nil {
		return "", err
	}
	return dir, os.Rename(dir+".new", dir)
}

// makeTree makes a clean git repository of distinct files of about 1 kB, 50 to a directory.
func (b *bench) makeTree(dir string, files int) error {
	if _, err := b.time("", "git", "init", "--quiet", "--initial-branch=main", dir); err != nil {
		return err
	}
	var stream bytes.Buffer
	stream.WriteString("commit refs/heads/main\ncommitter bench <bench@example.com> 0 +0000\ndata 6\nStart\n")
	for n := range files {
		text := "package sample\n" + strings.Repeat(fmt.Sprintf("\nfunc step%d(x int) (int, error) {\n\treturn x + %[1]d, nil\n}\n", n), 16)
		if n%1000 == 0 {
			text += "\nvar " + needle + " error\n"
		}
		fmt.Fprintf(&stream, "M 644 inline d%d/d%d/f%d.go\ndata %d\n%s\n", n/2500, n/50, n, len(text), text)
	}
	load := b.command(dir, "git", "fast-import", "--quiet")
	load.Stdin = &stream
	if _, err := output(load); err != nil {
		return err
	}
	if _, err := b.time(dir, "git", "reset", "--quiet", "--hard"); err != nil {
		return err
	}
	// Git reads again each file that is not older than its index, until that is rewritten.
	time.Sleep(time.Second)
	_, err := b.time(dir, "git", "status")
	return err
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// resident sums the peak resident bytes of root and its descendants. Pages that they
// share count once for each.
func resident(root int) (total float64) {
	children, sizes := map[int][]int{}, map[int]int{}
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		text, _ := os.ReadFile(path) // the process may have ended
		fields := map[string]int{}
		for lines := bufio.NewScanner(bytes.NewReader(text)); lines.Scan(); {
			if words := strings.Fields(lines.Text()); len(words) > 1 {
				fields[words[0]], _ = strconv.Atoi(words[1])
			}
		}
		pid, parent := fields["Pid:"], fields["PPid:"]
		children[parent], sizes[pid] = append(children[parent], pid), fields["VmHWM:"]<<10
	}
	for queue := []int{root}; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		total += float64(sizes[queue[0]])
	}
	return total
}
