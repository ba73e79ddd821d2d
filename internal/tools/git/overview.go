package git

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"belay/internal/git"
	"belay/internal/sandbox"
)

// Overview returns the branch with its upstream, and what is uncommitted, as `git status --short`
// gives them. It leaves out the files that hides picks.
func Overview(ctx context.Context, sb *sandbox.Sandbox, hides func(path string) bool) (branch string, changes []string, err error) {
	// The first request waits for this, so it does without openRepo's extra run of git.
	runner, err := sb.Git().Without(ctx, "filter")
	if err != nil {
		return "", nil, err
	}
	out, err := runner.Run(ctx, git.Command{Args: []string{"status", "--porcelain", "-z", "--branch", "--no-renames", "--ignore-submodules=dirty"}})
	if err != nil {
		return "", nil, err
	} else if out.Code != 0 {
		return "", nil, errors.New(out.Stderr)
	}
	records := strings.Split(out.Stdout, "\x00")
	for _, record := range records[:len(records)-1] {
		if name, ok := strings.CutPrefix(record, "## "); ok {
			branch = name
		} else if len(record) > 3 && !hides(filepath.Join(sb.Policy().Root(), record[3:])) {
			changes = append(changes, strings.TrimSpace(record))
		}
	}
	return branch, changes, nil
}
