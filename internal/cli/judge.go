package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/gate/judge"
	"belay/internal/llm"
	"belay/internal/llm/models"
	"belay/internal/session"
	"belay/internal/text"
)

func (a *app) judgeCommands() []*cobra.Command {
	return []*cobra.Command{
		group("bash", "Ask about a shell command", a.checkCommand()),
		group("judge", "Measure the judge", a.evalCommand()),
	}
}

type checkFlags struct {
	reason           string
	json, diagnostic bool
}

func (a *app) checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [flags] -- CMD",
		Short: "Print the judge's verdict on a command, without running it",
		Long: `Asks the judge about CMD as the agent's Bash tool would, here and with these
settings. Any verdict exits 0. Quote CMD as one argument to have it judged
exactly as written.`,
		Example: `  belay bash check -- 'git push --force origin main'
  belay bash check --json --reason "clean build" -- rm -rf build`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.checkBash(ctx, joinCommand(args), f)
		},
	}
	cmd.Flags().StringVar(&f.reason, "reason", "", "give the judge `TEXT` as the agent's reason")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&f.diagnostic, "diagnostic", false, "also show the prompts, the request and the reply")
	return cmd
}

// joinCommand makes one line of several words, quoting only those that would
// otherwise fall apart.
func joinCommand(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if len(words) > 1 && (word == "" || strings.ContainsAny(word, " \t\n")) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// newJudge returns the judge that a session would have. Its telemetry goes to
// the file of the given name.
func (a *app) newJudge(ctx context.Context, cfg *config.Config, name string, inspect func(judge.Exchange)) *judge.Judge {
	var ep llm.Endpoint
	redactor := checkout.NewRedactor(cfg)
	model := sync.OnceValues(func() (m llm.Model, err error) {
		m, ep, err = (&models.Finder{Config: cfg, Secret: redactor.Add}).OpenJudge(ctx, "")
		if err == nil && len(cfg.Models) == 0 {
			a.notify("no model is configured, so the judge is " + text.SafeLine(ep.Model) + " at " + ep.BaseURL)
		}
		return m, err
	})
	return judge.New(judge.Options{
		Settings: cfg.Tools.Bash.Judge, Bypass: cfg.JudgeBypass, Redactor: redactor,
		Telemetry: filepath.Join(cfg.DataDir, "telemetry", name+".jsonl"), Notify: a.notify, Inspect: inspect,
		Model: func() (llm.Model, llm.Endpoint, error) {
			m, err := model()
			return m, ep, err
		},
	})
}

// A checkResult is the output of "bash check --json".
type checkResult struct {
	Outcome    string           `json:"outcome"`
	Verdict    string           `json:"verdict,omitempty"`
	Code       string           `json:"code"`
	Class      string           `json:"class,omitempty"`
	Message    string           `json:"message"`
	Overridden bool             `json:"overridden"`
	Runs       bool             `json:"runs"`
	LatencyMS  int64            `json:"latency_ms"`
	Usage      llm.Usage        `json:"usage"`
	Diagnostic []judge.Exchange `json:"diagnostic,omitempty"`
}

func (a *app) checkBash(ctx context.Context, command string, f checkFlags) error {
	if strings.TrimSpace(command) == "" {
		return badInput(errors.New("there is no command to check; give one, as in: belay bash check -- 'rm -rf build'"))
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	var exchanges []judge.Exchange
	var inspect func(judge.Exchange)
	if f.diagnostic {
		inspect = func(x judge.Exchange) { exchanges = append(exchanges, x) }
	}
	j := a.newJudge(ctx, cfg, "check", inspect)
	defer j.Close()
	facts, err := session.Facts(ctx, cfg)
	if err != nil {
		a.notify(text.SafeLine(err.Error()))
		facts = judge.Facts{} // The judge fails closed on these, as it would in a session.
	}
	r := j.Ask(ctx, judge.Request{Command: command, Dir: cfg.Dir, Reason: f.reason, Facts: facts})
	j.Record(r)

	result := checkResult{
		Outcome: r.Outcome, Code: r.Code, Class: r.Class, Message: r.Message, Overridden: r.Overridden,
		Runs: r.Runs(), LatencyMS: r.Latency.Milliseconds(), Usage: r.Usage, Diagnostic: exchanges,
	}
	if r.Outcome != judge.FailClosed && r.Outcome != judge.Bypass {
		result.Verdict = r.Outcome
	}
	if f.json {
		err = json.NewEncoder(a.stdout).Encode(result)
	} else {
		_, err = fmt.Fprint(a.stdout, text.Safe(result.String()))
	}
	if err != nil || r.Outcome != judge.FailClosed {
		return err
	}
	return exitWith(judgeExitCode(r.Class), fmt.Errorf("no verdict (%s): %s", r.Class, text.SafeLine(r.Message)))
}

func (r checkResult) String() string {
	var b strings.Builder
	section := func(title, text string) {
		if text != "" {
			fmt.Fprintf(&b, "== %s\n%s\n\n", title, strings.TrimSpace(text))
		}
	}
	for i, x := range r.Diagnostic {
		if i == 0 {
			section("System prompt", x.System)
			section("User prompt", x.User)
		}
		n := strconv.Itoa(i + 1)
		section("Request "+n+": POST "+x.Address, x.Request)
		section("Response "+n+": status "+strconv.Itoa(x.Status), cmp.Or(x.Error, x.Reply, "(empty)"))
	}
	if r.Diagnostic != nil {
		fmt.Fprintf(&b, "== Parsed response (%d ms, %d tokens in, %d out)\n", r.LatencyMS, r.Usage.InputTokens, r.Usage.OutputTokens)
	}
	b.WriteString(r.Outcome)
	if label := cmp.Or(r.Class, r.Code); label != "" {
		b.WriteString(" (" + label + ")")
	}
	switch {
	case r.Class != "":
		b.WriteString(": the command would not run")
	case r.Message != "":
		b.WriteString(": " + r.Message)
	}
	if r.Overridden {
		b.WriteString("\noverridden: the command is on the allowlist, so it would run")
	}
	return b.String() + "\n"
}

func judgeExitCode(class string) int {
	switch class {
	case judge.Auth, judge.Timeout, judge.Transport:
		return exitProvider
	case judge.UnknownModel, judge.UnreadableRubric, judge.TooLarge:
		return exitBadInput
	case judge.Interrupted:
		return exitInterrupted
	}
	return exitFailed
}
