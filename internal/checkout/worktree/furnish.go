package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox"
	"belay/internal/text"
)

const includeFile = ".worktreeinclude"

// NeedsFurnishing reports whether the checkout of p has anything that a plain worktree would lack.
func NeedsFurnishing(p *policy.Policy) bool {
	return exists(p.Root()+"/"+includeFile) || exists(p.Git().Dir+"/modules") || exists(p.Git().CommonDir+"/lfs/objects")
}

const maxInclude = 64 << 10

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Furnish gives the worktree the submodules and LFS files that its origin has, and the ignored files that
// .worktreeinclude lists. from and to are the two checkouts' sandboxes, in which git runs; nothing is fetched.
// The worktree can be used after an error. Close both sandboxes, and then call Settle.
func (w *Worktree) Furnish(ctx context.Context, from, to *sandbox.Sandbox) error {
	errs := []error{w.submodules(ctx, to.Git(), w.Root, from.Policy().Git().Dir, 0)}
	if exists(from.Policy().Git().CommonDir + "/lfs/objects") {
		if _, err := to.Git().Do(ctx, git.Command{Args: []string{"lfs", "checkout"}, Dir: w.Root, Writes: true}); err != nil {
			errs = append(errs, fmt.Errorf("the worktree's Git LFS files are only pointers: %w", err))
		}
	}
	if exists(filepath.Join(from.Policy().Root(), includeFile)) {
		if err := w.include(ctx, from, to); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", includeFile, err))
		}
	}
	return errors.Join(errs...)
}

// Settle takes the worktree as it is now for one that holds no work.
func (w *Worktree) Settle() error { return w.prepare() }

// submodules clones into dir each of its submodules that the git directory origin has a copy of.
func (w *Worktree) submodules(ctx context.Context, r git.Runner, dir, origin string, depth int) error {
	const maxDepth = 8
	var errs []error
	for _, s := range git.ReadConfig(filepath.Join(dir, ".gitmodules")) {
		name, path := s.Sub, s.Value
		source := filepath.Join(origin, "modules", name)
		if s.Section != "submodule" || s.Key != "path" || !filepath.IsLocal(name) || !filepath.IsLocal(path) || !exists(source+"/HEAD") || depth == maxDepth {
			continue
		}
		run := func(dir string, args ...string) error {
			_, err := r.Do(ctx, git.Command{Args: args, Dir: dir, Writes: true, Env: []string{"GIT_ALLOW_PROTOCOL=file"}})
			return err
		}
		err := run(dir, "-c", "submodule."+name+".url="+source, "-c", "submodule."+name+".active=true", "submodule", "update", "--checkout", "--", path)
		if url, unknown := r.Ask(ctx, "config", "--file", source+"/config", "remote.origin.url"); err == nil && unknown == nil {
			err = run(filepath.Join(dir, path), "remote", "set-url", "--", "origin", url)
			if err == nil && depth > 0 { // the top level's are registered in the configuration that worktrees share
				err = run(dir, "config", "--", "submodule."+name+".url", url)
			}
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("the worktree lacks the submodule %s: %w", path, err))
		} else {
			errs = append(errs, w.submodules(ctx, r, filepath.Join(dir, path), source, depth+1))
		}
	}
	return errors.Join(errs...)
}

// include copies the files that git ignores and the include file lists. A repository writes that
// file, so a secret stays behind unless its copy is a secret too.
func (w *Worktree) include(ctx context.Context, from, to *sandbox.Sandbox) error {
	root := from.Policy().Root()
	list := func(args ...string) ([]string, error) {
		out, err := from.Git().Do(ctx, git.Command{Args: append([]string{"ls-files", "-z", "--others", "--ignored"}, args...), Dir: root})
		return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
	}
	patterns, err := readPatterns(filepath.Join(root, includeFile))
	if len(patterns) == 0 {
		return err
	}
	listed, err := list(patterns...)
	ignored, err2 := list("--exclude-standard", "--directory")
	if err := cmp.Or(err, err2, from.Guard().Sync(ctx)); err != nil {
		return err
	}
	target, err := os.OpenRoot(w.Root)
	if err != nil {
		return err
	}
	defer target.Close()
	var secrets []string
	var errs []error
	for _, name := range listed {
		if !slices.ContainsFunc(ignored, func(i string) bool { return name == i || strings.HasSuffix(i, "/") && strings.HasPrefix(name, i) }) {
			continue
		}
		source := filepath.Join(root, name)
		info, err := copyInto(target, name, source)
		if errs = append(errs, err); info != nil && (from.Guard().IsSecretFile(info) || from.Policy().IsSecret(source)) {
			secrets = append(secrets, name)
		}
	}
	searched := to.Guard().Sync(ctx)
	for _, name := range secrets {
		if info, err := target.Lstat(name); err == nil && (searched != nil || !to.Guard().IsSecretFile(info) && !to.Policy().IsSecret(filepath.Join(w.Root, name))) {
			errs = append(errs, fmt.Errorf("%s is a secret, and is left out because its copy would be none; name it in secrets.deny", name), target.Remove(name))
		}
	}
	return errors.Join(errs...)
}

// readPatterns returns the include file as options for git, which would read only UTF-8 by itself.
func readPatterns(path string) (options []string, err error) {
	content, err := text.Read(path, maxInclude)
	for line := range strings.SplitSeq(content, "\n") {
		if !strings.HasSuffix(line, `\ `) {
			line = strings.TrimRight(line, " ")
		}
		if line != "" && line[0] != '#' {
			options = append(options, "--exclude="+line)
		}
	}
	return options, err
}

// copyInto copies a file, or a link as a link, unless the name is taken. It returns the source's
// information if it made a file.
func copyInto(target *os.Root, name, source string) (fs.FileInfo, error) {
	if _, err := target.Lstat(name); err == nil || strings.HasSuffix(name, "/") {
		return nil, nil
	}
	if err := target.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	if link, err := os.Readlink(source); err == nil {
		return nil, target.Symlink(link, name)
	}
	in, err := safefile.Open(source)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	out, err := target.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, in.Info.Mode().Perm())
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(out, in)
	return in.Info, errors.Join(err, out.Close())
}
