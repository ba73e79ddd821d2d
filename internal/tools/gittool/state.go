package gittool

import (
	"context"
	"strings"

	"belay/internal/sandbox"
)

// A State sums up the repository, and names no file in it.
type State struct {
	Repo             bool
	Branch, Upstream string
	Dirty            bool
}

// ReadState asks git, in the sandbox and with none of the repository's programs.
// Where git cannot tell, the state is dirty, since nothing shows that it is safe.
func ReadState(ctx context.Context, sb *sandbox.Sandbox) (State, error) {
	unknown := State{Repo: sb.Policy().Git().Dir != "", Dirty: true}
	r, err := openRepo(ctx, sb)
	if err != nil {
		return unknown, ctx.Err()
	}
	out, err := r.exec(ctx, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=dirty")
	if err != nil || out.code != 0 {
		return unknown, err
	}
	state := State{Repo: true}
	for line := range strings.SplitSeq(strings.TrimSpace(out.stdout), "\n") {
		if branch, ok := strings.CutPrefix(line, "# branch.head "); ok {
			state.Branch = branch
		} else if upstream, ok := strings.CutPrefix(line, "# branch.upstream "); ok {
			state.Upstream = upstream
		} else if !strings.HasPrefix(line, "#") {
			state.Dirty = true
		}
	}
	return state, nil
}
