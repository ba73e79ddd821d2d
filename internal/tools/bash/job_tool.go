package bash

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/tool"
)

// answerWait is how long a job gets to answer its input.
const answerWait = 500 * time.Millisecond

func (s *Shell) jobTool() tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{
			Name:        "Job",
			Description: "Read the new output of a background command, wait for its end (timeout in seconds, default 120), send a line of input, close its input, stop it, or list all. You are told when one ends.",
			Schema: json.RawMessage(`{"type":"object","properties":{"action":{"type":"string","enum":["read","wait","send","close","stop","list"]},` +
				`"id":{"type":"string"},"input":{"type":"string"},"timeout":{"type":"number"}},"required":["action"]}`),
		},
		Plan: tool.Planner(s.planJob),
	}
}

type jobArgs struct {
	Action, ID, Input string
	Timeout           float64
}

func (s *Shell) planJob(call tool.Call, args jobArgs) (tool.Action, error) {
	// What a job changes while the model waits for it belongs to the turn.
	e := tool.Effect{Summary: strings.TrimSpace(args.Action + " " + args.ID), Opaque: args.Action != "read" && args.Action != "list"}
	if args.Input != "" && args.Action != "send" {
		return tool.Action{}, errors.New(`input goes with the action "send"`)
	}
	if args.Action == "list" {
		return tool.Action{Effect: e, Run: func(context.Context, tool.Permit) (tool.Result, error) {
			return tool.Result{Text: s.listJobs()}, nil
		}}, nil
	}
	j, err := s.job(args.ID)
	if err != nil {
		return tool.Action{}, err
	}
	if args.Action == "send" {
		if call.ReadOnly && !j.command.ReadOnly {
			return tool.Action{}, &tool.Refusal{Stage: event.StagePolicy, Message: "This job can change files, so it takes no input in plan mode or from an explore subagent."}
		}
		args.Input = strings.TrimSuffix(args.Input, "\n") + "\n"
		line, err := j.withInput(args.Input)
		if err != nil {
			return tool.Action{}, err
		}
		e = s.effect(line, "sends the last line of this input to the command, which is running already", call.ReadOnly)
	}
	return tool.Action{Effect: e, Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) { return s.runJob(ctx, j, args) }}, nil
}

func (s *Shell) runJob(ctx context.Context, j *job, args jobArgs) (tool.Result, error) {
	wait := seconds(args.Timeout)
	switch args.Action {
	case "stop":
		j.stop("stopped")
	case "wait":
		wait = cmp.Or(wait, defaultTimeout)
	case "send":
		if err := j.send(args.Input); err != nil {
			return tool.Result{}, err
		}
		wait = cmp.Or(wait, answerWait)
	case "close":
		j.closeInput()
		wait = cmp.Or(wait, answerWait)
	}
	select {
	case <-j.done:
	case <-ctx.Done():
	case <-time.After(wait):
	}
	if j.running() {
		state := "still running"
		if args.Action == "wait" {
			// The time also tells one wait from the next, so that waiting is not taken for a loop.
			state += " after " + time.Since(j.began).Round(time.Second).String()
		}
		output := j.output.take()
		for _, note := range append(j.process.Notes(), state) {
			output = text.Note(output, note)
		}
		return tool.Result{Text: output}, nil
	}
	res, err := s.result(j)
	if !res.Failed {
		res.Text = text.Note(res.Text, j.ending())
	}
	res.Failed = res.Failed && args.Action != "stop"
	return res, err
}
