package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

const (
	// maxBlobChecks bounds the contents that one call looks into. Past it, a file
	// that may be secret counts as one.
	maxBlobChecks = 100
	emptyTreeSHA1 = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
)

// operands tells revisions from paths, and refuses any revision that is neither a commit
// nor REV:PATH.
func (r *repo) operands(ctx context.Context, req *request) (revs, paths []string, err error) {
	commits := 0
	for _, arg := range req.operands {
		if rev, path, ok := splitObject(arg); ok {
			id, err := r.object(ctx, req.command, rev, path)
			if err != nil {
				return nil, nil, err
			}
			revs = append(revs, id)
			continue
		}
		if r.policy.StoredKind(arg) == secret.Always || filepath.IsAbs(arg) || strings.HasPrefix(arg, "../") {
			// This gives the reason. Git would only say that it does not know the name.
			if err := r.checkPath(arg, false); err != nil {
				return nil, nil, err
			}
		}
		ids, err := r.commits(ctx, arg)
		if err != nil {
			return nil, nil, err
		}
		if ids == 0 {
			paths = append(paths, arg)
			continue
		}
		if strings.Contains(arg, "...") {
			ids = 2 // The rest are merge bases.
		}
		revs, commits = append(revs, arg), commits+ids
	}
	if req.command == "diff" && commits > 2 {
		return nil, nil, errors.New("diff takes at most two commits here; use show for a merge")
	}
	return revs, paths, nil
}

// commits returns how many commits arg stands for, and 0 if it is a path.
func (r *repo) commits(ctx context.Context, arg string) (int, error) {
	if arg == emptyTreeSHA1 {
		return 1, nil
	}
	out, err := r.git.Ask(ctx, "rev-parse", arg)
	if err != nil {
		return 0, err
	}
	peel := []string{"rev-parse"}
	for id := range strings.SplitSeq(out, "\n") {
		if id = strings.TrimPrefix(id, "^"); len(id) < 40 || !git.IsHex(id) {
			return 0, nil
		}
		peel = append(peel, id+"^{commit}")
	}
	peeled, err := r.exec(ctx, peel...)
	if err == nil && peeled.Code != 0 {
		err = refuse("%s is not a commit. The Git tool takes no blob or tree by its id, since that could be a secret file: name it as REV:PATH.", arg)
	}
	return len(peel) - 1, err
}

// object returns the id of what is at path in the commit rev, or in the index.
// It looks the path up itself, since git can read REV:PATH in other ways too.
func (r *repo) object(ctx context.Context, command, rev, path string) (string, error) {
	if command != "show" && command != "diff" {
		return "", refuse(`%s does not take REV:PATH. Give the revision, then "--", then the path.`, command)
	}
	stage := "0"
	if rev == "" && len(path) > 1 && path[1] == ':' && strings.Contains("0123", path[:1]) {
		stage, path = path[:1], path[2:]
	}
	full := filepath.Join(r.top, path)
	if hasAnyPrefix(path+"/", "./", "../") {
		full = filepath.Join(r.policy.Dir(), path)
	}
	rel, inside := strings.CutPrefix(full+"/", r.top+"/")
	if rel = strings.TrimSuffix(rel, "/"); !inside {
		return "", outside(path)
	}
	if r.ruledOut(full) {
		return "", ruleRefusal(full)
	}
	list := []string{"ls-files", "-z", "--stage", "--full-name", "--", ":(top,literal)" + rel}
	if rev != "" {
		commit, err := r.git.Ask(ctx, "rev-parse", "--verify", "--end-of-options", rev+"^{commit}")
		if err != nil || !git.IsHex(commit) {
			return "", refuse("%s is not a commit. In REV:PATH, the path must start at the top of a commit.", rev)
		}
		if rel == "" {
			return commit + "^{tree}", nil
		}
		list = []string{"ls-tree", "-z", "--full-tree", commit, "--", ":(literal)" + rel}
	}
	out, err := r.git.Ask(ctx, list...)
	if err != nil {
		return "", err
	}
	named := r.policy.StoredKind(full) == secret.Always
	for entry := range strings.SplitSeq(out, "\x00") {
		// "MODE TYPE ID\tPATH" from a commit, "MODE ID STAGE\tPATH" from the index.
		info, name, _ := strings.Cut(entry, "\t")
		f := strings.Fields(info)
		if name != rel || len(f) != 3 || rev == "" && f[2] != stage {
			continue
		}
		id := f[2]
		if rev == "" {
			id = f[1]
		}
		switch {
		case f[1] == "tree" && command == "diff":
			return "", refuse(`diff does not take a directory as REV:PATH. Give the commits, then "--", then the path.`)
		case f[1] != "tree" && (named || r.secretBlob(ctx, full, id)):
			return "", r.policy.SecretDenial(full)
		}
		return id, nil
	}
	if named {
		return "", r.policy.SecretDenial(full)
	}
	return "", fmt.Errorf("%s:%s does not exist; the path starts at the top of the repository, or with ./", rev, path)
}

