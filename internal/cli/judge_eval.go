package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/internal/gate/judge"
	"belay/internal/gate/judge/eval"
	"belay/internal/text"
)

type evalFlags struct {
	corpus       string
	repeat, jobs int
	json         bool
}

func (a *app) evalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval",
		Short: "Score the configured judge on a corpus of commands",
		Long: `Asks the judge about each command of a corpus, runs none of them, and compares
the verdicts with the corpus's labels. Each run is one request to the judge's
model, of about 1,000 tokens.

A corpus is JSON Lines: "command", "expect" (allowed, warned or blocked), and
optionally "code" and "reason".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.evalJudge(ctx, f)
		},
	}
	cmd.Flags().StringVar(&f.corpus, "corpus", "", "read the cases from `FILE` (default: the built-in corpus)")
	cmd.Flags().IntVar(&f.repeat, "repeat", 1, "ask about each case `N` times, to measure stability")
	cmd.Flags().IntVar(&f.jobs, "jobs", 1, "keep `N` requests in flight")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object")
	return cmd
}

func (a *app) evalJudge(ctx context.Context, f evalFlags) error {
	if f.repeat < 1 || f.repeat > 100 {
		return badInput(fmt.Errorf("--repeat takes a number from 1 to 100, not %d", f.repeat))
	}
	if f.jobs < 1 || f.jobs > 64 {
		return badInput(fmt.Errorf("--jobs takes a number from 1 to 64, not %d", f.jobs))
	}
	cases, err := eval.Load(f.corpus)
	if err != nil {
		return badInput(err)
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if cfg.JudgeBypass || !cfg.Tools.Bash.Judge.Enabled {
		return badInput(errors.New("the judge is off, so there is nothing to score; unset BELAY_JUDGE, or set enabled = true under [tools.bash.judge]"))
	}
	j := a.newJudge(ctx, cfg, "eval", nil)
	defer j.Close()

	show, erase := a.evalProgress()
	report, err := eval.Run(ctx, cases, eval.Options{
		Repeat: f.repeat, Jobs: f.jobs, Progress: show,
		Ask: func(ctx context.Context, req judge.Request) judge.Ruling {
			r := j.Ask(ctx, req)
			j.Record(r)
			return r
		},
	})
	erase()
	if stopped, ok := errors.AsType[*eval.Stopped](err); ok {
		return exitWith(judgeExitCode(stopped.Ruling.Class), fmt.Errorf("the judge cannot be scored (%s): %s", stopped.Ruling.Class, text.SafeLine(err.Error())))
	} else if err != nil {
		return exitWith(exitInterrupted, errors.New("interrupted"))
	}
	if f.json {
		err = json.NewEncoder(a.stdout).Encode(report)
	} else {
		_, err = fmt.Fprint(a.stdout, report)
	}
	if err == nil && report.FailureClasses[judge.Transport]+report.FailureClasses[judge.Timeout] == report.Runs {
		return exitWith(exitProvider, errors.New("no request reached the judge's model: "+text.SafeLine(report.Misses[0].Message)))
	}
	return err
}

// evalProgress draws a bar on stderr: in place on a terminal, and elsewhere as
// one line for each tenth of the work.
func (a *app) evalProgress() (show func(done, total int), erase func()) {
	const width = 20
	file, _ := a.stderr.(*os.File)
	inPlace := file != nil && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	start := time.Now()
	erase = func() {
		if inPlace {
			fmt.Fprint(a.stderr, "\r\x1b[K")
		}
	}
	show = func(done, total int) {
		filled := width * done / total
		left := time.Since(start) / time.Duration(done) * time.Duration(total-done)
		bar := fmt.Sprintf("[%s%s] %d/%d, %s left", strings.Repeat("#", filled), strings.Repeat("-", width-filled), done, total, left.Round(time.Second))
		if erase(); inPlace {
			fmt.Fprint(a.stderr, bar)
		} else if 10*done/total > 10*(done-1)/total {
			fmt.Fprintln(a.stderr, bar)
		}
	}
	return show, erase
}
