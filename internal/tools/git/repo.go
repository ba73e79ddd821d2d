package git

import (
	"context"
	"errors"
	"strings"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/workspace"
)

// plainOutput holds the settings that make git print in the one shape that the tool can filter.
const plainOutput = `core.quotePath=false color.ui=false color.status=false color.branch=false log.diffMerges=separate log.follow=false
	diff.suppressBlankEmpty=false diff.noprefix=false diff.mnemonicPrefix=false status.submoduleSummary=false
	log.showSignature=false gpg.program= gpg.openpgp.program= gpg.x509.program= gpg.ssh.program=`

// A repo is the repository for the length of one call.
type repo struct {
	git    git.Runner
	policy *policy.Policy
	files  *workspace.Workspace
	top    string
	// ruledOut reports whether a rule keeps the model from reading a path.
	ruledOut func(path string) bool
	// blobs remembers which contents are secret.
	blobs map[string]bool
}

func openRepo(ctx context.Context, sb *sandbox.Sandbox) (*repo, error) {
	r := &repo{policy: sb.Policy(), blobs: map[string]bool{}}
	r.files = workspace.Open(r.policy, workspace.Options{IsSecretFile: sb.Guard().IsSecretFile})
	runner := sb.Git().With("--no-pager", "--no-replace-objects", "--no-literal-pathspecs")
	for setting := range strings.FieldsSeq(plainOutput) {
		runner = runner.With("-c", setting)
	}
	// Outside a working tree, diff would compare any two files.
	top, err := runner.Ask(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	if top == "" {
		return nil, errors.New("the working directory is not in a git working tree")
	}
	// A filter could put any file's content in a patch, under another name.
	r.top = top
	r.git, err = runner.Without(ctx, "filter")
	return r, err
}

func (r *repo) exec(ctx context.Context, args ...string) (git.Output, error) {
	return r.git.Run(ctx, git.Command{Args: args})
}