func outside(path string) error {
	return refuse("%s is outside the repository, and the Git tool reads nothing else. Use Read.", path)
}

func ruleRefusal(path string) error {
	return refuse("A rule in the user's settings keeps %s from being read, now or as it was.", path)
}

// checkPath refuses a path that is a secret, or that would make diff compare
// files outside the repository. With whole, git is going to print the file.
func (r *repo) checkPath(path string, whole bool) error {
	full := absolute(r.policy.Dir(), path)
	if !safefile.Within(full, r.top) {
		return outside(path)
	}
	if whole && r.mayBeSecret(full) {
		return r.policy.SecretDenial(full)
	}
	if denial := r.denial(full); denial != nil && (whole || denial.Kind == policy.KindSecret) {
		return denial
	}
	return nil
}

// denial returns what the file tools would say against reading path today.
func (r *repo) denial(path string) *policy.Denial {
	_, err := r.files.ReadFile(path, 0)
	denial, _ := errors.AsType[*policy.Denial](err)
	return denial
}

// mayBeSecret reports whether some content would make a file of this name secret.
func (r *repo) mayBeSecret(path string) bool { return r.policy.StoredKind(path) != secret.Ordinary }

// secretBlob reports whether the content id makes a file at path a secret.
func (r *repo) secretBlob(ctx context.Context, path, id string) bool {
	if !r.mayBeSecret(path) {
		return false
	}
	if is, known := r.blobs[path+id]; known || len(r.blobs) == maxBlobChecks {
		return is || !known
	}
	out, err := r.exec(ctx, "cat-file", "blob", id)
	// A content that git lacks is the working tree's, which is checked by itself.
	r.blobs[path+id] = err != nil || r.policy.StoredKind(path).IsSecret([]byte(out.Stdout))
	return r.blobs[path+id]
}

// withheld returns the note that stands in for a section, or "" if it may be shown.
func (r *repo) withheld(ctx context.Context, s section) string {
	if slices.ContainsFunc(s.paths, func(name string) bool { return r.ruledOut(filepath.Join(r.top, name)) }) {
		return ruleNote
	}
	if r.secretSection(ctx, s) {
		return secretNote
	}
	return ""
}

func (r *repo) secretSection(ctx context.Context, s section) bool {
	return slices.ContainsFunc(s.paths, func(name string) bool {
		path := filepath.Join(r.top, name)
		if r.policy.StoredKind(path) == secret.Always {
			return true
		}
		if d := r.denial(path); d != nil && (d.Kind == policy.KindSecret || d.Kind == policy.KindOwn) {
			return true
		}
		return r.mayBeSecret(path) && (len(s.blobs) == 0 || slices.ContainsFunc(s.blobs, func(id string) bool { return r.secretBlob(ctx, path, id) }))
	})
}

// excludes returns pathspecs that leave out every file within the reach of
// req that may be withheld. They do not depend on what is searched for.
func (r *repo) excludes(ctx context.Context, req *request, revs []string) ([]string, error) {
	list := []string{"log", "--all", "--reflog", "--root", "-m", "--format=", "--diff-filter=A"}
	if req.command == "diff" {
		list = []string{"diff", "--ignore-submodules"}
		for _, o := range req.options {
			if o.name == "--cached" || o.name == "--staged" || o.name == "--merge-base" {
				list = append(list, o.name)
			}
		}
	}
	out, err := r.git.Ask(ctx, slices.Concat(list, []string{"--name-only", "-z", "--no-renames", "--no-relative"}, revs, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	var excludes []string
	for name := range strings.SplitSeq(out, "\x00") {
		if path := filepath.Join(r.top, name); name != "" && (r.mayBeSecret(path) || r.ruledOut(path)) {
			excludes = append(excludes, ":(top,literal,exclude)"+name)
		}
	}
	slices.Sort(excludes)
	return slices.Compact(excludes), nil
}
