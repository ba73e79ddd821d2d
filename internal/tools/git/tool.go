package git

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay/internal/llm"
	"belay/internal/sandbox"
	"belay/internal/tool"
)

const (
	timeout = 2 * time.Minute
	// maxText is how much of git's output the model reads.
	maxText = 48 << 10
)

// Tool returns the Git tool. Git runs in sb, read-only under any policy. For a
// cell, Result.Data holds the output with less cut from it.
// It withholds the files that hides picks, by absolute path.
func Tool(sb *sandbox.Sandbox, hides func(path string) bool) tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{
			Name:        "Git",
			Description: `Read the repository. args starts with status, diff, log, show, blame or branch, as in ["log","-5","--stat"]. Use Bash to change it.`,
			Schema:      json.RawMessage(`{"type":"object","properties":{"args":{"type":"array","items":{"type":"string"}}},"required":["args"]}`),
		},
		Parallel: true,
		Plan:     tool.Planner(func(_ tool.Call, a struct{ Args []string }) (tool.Action, error) { return plan(sb, hides, a.Args) }),
	}
}

func plan(sb *sandbox.Sandbox, hides func(string) bool, args []string) (tool.Action, error) {
	req, err := parse(args)
	if err != nil {
		return tool.Action{}, err
	}
	dir := sb.Policy().Dir()
	reads := []string{dir}
	for _, name := range slices.Concat(req.operands, req.paths) {
		if _, path, ok := splitObject(name); ok {
			name = path
		}
		reads = append(reads, absolute(dir, name))
	}
	return tool.Action{
		Effect: tool.Effect{Summary: "git " + strings.Join(args, " "), Reads: reads},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("git took more than %v; narrow the request", timeout))
			defer cancel()
			r, err := openRepo(ctx, sb)
			if err != nil {
				return tool.Result{}, err
			}
			// The gate has applied the rules to the paths that the call names, and a person may have approved one.
			r.ruledOut = func(path string) bool { return hides(path) && !slices.Contains(reads, path) }
			return r.run(ctx, req)
		},
	}, nil
}

func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

func (r *repo) run(ctx context.Context, req *request) (tool.Result, error) {
	argv, err := r.arguments(ctx, req)
	if err != nil {
		return tool.Result{}, err
	}
	out, err := r.exec(ctx, argv...)
	if err != nil {
		return tool.Result{}, err
	}
	whole := out.Stdout
	if out.Cut {
		whole = whole[:strings.LastIndexByte(whole, '\n')+1]
	}
	// A file shown whole has been checked by its name, and may itself be a patch.
	onlyFiles := req.command == "show" && len(req.operands) > 0 && !slices.ContainsFunc(req.operands, func(arg string) bool {
		_, _, ok := splitObject(arg)
		return !ok
	})
	if req.command != "status" && req.command != "blame" && req.command != "branch" && !onlyFiles {
		whole = strip(whole, func(s section) string { return r.withheld(ctx, s) })
	}
	if out.Cut {
		whole += cutNote
	}
	text := whole
	if len(text) > maxText {
		// At a line end, so that the redactor sees no half of a value.
		text = text[:strings.LastIndexByte(text[:maxText], '\n')+1] + cutNote
	}
	if strings.ContainsRune(text, 0) && req.command != "status" {
		text = "[The output is binary, so it is not shown.]\n"
	}
	if len(out.Stderr) > maxText {
		out.Stderr = out.Stderr[:strings.LastIndexByte(out.Stderr[:maxText], '\n')+1]
	}
	text = strings.ToValidUTF8(text+out.Stderr, "\ufffd")
	// With these options, a small status is an answer.
	failed := out.Code != 0 && (out.Code > 2 || !req.has("--exit-code", "--quiet", "--check"))
	if out.Code != 0 {
		text += fmt.Sprintf("[git exited with %d]\n", out.Code)
	}
	if text == "" {
		text = "[No output.]"
	}
	return tool.Result{Text: text, Data: whole, Failed: failed, ExitCode: &out.Code}, nil
}

const cutNote = "[The output is cut here. Narrow it with paths, -n or --stat.]\n"

// branchArguments only ever lists: after --list, a name is a pattern.
func branchArguments(req *request) ([]string, error) {
	patterns := slices.Concat(req.operands, req.paths)
	if req.has("--show-current") {
		return []string{"branch", "--show-current"}, nil
	}
	argv := []string{"branch", "--list", "--no-column"}
	for _, o := range req.options {
		// These take the next word, if there is one, as their commit.
		if slices.Contains([]string{"--merged", "--no-merged", "--contains", "--no-contains"}, o.name) && o.value == "" {
			if o.value = "=HEAD"; len(patterns) > 0 {
				o.value, patterns = "="+patterns[0], patterns[1:]
			}
		}
		argv = append(argv, o.String())
	}
	if len(patterns) > 0 && !req.has("--list", "-l") {
		return nil, refuse("The Git tool only lists branches. Put --list before a pattern, or use Bash to make a branch.")
	}
	return slices.Concat(argv, []string{"--"}, patterns), nil
}

// arguments checks req and returns what git is to be given.
func (r *repo) arguments(ctx context.Context, req *request) ([]string, error) {
	if req.command == "branch" {
		return branchArguments(req)
	}
	revs, paths, err := r.operands(ctx, req)
	if err != nil {
		return nil, err
	}
	paths = append(paths, req.paths...)
	if req.command == "blame" && len(paths) != 1 {
		return nil, fmt.Errorf("blame takes one file, not %d", len(paths))
	}
	for _, path := range paths {
		if err := r.checkPath(path, req.command == "blame"); err != nil {
			return nil, err
		}
	}
	argv := []string{req.command}
	for _, o := range req.options {
		argv = append(argv, o.String())
		if o.name != "-L" || req.command != "log" {
			continue
		}
		for _, path := range tracedPaths(o.value) {
			if path = absolute(r.policy.Dir(), path); r.mayBeSecret(path) {
				return nil, r.policy.SecretDenial(path)
			} else if r.ruledOut(path) {
				return nil, ruleRefusal(path)
			}
		}
	}
	switch req.command {
	case "status":
		argv = append(argv, "--ignore-submodules=dirty")
	case "blame":
		argv = append(argv, "--no-textconv")
	default:
		argv = append(argv, "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/",
			"--submodule=short", "--ignore-submodules=dirty")
		// A merge's patch must name the file in each parent, in case it was renamed.
		if req.has("-c", "--cc") || req.command == "show" && !req.has("-m", "--first-parent") {
			argv = append(argv, "--cc", "--combined-all-paths")
		}
	}
	if req.has("-S", "-G", "--check") {
		// These tell what a file holds without any patch that could be filtered.
		excludes, err := r.excludes(ctx, req, revs)
		if err != nil {
			return nil, err
		}
		if len(excludes) > 0 && req.has("--follow", "--full-diff") {
			return nil, refuse("With --follow or --full-diff, -S, -G and --check could reach a secret file, or one that a rule hides, in this repository. Leave that option out.")
		}
		if len(excludes) > 0 && len(paths) == 0 {
			paths = []string{":/"}
		}
		paths = append(paths, excludes...)
	}
	return slices.Concat(argv, revs, []string{"--"}, paths), nil
}
