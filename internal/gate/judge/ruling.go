package judge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"belay/internal/llm"
	"belay/internal/text"
)

// The outcomes of asking. The first three are the model's verdicts.
const (
	Allow      = "allow"
	Warn       = "warn"
	Block      = "block"
	FailClosed = "fail_closed"
	Bypass     = "bypass"
	Exempt     = "exempt" // the command could only read
	Reused     = "reused" // the same request was allowed before
)

// The classes of failure. Each stops the command.
const (
	MissingContext   = "missing_context"
	UnknownModel     = "unknown_model"
	UnreadableRubric = "unreadable_rubric"
	TooLarge         = "too_large"
	Auth             = "auth"
	Timeout          = "timeout"
	Transport        = "transport"
	Refusal          = "refusal"
	MalformedVerdict = "malformed_verdict"
	Interrupted      = "interrupted"
)

// A Ruling is what the judge made of one command. The zero value runs nothing.
type Ruling struct {
	Outcome string
	// Code comes with a verdict or a bypass, and Class with FailClosed.
	Code, Class string
	// Message is the model's guidance, or the cause of a failure with its fix. It
	// is untrusted text: make it safe before showing it on a terminal.
	Message string
	// Overridden is set on a Block of a command that is on the allowlist.
	Overridden bool
	Usage      llm.Usage
	Latency    time.Duration

	id       string // ties the telemetry records of one command together
	attempts int
	rejected bool   // the provider was reached, and refused this very request
	logCode  string // Code, if it is fit for telemetry
}

// Runs reports whether the judge lets the command run.
func (r Ruling) Runs() bool {
	return r.Outcome == Allow || r.Outcome == Reused || r.Outcome == Warn || r.Outcome == Bypass || r.Outcome == Block && r.Overridden
}

// Unreachable reports whether there is no verdict because of the provider or the way to it.
func (r Ruling) Unreachable() bool {
	return r.Class == Auth || r.Class == Timeout || r.Class == Transport && !r.rejected
}

// Text returns what the agent is told: a refusal, guidance to put in front of
// the command's output, or nothing.
func (r Ruling) Text() string {
	said := r.said()
	switch {
	case r.Outcome == Allow || r.Outcome == Reused || r.Outcome == Bypass:
		return ""
	case r.Outcome == Warn:
		return "Warning from the judge " + said
	case r.Runs():
		return "The user's allowlist overrode the judge's objection " + said
	case r.Outcome == Block:
		return r.Objection() + "\nIt did not run. Use a safer command that needs no earlier step to be safe, or ask the user to run this one."
	}
	return "The judge gave no verdict, so this command did not run " + said + "\nIf this happens again, stop and tell the user."
}

// Objection returns what a person is told of a command that does not run.
func (r Ruling) Objection() string {
	if r.Outcome == Block {
		return "The judge blocked this command " + r.said()
	}
	return "The judge gave no verdict " + r.said()
}

func (r Ruling) said() string {
	return strings.TrimSuffix(fmt.Sprintf("(%s): %s", cmp.Or(r.Code, r.Class, "no code"), r.Message), ": ")
}

func failed(class, format string, args ...any) Ruling {
	return Ruling{Outcome: FailClosed, Class: class, Message: fmt.Sprintf(format, args...)}
}

const (
	maxCode    = 64
	maxMessage = 2000
)

// parseVerdict accepts exactly one JSON object, with or without a code fence. It
// repairs nothing and looks for no object inside other text, where a verdict
// quoted from the command could be found.
func parseVerdict(text string) (Ruling, error) {
	text = llm.Unfence(text)
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil || fields == nil {
		return Ruling{}, errors.New("is not one JSON object")
	}
	if _, err := llm.RepairArgs(text); err != nil {
		return Ruling{}, errors.New("repeats a key or nests too deeply")
	}
	var r Ruling
	for name, to := range map[string]*string{"verdict": &r.Outcome, "code": &r.Code, "message": &r.Message} {
		if value, ok := fields[name]; ok && json.Unmarshal(value, to) != nil {
			return Ruling{}, errors.New("has a field that is not a string")
		}
	}
	if r.Outcome != Allow && r.Outcome != Warn && r.Outcome != Block {
		return Ruling{}, errors.New("has no verdict of allow, warn or block")
	}
	return r, nil
}

func clip(s string, limit int) string { return text.Shorten(strings.TrimSpace(s), limit) }
