package protect

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// A headFile is what HEAD holds at a secret's path. The zero value means untracked.
type headFile struct {
	repo, object string
	mode         fs.FileMode
	content      []byte // nil until needed
}

// movesHead reports whether a change to a path in a git directory can change the commit that HEAD names.
func movesHead(path string) bool {
	return slices.Contains([]string{"HEAD", ".git", "packed-refs", "tables.list"}, filepath.Base(path)) ||
		strings.Contains(path, "/refs/heads/") && !strings.HasSuffix(path, ".lock")
}

func (pl *planner) forgetHead() {
	if len(pl.head) > 0 {
		clear(pl.head)
		pl.stale = true
	}
}

// maskSecrets gives each secret its stand-in, and returns those that git does not track.
func (pl *planner) maskSecrets(ctx context.Context) (untracked []string, err error) {
	files := slices.DeleteFunc(pl.secrets.Files(), func(f secret.File) bool { return pl.masked(f.Path) || pl.p.Lent(f.Path) })
	if err := pl.lookUp(ctx, files); err != nil {
		return nil, err
	}
	var visible []string
	for _, f := range files {
		path, c := f.Path, pl.head[f.Path]
		content, mode := []byte(nil), fs.FileMode(0o644)
		actual, opened, failed := safefile.ReadHead(path, secret.MaxFile)
		if failed != nil || safefile.IDOf(opened) != f.Stamp.ID {
			actual = nil // it counts as changed
		}
		switch {
		case c.object != "" && git.IsBlob(actual, c.object):
			visible = append(visible, pl.short(path))
			continue
		case c.object != "":
			if content, err = pl.committed(ctx, path, f.Kind); err != nil {
				return nil, err
			}
			mode = c.mode
			pl.refreshIndex(c.repo, path)
		default:
			content = secret.StandIn(path, f.Kind, actual)
			untracked = append(untracked, path)
		}
		source, err := pl.standIn(content, mode)
		if err != nil {
			return nil, err
		}
		pl.hold(path, f.Stamp.ID)
		pl.next.Masks = append(pl.next.Masks, Mask{path, source, f.Stamp.ID.Ino})
	}
	pl.warnVisible(visible)
	return untracked, nil
}

func (pl *planner) refreshIndex(repo, path string) {
	i := slices.IndexFunc(pl.next.Refresh, func(args []string) bool { return args[1] == repo })
	if i < 0 {
		i = len(pl.next.Refresh)
		pl.next.Refresh = append(pl.next.Refresh, []string{"-C", repo, "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "add", "--refresh", "--"})
	}
	pl.next.Refresh[i] = append(pl.next.Refresh[i], ":(literal)"+path[len(repo)+1:])
}

func (pl *planner) warnVisible(paths []string) {
	paths = slices.DeleteFunc(paths, func(path string) bool { return pl.notified[path] })
	for _, path := range paths {
		pl.notified[path] = true
	}
	if len(paths) > 0 {
		pl.notifyOnce(list(paths) + ": committed to git, so commands can read what is in there; known values are redacted from what the model sees")
	}
}

// worktreeOf returns the top of the checkout that holds path, or "".
func (pl *planner) worktreeOf(path string) string {
	return git.WorktreeOf(path, func(dir string) bool { return safefile.WithinAny(dir, pl.roots) })
}

// lookUp asks each repository once what its HEAD holds at the paths that are not yet known.
func (pl *planner) lookUp(ctx context.Context, files []secret.File) error {
	asks := map[string][]string{}
	for _, f := range files {
		path := f.Path
		if _, known := pl.head[path]; known || pl.o.Git == nil {
			continue
		}
		if repo := pl.worktreeOf(path); repo != "" {
			asks[repo] = append(asks[repo], path[len(repo)+1:])
		} else {
			pl.head[path] = headFile{}
		}
	}
	for repo, names := range asks {
		// It fails where there is no commit yet. Whatever the cause, untracked is the answer that shows least.
		out, _ := pl.o.Git(ctx, append([]string{"-C", repo, "--literal-pathspecs", "ls-tree", "-z", "HEAD", "--"}, names...)...)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, name := range names {
			pl.head[repo+"/"+name] = headFile{}
		}
		for record := range strings.SplitSeq(out.Stdout, "\x00") {
			head, name, _ := strings.Cut(record, "\t")
			if f := strings.Fields(head); len(f) == 3 && (f[0] == "100644" || f[0] == "100755") {
				c := headFile{repo: repo, object: f[2], mode: 0o644}
				if f[0] == "100755" {
					c.mode = 0o755
				}
				pl.head[repo+"/"+name] = c
			}
		}
	}
	return nil
}

// committed returns what HEAD holds at path, which stands in for a tracked secret that has changed.
func (pl *planner) committed(ctx context.Context, path string, kind secret.Kind) ([]byte, error) {
	c := pl.head[path]
	if c.content == nil {
		out, err := pl.o.Git(ctx, "-C", c.repo, "cat-file", "blob", c.object)
		if err != nil || out.Code != 0 || out.Cut {
			return secret.Placeholder(path), ctx.Err() // a damaged repository must not stop the command that would repair it
		}
		c.content = []byte(out.Stdout)
		pl.head[path] = c
		pl.o.Redactor.AddFile(path, kind, c.content)
	}
	return c.content, nil
}

// standIn returns a file with this content. It is named by the content, so one that is mounted never changes.
func (pl *planner) standIn(content []byte, mode fs.FileMode) (string, error) {
	sum := sha256.Sum256(content)
	path := filepath.Join(pl.o.StateDir, fmt.Sprintf("stand-in-%x-%o", sum[:12], uint32(mode)))
	if _, err := os.Lstat(path); err == nil || !pl.o.Mounted {
		return path, nil
	}
	err := os.MkdirAll(pl.o.StateDir, 0o700)
	if err == nil {
		err = os.WriteFile(path, content, mode)
	}
	if err != nil {
		os.Remove(path)
	}
	return path, err
}
