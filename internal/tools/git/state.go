package git

import (
	"context"
	"strings"

	"belay/internal/sandbox"
)

// A State sums up the repository.
type State struct {
	Repo             bool
	Branch, Upstream string
	Dirty            bool
	// Ignored lists, for a clean tree, files whose changes leave it clean, and with
	// a final slash whole directories. The paths are absolute.
	Ignored []string
}

// ReadState asks git, in the sandbox and with none of the repository's programs.
// Where git cannot tell, the state is dirty, since nothing shows that it is safe.
func ReadState(ctx context.Context, sb *sandbox.Sandbox) (State, error) {
	unknown := State{Repo: sb.Policy().Git().Dir != "", Dirty: true}
	r, err := openRepo(ctx, sb)
	if err != nil {
		return unknown, ctx.Err()
	}
	status := []string{"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=dirty"}
	out, err := r.exec(ctx, append(status, "--ignored=matching")...)
	if err == nil && out.Code != 0 {
		// Git refuses that flag under status.showUntrackedFiles=no.
		out, err = r.exec(ctx, status...)
	}
	if err != nil || out.Code != 0 {
		return unknown, err
	}
	return parseStatus(out.Stdout, r.top), nil
}

// parseStatus reads the records of porcelain v2, for the checkout at top.
func parseStatus(output, top string) State {
	state := State{Repo: true}
	// What follows the last NUL is empty, or was cut off.
	records := strings.Split(output, "\x00")
	for _, record := range records[:len(records)-1] {
		if branch, ok := strings.CutPrefix(record, "# branch.head "); ok {
			state.Branch = branch
		} else if upstream, ok := strings.CutPrefix(record, "# branch.upstream "); ok {
			state.Upstream = upstream
		} else if path, ok := strings.CutPrefix(record, "! "); ok {
			state.Ignored = append(state.Ignored, top+"/"+path)
		} else if !strings.HasPrefix(record, "#") {
			state.Dirty, state.Ignored = true, nil
			break
		}
	}
	return state
}
