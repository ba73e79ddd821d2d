package bash

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"belay/internal/llm"
	"belay/internal/sandbox"
	"belay/internal/text"
	"belay/internal/tool"
)

// maxJobs bounds the background commands that run at once.
const maxJobs = 8

// A job is a started command, in the foreground or the background.
type job struct {
	command Command
	began   time.Time
	process *sandbox.Process
	output  *capture
	stopped atomic.Pointer[string] // why belay ended it

	done chan struct{} // closed once exit and err are set
	exit sandbox.Exit
	err  error
}

func (j *job) watch() {
	if limit := j.command.Timeout; limit > 0 {
		timer := time.AfterFunc(limit, func() {
			j.stop(fmt.Sprintf("timed out after %v (set a longer timeout, or background)", limit))
		})
		defer timer.Stop()
	}
	j.exit, j.err = j.process.Wait()
	j.output.finish()
	close(j.done)
}

// wait returns when the job is done. The end of ctx stops it.
func (j *job) wait(ctx context.Context) {
	select {
	case <-j.done:
	case <-ctx.Done():
		j.stop("interrupted by the user")
	}
}

// stop ends the whole tree, and waits until the job is done.
func (j *job) stop(why string) {
	if j.running() {
		j.stopped.CompareAndSwap(nil, &why)
	}
	j.process.Kill()
	<-j.done
}

func (j *job) running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// A JobInfo describes a background command.
type JobInfo struct {
	ID, Command string
	Running     bool
}

// Jobs lists the session's background commands, oldest first.
func (s *Shell) Jobs() []JobInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []JobInfo
	for i, j := range s.jobs {
		list = append(list, JobInfo{ID: strconv.Itoa(i + 1), Command: j.command.Text, Running: j.running()})
	}
	return list
}

func (s *Shell) background(ctx context.Context, c Command) (tool.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := 0
	for _, j := range s.jobs {
		if j.running() {
			running++
		}
	}
	if running >= maxJobs {
		return tool.Result{}, fmt.Errorf("not started: %d background jobs are running, which is the limit; stop one with Job first", maxJobs)
	}
	j, err := s.start(ctx, c)
	if err != nil {
		return tool.Result{}, err
	}
	s.jobs = append(s.jobs, j)
	return tool.Result{Text: fmt.Sprintf("Started job %d. Use Job with id %[1]d to read, wait for or stop it.", len(s.jobs))}, nil
}

func (s *Shell) jobTool() tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{
			Name:        "Job",
			Description: "Read the new output of a background command, wait for it (up to 120 s), stop it, or list all.",
			Schema: json.RawMessage(`{"type":"object","properties":{"action":{"type":"string","enum":["read","wait","stop","list"]},` +
				`"id":{"type":"string"}},"required":["action"]}`),
		},
		Plan: tool.Planner(s.planJob),
	}
}

func (s *Shell) planJob(_ tool.Call, args struct{ Action, ID string }) (tool.Action, error) {
	// What a job changes while the model waits for it belongs to the turn.
	e := tool.Effect{Summary: strings.TrimSpace(args.Action + " " + args.ID), Opaque: args.Action == "wait" || args.Action == "stop"}
	return tool.Action{Effect: e, Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
		if args.Action == "list" {
			return tool.Result{Text: s.listJobs()}, nil
		}
		j := s.job(args.ID)
		if j == nil {
			return tool.Result{}, fmt.Errorf("there is no job %q. %s", args.ID, s.listJobs())
		}
		running := "still running"
		switch args.Action {
		case "stop":
			j.stop("stopped")
		case "wait":
			select {
			case <-j.done:
			case <-ctx.Done():
			case <-time.After(defaultTimeout):
			}
			// The time also tells one wait from the next, so that waiting is not taken for a loop.
			running += " after " + time.Since(j.began).Round(time.Second).String()
		}
		if j.running() {
			return tool.Result{Text: text.Note(j.output.take(), running)}, nil
		}
		res, err := s.result(j)
		if !res.Failed {
			res.Text = text.Note(res.Text, "ended with exit code 0")
		}
		res.Failed = res.Failed && args.Action != "stop"
		return res, err
	}}, nil
}

func (s *Shell) job(id string) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n, err := strconv.Atoi(id); err == nil && n >= 1 && n <= len(s.jobs) {
		return s.jobs[n-1]
	}
	return nil
}

func (s *Shell) listJobs() string {
	var lines []string
	for _, j := range s.Jobs() {
		state := "ended"
		if j.Running {
			state = "running"
		}
		lines = append(lines, fmt.Sprintf("%s (%s): %.200s", j.ID, state, j.Command))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No job has been started.")
}
