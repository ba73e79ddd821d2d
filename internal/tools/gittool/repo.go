package gittool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/workspace"
)

// inert holds the settings that keep git from starting a program, reaching the
// network or printing a patch in another shape.
const inert = `core.fsmonitor=false core.hooksPath=/dev/null core.quotePath=false color.ui=false color.status=false protocol.allow=never
	gpg.program= gpg.openpgp.program= gpg.x509.program= gpg.ssh.program= log.showSignature=false log.diffMerges=separate log.follow=false
	diff.suppressBlankEmpty=false diff.noprefix=false diff.mnemonicPrefix=false status.submoduleSummary=false`

// A repo is the repository for the length of one call.
type repo struct {
	sb     *sandbox.Sandbox
	policy *policy.Policy
	files  *workspace.Workspace
	// git is the program, with the options that go before any command.
	git []string
	top string
	// blobs remembers which contents are secret.
	blobs map[string]bool
}

func openRepo(ctx context.Context, sb *sandbox.Sandbox) (*repo, error) {
	r := &repo{sb: sb, policy: sb.Policy(), blobs: map[string]bool{}}
	var opts workspace.Options
	if g := sb.Guard(); g != nil {
		opts.IsSecretFile = g.IsSecretFile
	}
	r.files = workspace.Open(r.policy, opts)
	program, err := r.policy.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("the Git tool needs git: %w", err)
	}
	r.git = []string{program, "--no-pager", "--no-optional-locks", "--no-replace-objects"}
	for setting := range strings.FieldsSeq(inert) {
		r.git = append(r.git, "-c", setting)
	}
	// Outside a working tree, diff would compare any two files.
	if r.top, err = r.ask(ctx, "rev-parse", "--show-toplevel"); err != nil {
		return nil, err
	}
	if r.top == "" {
		return nil, errors.New("the working directory is not in a git working tree")
	}
	keys, err := r.ask(ctx, "config", "-z", "--name-only", "--list")
	if err != nil {
		return nil, err
	}
	for key := range strings.SplitSeq(keys, "\x00") {
		if !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") {
			return nil, fmt.Errorf("git's setting %q cannot be switched off, so the Git tool does not run; use Bash", key)
		}
		r.git = append(r.git, "-c", key+"=")
	}
	return r, nil
}

type output struct {
	stdout, stderr string
	code           int
	cut            bool
}

func (r *repo) exec(ctx context.Context, args ...string) (output, error) {
	stdout, stderr, exit, err := r.sb.Output(ctx, sandbox.Command{
		Argv: append(r.git[:len(r.git):len(r.git)], args...), Dir: r.policy.Dir(), ReadOnly: true, Confined: true,
		Env: []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_TERMINAL_PROMPT=0", "GIT_LITERAL_PATHSPECS=0"},
	}, maxOutput)
	if ctx.Err() != nil {
		return output{}, context.Cause(ctx)
	}
	if len(stderr) > maxText {
		stderr = stderr[:strings.LastIndexByte(string(stderr[:maxText]), '\n')+1]
	}
	return output{string(stdout), string(stderr), exit.Code, exit.Truncated}, err
}

// ask runs git for the tool's own sake, and needs its whole answer.
func (r *repo) ask(ctx context.Context, args ...string) (string, error) {
	out, err := r.exec(ctx, args...)
	switch {
	case err != nil:
		return "", err
	case out.cut:
		return "", errors.New("git's answer is too long to be checked for secrets; narrow the request, or use Bash")
	case out.code != 0:
		return "", fmt.Errorf("git: %s", strings.TrimSpace(out.stderr))
	}
	return strings.TrimSuffix(out.stdout, "\n"), nil
}
