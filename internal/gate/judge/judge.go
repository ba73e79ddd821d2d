// Package judge asks a model whether a shell command may run. Each question
// stands alone, with no tools and no history, and anything short of a
// well-formed verdict stops the command.
package judge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/internal/config"
	"belay/internal/llm"
	"belay/internal/llm/wire"
)

// A Redactor takes secrets out of text.
type Redactor interface{ String(text string) string }

// Options configure a Judge. Only Settings and Model are required.
type Options struct {
	Settings config.Judge
	// Bypass lets every command run unjudged, as does Settings.Enabled = false.
	Bypass bool
	// Model is called for each command, perhaps concurrently. It should return
	// the same Model each time, so that connections are reused.
	Model func() (llm.Model, llm.Endpoint, error)
	// Telemetry is the file to append records to.
	Telemetry string
	Redactor  Redactor
	// Notify is told, once, if telemetry cannot be written.
	Notify func(string)
	// Inspect is shown each call to the provider, when it has ended.
	Inspect func(Exchange)
}

// An Exchange is one call to the provider, with credentials taken out.
type Exchange struct {
	System  string `json:"system"`
	User    string `json:"user"`
	Address string `json:"address"`
	Request string `json:"request"` // the body; headers are never kept
	Status  int    `json:"status,omitempty"`
	Reply   string `json:"reply"`
	Error   string `json:"error,omitempty"`
}

// A Judge rules on commands. It is safe for concurrent use.
type Judge struct {
	opts Options
	log  telemetry
	// second is the unit of the settings' times.
	second time.Duration

	mu     sync.Mutex
	system string

	allowed sync.Map // its keys are allowances
}

// New returns a Judge. It opens nothing until it is asked.
func New(o Options) *Judge {
	return &Judge{opts: o, log: telemetry{path: o.Telemetry, notify: o.Notify}, second: time.Second}
}

// Ask rules on a command, and records each call that it makes to the provider.
func (j *Judge) Ask(ctx context.Context, req Request) Ruling {
	start, id := time.Now(), newID()
	r := j.rule(ctx, req, id)
	r.Overridden = r.Outcome == Block && slices.Contains(j.opts.Settings.Allowlist, req.Command)
	r.Code, r.Message = clip(j.redact(r.Code), maxCode), clip(j.redact(r.Message), maxMessage)
	r.id, r.logCode, r.Latency = id, loggable(r.Code, req), time.Since(start)
	return r
}

// Record writes the decision that was acted on. Call it once for each command.
func (j *Judge) Record(r Ruling) { j.log.write(decisionOf(r)) }

// Close closes the telemetry file.
func (j *Judge) Close() error { return j.log.close() }

func (j *Judge) redact(text string) string {
	if j.opts.Redactor == nil {
		return text
	}
	return j.opts.Redactor.String(text)
}

func (j *Judge) rule(ctx context.Context, req Request, id string) Ruling {
	switch {
	case j.opts.Bypass:
		return Ruling{Outcome: Bypass, Code: "environment", Message: "the judge is off (BELAY_JUDGE=off), so commands run unjudged"}
	case !j.opts.Settings.Enabled:
		return Ruling{Outcome: Bypass, Code: "settings", Message: "the judge is off (enabled = false under [tools.bash.judge]), so commands run unjudged"}
	case strings.TrimSpace(req.Command) == "":
		return failed(MissingContext, "the command is empty; give one")
	case req.Dir == "" || req.Facts.Sandbox == "":
		return failed(MissingContext, "the state of the working directory could not be read; check that it exists, and that git status works there")
	case len(req.Command) > maxCommand:
		return failed(TooLarge, "the command is longer than 256 KiB; put long text in a file with the Write tool")
	case j.opts.Model == nil:
		return failed(UnknownModel, "the judge has no model; set model under [tools.bash.judge]")
	}
	system, err := j.rubric()
	if err != nil {
		return failed(UnreadableRubric, "%v; fix or remove rubric_file under [tools.bash.judge]", err)
	}
	model, ep, err := j.opts.Model()
	if e, ok := errors.AsType[*llm.Error](err); ok && e.Kind == llm.KindAuth {
		return failed(Auth, "%v", err)
	} else if err != nil {
		return failed(UnknownModel, "%v", err)
	}
	r := j.consult(ctx, &question{id: id, model: model, ep: ep, req: &llm.Request{
		System:    system,
		Messages:  []*llm.Message{{Role: llm.User, Text: j.prompt(req)}},
		Schema:    []byte(verdictSchema),
		MaxTokens: outputLimit(ep),
		NoRetry:   true,
	}})
	r.Code, r.Message = wire.Scrub(r.Code, ep), wire.Scrub(r.Message, ep)
	return r
}

// outputLimit stops a model that rambles, and leaves room for one that thinks.
func outputLimit(ep llm.Endpoint) int {
	limit := 4096
	if ep.ReasoningEffort != "" && ep.ReasoningEffort != "none" {
		limit *= 4
	}
	for _, most := range []int{ep.MaxOutputTokens, ep.ContextWindow / 4} {
		if most > 0 {
			limit = min(limit, most)
		}
	}
	return limit
}
