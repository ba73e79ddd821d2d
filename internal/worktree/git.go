package worktree

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"belay/internal/policy"
)

// git runs the user's git with no hook and no file system monitor.
type git struct {
	path string
	env  []string
}

func findGit(p *policy.Policy) (git, error) {
	path, err := p.LookPath("git")
	if err != nil {
		return git{}, fmt.Errorf("--worktree needs git: %w", err)
	}
	// Variables such as GIT_DIR and GIT_INDEX_FILE would point git at the main checkout.
	env := slices.DeleteFunc(slices.Clone(p.Environ()), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_CONFIG_") && !strings.HasPrefix(v, "GIT_EXEC_PATH=")
	})
	return git{path, append(env, "GIT_TERMINAL_PROMPT=0")}, nil
}

func (g git) getenv(name string) string {
	for _, v := range slices.Backward(g.env) {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
}

func (g git) run(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, g.path, append([]string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Env = dir, g.env
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("git: %q", strings.TrimSpace(string(failure.Stderr)))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// withoutFilters returns the options that turn off every filter configured for dir.
func (g git) withoutFilters(ctx context.Context, dir string) (args []string, err error) {
	keys, err := g.run(ctx, dir, "config", "--list", "--name-only", "-z")
	if err != nil {
		return nil, err
	}
	for key := range strings.SplitSeq(keys, "\x00") {
		if !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") { // -c would cut the name there
			return nil, fmt.Errorf("the git setting %q cannot be turned off for a worktree: rename that filter", key)
		}
		args = append(args, "-c", key+"=")
	}
	return args, nil
}
