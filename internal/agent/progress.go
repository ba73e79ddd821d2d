package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"belay/internal/gate"
	"belay/internal/llm"
)

const (
	// maxUnfinished bounds the replies in a row that neither call a tool nor answer.
	maxUnfinished = 3
	// A model is told when it has repeated a step warnRepeats times with nothing
	// new in between, and is stopped at maxRepeats.
	warnRepeats, maxRepeats = 2, 5
)

// A setback is a reply that got the turn no further.
type setback struct {
	advice string // what the model is told
	err    error  // what ends the turn if the model keeps it up
}

// unfinished says why a reply with no calls is no answer either, or returns nil.
func unfinished(reply *llm.Reply, tools []llm.ToolSpec) *setback {
	switch text := reply.Message.Text; {
	case reply.Stop == llm.StopLength:
		return &setback{
			"Your reply was cut off at the output limit, and any unfinished call was dropped. Go on from there, in smaller pieces.",
			fmt.Errorf("%w: the model's replies end at its output limit; raise max_output_tokens for the model", gate.ErrLimit),
		}
	case reply.Stop != llm.StopEnd:
		return &setback{
			fmt.Sprintf("The provider ended your reply with %q, so it does not count. Try again.", reply.Reason),
			fmt.Errorf("the provider ends the model's replies with %q; try again, or use another model", reply.Reason),
		}
	case strings.TrimSpace(text) == "":
		return &setback{
			"Your reply had no text and no tool call. Go on with the task, or give your answer if it is done.",
			errors.New("the model's replies are empty, or hold only reasoning; try again, or use another model"),
		}
	case holdsCall(text, tools):
		return &setback{
			"You wrote a tool call as text, so nothing ran. Make it as a real tool call. " +
				"If you meant only to show it, put it in a code block and explain it afterwards.",
			errors.New("the model writes its tool calls as text; turn on tool calls in its server " +
				"(llama.cpp: --jinja; vLLM: --enable-auto-tool-choice and --tool-call-parser), or use another model"),
		}
	}
	return nil
}

// callMarkup matches how families of models begin a call, which a server that
// does not know the family passes on as text. It does not match a tag's bare name in a sentence.
const callMarkup = `(<\|?tool_calls?\|?>|<function_calls>|\[TOOL_CALLS\]|<\|python_tag\|>)(\w|\s*[\n{<\[])` +
	`|<function=\w|invoke name="\w|tool[▁_]call[▁_]begin|to=functions\.\w`

// holdsCall reports whether text has a call's markup outside quoted code, or ends with a call to one
// of tools: as an object in JSON's or Python's spelling, or as a function with named arguments.
func holdsCall(text string, tools []llm.ToolSpec) bool {
	prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, " code ")
	if regexp.MustCompile(callMarkup).MatchString(prose) {
		return true
	}
	var names []string
	for _, t := range tools {
		names = append(names, regexp.QuoteMeta(t.Name))
	}
	const closers = `([\]\s\x60]|</[\w-]+>|<\|\w+\|>)*$`
	has := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(text) }
	tool := "(" + strings.Join(names, "|") + ")"
	return names != nil && (has(`\}`+closers) && has(`["']name["']:\s*["']`+tool+`["']`) && has(`["'](arguments|parameters|input)["']:`) ||
		has(`(^|\n|\|>)\s*(\[|print\(\w+\.)?`+tool+`\(\w+=.*\)`+closers))
}

// repeats notices a model that goes round in circles. A step is a reply's calls
// with their results. Any new step starts the count again, so a test that fails
// in the same way after each of many different edits is never a repeat.
type repeats struct {
	seen   map[[sha256.Size]byte]bool
	counts map[[sha256.Size]byte]int // since the last new step
	// These differ though the step does not. In a result: a time, as in "1 failed in 0.03s", and the
	// name of the file that holds a long output. In a call: the reason that the model gives.
	chance, wording *regexp.Regexp
}

func newRepeats() *repeats {
	return &repeats{map[[sha256.Size]byte]bool{}, map[[sha256.Size]byte]int{},
		regexp.MustCompile(`\d+\.\d+ ?m?s\b|/output-\d+\.log`), regexp.MustCompile(`"(reason|description)":\s*"([^"\\]|\\.)*"`)}
}

// check returns a setback if this step has been repeated too often, and whether it ends the turn.
func (r *repeats) check(calls []llm.ToolCall, results []llm.ToolResult) (s *setback, last bool) {
	var step []byte
	for i, call := range calls {
		step = fmt.Appendf(step, "%s\x00%s\x00%s\x00", call.Name, r.wording.ReplaceAllString(call.Args, ""), r.chance.ReplaceAllString(results[i].Text, ""))
		for _, p := range results[i].Media {
			step = append(step, p.Digest...)
		}
	}
	key := sha256.Sum256(step)
	if r.seen[key] {
		r.counts[key]++
	} else {
		r.seen[key] = true
		clear(r.counts)
	}
	n := r.counts[key]
	if n < warnRepeats {
		return nil, false
	}
	return &setback{
		"You keep making the same calls and getting the same results, and will be stopped if you go on. Try something else, " +
			"or say what blocks you. To wait for something, use one command that ends when it has happened.",
		fmt.Errorf("%w: the model repeats the same %s call with the same result; give it a hint with --continue, or use another model", gate.ErrLimit, calls[0].Name),
	}, n >= maxRepeats
}
