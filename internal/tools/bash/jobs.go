package bash

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay/internal/text"
	"belay/internal/tool"
)

// maxJobs bounds the commands that are started in the background and run at once.
const maxJobs = 8

// A JobInfo describes a background command.
type JobInfo struct {
	ID, Command string
	Running     bool
	Began       time.Time
	// Ending says how it ended, as in "ended with exit code 1".
	Ending string
}

// Jobs lists the session's background commands, oldest first.
func (s *Shell) Jobs() []JobInfo {
	var list []JobInfo
	for i, j := range s.all() {
		ending := j.ending()
		list = append(list, JobInfo{ID: strconv.Itoa(i + 1), Command: j.command.line(), Running: ending == "", Began: j.began, Ending: ending})
	}
	return list
}

// Output returns the end of a job's output, and leaves it for the model to read.
func (s *Shell) Output(id string) (string, error) {
	j, err := s.job(id)
	if err != nil {
		return "", err
	}
	return j.output.tail(), nil
}

// Stop ends a job for the user.
func (s *Shell) Stop(id string) error {
	j, err := s.job(id)
	if err == nil {
		j.stop("stopped by the user")
	}
	return err
}

// Background turns the running Bash call into a job, and reports whether there was one.
func (s *Shell) Background() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.front == nil {
		return false
	}
	close(s.front.detach)
	s.front = nil
	return true
}

// News has a sentence for each job whose end the model has not been told of.
func (s *Shell) News() (news []string) {
	for i, j := range s.all() {
		if j.running() || j.reported.Swap(true) {
			continue
		}
		line := fmt.Sprintf("job %d (%s) %s; Job reads its output", i+1, s.title(j), j.ending())
		if id := s.adopt(j); id != "" {
			line += ". Processes that it started are still running, as job " + id
		}
		news = append(news, line)
	}
	return news
}

func (s *Shell) title(j *job) string {
	return text.Shorten(text.FirstLine(s.Redactor.String(j.command.line())), 120)
}

func (s *Shell) all() []*job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.jobs)
}

func (s *Shell) add(j *job) (id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(s.jobs, j)
	return strconv.Itoa(len(s.jobs))
}

// adopt makes a job of what j left running, and returns its id or "".
func (s *Shell) adopt(j *job) (id string) {
	if rest := j.leftBehind(); rest != nil {
		return s.add(rest)
	}
	return ""
}

func (s *Shell) job(id string) (*job, error) {
	jobs := s.all()
	if n, err := strconv.Atoi(id); err == nil && n >= 1 && n <= len(jobs) {
		return jobs[n-1], nil
	}
	return nil, fmt.Errorf("there is no job %q. %s", id, s.listJobs())
}

func (s *Shell) listJobs() string {
	var lines []string
	for i, j := range s.all() {
		lines = append(lines, fmt.Sprintf("%d (%s): %s", i+1, cmp.Or(j.ending(), "running"), s.title(j)))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No job has been started.")
}

// foreground is Run for a command that the user, or the passing of after, can turn into a job.
func (s *Shell) foreground(ctx context.Context, c Command, after time.Duration) (tool.Result, error) {
	if len(c.Lend) > 0 {
		return s.Run(ctx, c)
	}
	j, err := s.start(ctx, c)
	if err != nil {
		return tool.Result{}, err
	}
	s.setFront(j)
	defer s.setFront(nil)
	var due <-chan time.Time
	if after > 0 {
		due = time.After(after)
	}
	why := "still running"
	select {
	case <-j.done:
	case <-ctx.Done():
		j.stop("interrupted by the user")
	case <-due:
	case <-j.detach:
		why = "the user moved it to the background"
	}
	if !j.running() {
		return s.result(j)
	}
	j.cancelTimeout()
	j.output.mute()
	return tool.Result{Text: text.Note(j.output.take(), why+", as job "+s.add(j))}, nil
}

func (s *Shell) setFront(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.front = j
}

func (s *Shell) background(ctx context.Context, c Command) (tool.Result, error) {
	running := slices.DeleteFunc(slices.Clone(s.all()), func(j *job) bool { return j.leftover || !j.running() })
	if len(running) >= maxJobs {
		return tool.Result{}, fmt.Errorf("not started: %d background jobs are running, which is the limit; stop one with Job first", maxJobs)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return tool.Result{}, err
	}
	defer r.Close()
	c.stdin = r
	j, err := s.start(ctx, c)
	if err != nil {
		_ = w.Close()
		return tool.Result{}, err
	}
	j.input = w
	go func() {
		<-j.done
		j.closeInput()
	}()
	return tool.Result{Text: fmt.Sprintf("Started job %s. Use Job with id %[1]s to read, wait for or stop it.", s.add(j))}, nil
}
