package harness

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"belay/internal/llm/script"
	"belay/internal/testenv"
)

// Commands are further commands for scripts.
type Commands = map[string]func(ts *testscript.TestScript, neg bool, args []string)

// Scripts runs each .txtar file in dir as a parallel subtest.
func Scripts(t *testing.T, dir string, extra ...Commands) {
	testenv.Need(t, "git")
	cmds := Commands{
		"belay": cmdBelay, "exits": cmdExits, "model": cmdModel, "settings": cmdSettings, "expand": cmdExpand,
		"sent": cmdSent, "requests": cmdRequests, "await": cmdAwait, "need": cmdNeed,
	}
	for _, more := range extra {
		maps.Copy(cmds, more)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir, Setup: setup, Cmds: cmds, RequireUniqueNames: true,
		Condition: func(cond string) (bool, error) {
			if cond != "root" {
				return false, fmt.Errorf("unknown condition %q", cond)
			}
			return os.Geteuid() == 0, nil
		},
	})
}

// A stage is the state of one script.
type stage struct {
	Layout
	t     testing.TB
	model *script.Server
	// asked and judged count the requests before the last "model" command.
	asked, judged int
}

type stageKey struct{}

func stageOf(ts *testscript.TestScript) *stage { return ts.Value(stageKey{}).(*stage) }

func (s *stage) requests() []script.Request { return s.model.Requests()[s.asked:] }

func (s *stage) judgings() []script.Request { return s.model.Judged()[s.judged:] }

func setup(env *testscript.Env) error {
	s := &stage{Layout: layoutIn(env.WorkDir), t: env.T().(testing.TB), model: &script.Server{}}
	if err := s.model.Start(); err != nil {
		return err
	}
	env.Defer(func() {
		s.model.Close()
		if err := finish(s.model); err != nil && !s.t.Skipped() {
			s.t.Error(err)
		}
	})
	env.Values[stageKey{}], env.Cd = s, s.Repo
	env.Vars = append(env.Vars, s.environ(s.model.URL())...)
	settings, err := os.ReadFile(filepath.Join(s.Config, "settings.toml"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return errors.Join(markExecutable(s.Work), s.create(), s.writeSettings(string(settings), env.Getenv))
}

func markExecutable(dir string) error {
	return filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.HasPrefix(data, []byte("#!")) {
			return os.Chmod(path, 0o755)
		}
		return err
	})
}

func usage(ts *testscript.TestScript, ok bool, form string) {
	if !ok {
		ts.Fatalf("usage: %s", form)
	}
}

func cmdBelay(ts *testscript.TestScript, neg bool, args []string) {
	switch err := ts.Exec(Binary(), args...); {
	case err != nil && !neg:
		ts.Fatalf("belay failed: %v", err)
	case err == nil && neg:
		ts.Fatalf("belay succeeded, and should have failed")
	}
}

func cmdExits(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) >= 2, "exits N PROGRAM ARG...")
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// workFile reads a file named relative to $WORK, wherever the script is.
func workFile(ts *testscript.TestScript, name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(stageOf(ts).Work, name)
	}
	return ts.ReadFile(name)
}

func cmdModel(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "model FILE")
	s := stageOf(ts)
	s.asked, s.judged = len(s.model.Requests()), len(s.model.Judged())
	s.model.SetJudge(nil)
	ts.Check(load(s.model, expand(workFile(ts, args[0]), ts.Getenv)))
}

func cmdSettings(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "settings FILE")
	ts.Check(stageOf(ts).writeSettings(workFile(ts, args[0]), ts.Getenv))
}

func cmdExpand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "expand FILE...")
	for _, name := range args {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(expand(ts.ReadFile(name), ts.Getenv)), 0o644))
	}
}

func cmdSent(ts *testscript.TestScript, neg bool, args []string) {
	const form = "[!] sent system|tools|input|judge|all REGEXP"
	usage(ts, len(args) == 2, form)
	s := stageOf(ts)
	requests := s.requests()
	switch args[0] {
	case "judge":
		requests = s.judgings()
	case "all":
		requests = append(s.judgings(), requests...)
	}
	if len(requests) == 0 {
		ts.Fatalf("no such request was sent")
	}
	var text string
	switch last := requests[len(requests)-1]; args[0] {
	case "system":
		text = last.System
	case "tools":
		text = strings.Join(last.Tools, "\n")
	case "input":
		text = last.Input
	case "judge", "all":
		text = allText(requests)
	default:
		usage(ts, false, form)
	}
	re, err := regexp.Compile("(?m)" + args[1])
	ts.Check(err)
	if re.MatchString(text) == neg {
		ts.Fatalf("match for %#q is %t in what was sent:\n%s", args[1], neg, text)
	}
}

func cmdRequests(ts *testscript.TestScript, neg bool, args []string) {
	requests := stageOf(ts).requests()
	if len(args) == 2 && args[0] == "judge" {
		requests, args = stageOf(ts).judgings(), args[1:]
	}
	usage(ts, !neg && len(args) == 1, "requests [judge] N")
	if strconv.Itoa(len(requests)) != args[0] {
		ts.Fatalf("%d requests, want %s", len(requests), args[0])
	}
}

func cmdAwait(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "await FILE | await N")
	ready := func() bool {
		_, err := os.Lstat(ts.MkAbs(args[0]))
		return err == nil
	}
	if n, err := strconv.Atoi(args[0]); err == nil {
		ready = func() bool { return len(stageOf(ts).requests()) >= n }
	}
	if !testenv.Poll(ready) {
		ts.Fatalf("gave up waiting for %s", args[0])
	}
}

func cmdNeed(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "need PROGRAM...")
	for _, name := range args {
		if name != "full" {
			testenv.Need(stageOf(ts).t, name)
			continue
		}
		_ = ts.Exec(Binary(), "doctor", "--json") // a shortfall is in the report, whatever the exit code
		if why := notFull(ts.ReadFile("stdout")); why != "" {
			testenv.Skip(stageOf(ts).t, why)
		}
	}
}
