package guard

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// A commit is what HEAD holds at a secret's path. The zero value means untracked.
type commit struct {
	repo, object string
	mode         fs.FileMode
	content      []byte // nil until needed
}

func (g *Guard) headMoved() {
	if len(g.commits) > 0 {
		clear(g.commits)
		g.stale = true
	}
}

// maskSecrets gives each secret its stand-in, and returns those that git does not track.
func (b *planner) maskSecrets(ctx context.Context) (untracked []string, err error) {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(b.secrets)), func(path string) bool { return b.masked(path) || b.p.Lent(path) })
	if err := b.lookUp(ctx, paths); err != nil {
		return nil, err
	}
	var visible []string
	for _, path := range paths {
		s, c := b.secrets[path], b.commits[path]
		content, mode := []byte(nil), fs.FileMode(0o644)
		actual, opened, failed := safefile.ReadHead(path, secret.MaxFile)
		if failed != nil || idOf(opened) != s.stamp.id {
			actual = nil // it counts as changed
		}
		switch {
		case c.object != "" && git.IsBlob(actual, c.object):
			visible = append(visible, b.short(path))
			continue
		case c.object != "":
			if content, err = b.committed(ctx, path); err != nil {
				return nil, err
			}
			mode = c.mode
			b.refreshIndex(c.repo, path)
		default:
			content = secret.StandIn(path, s.kind, actual)
			untracked = append(untracked, path)
		}
		source, err := b.standIn(content, mode)
		if err != nil {
			return nil, err
		}
		b.hold(path, s.stamp.id)
		b.next.Masks = append(b.next.Masks, Mask{path, source, s.stamp.id.ino})
	}
	b.warnVisible(visible)
	return untracked, nil
}

func (b *planner) refreshIndex(repo, path string) {
	i := slices.IndexFunc(b.next.Refresh, func(args []string) bool { return args[1] == repo })
	if i < 0 {
		i = len(b.next.Refresh)
		b.next.Refresh = append(b.next.Refresh, []string{"-C", repo, "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "add", "--refresh", "--"})
	}
	b.next.Refresh[i] = append(b.next.Refresh[i], ":(literal)"+path[len(repo)+1:])
}

func (g *Guard) warnVisible(paths []string) {
	paths = slices.DeleteFunc(paths, func(path string) bool { return g.notified[path] })
	for _, path := range paths {
		g.notified[path] = true
	}
	if len(paths) > 0 {
		g.notifyOnce(list(paths) + ": committed to git, so commands can read what is in there; known values are redacted from what the model sees")
	}
}

// list joins a few names, and counts the rest.
func list(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// worktreeOf returns the top of the checkout that holds path, or "".
func (g *Guard) worktreeOf(path string) string {
	return git.WorktreeOf(path, func(dir string) bool { return safefile.WithinAny(dir, g.roots) })
}

// lookUp asks each repository once what its HEAD holds at the paths that are not yet known.
func (g *Guard) lookUp(ctx context.Context, paths []string) error {
	asks := map[string][]string{}
	for _, path := range paths {
		if _, known := g.commits[path]; known || g.o.Git == nil {
			continue
		}
		if repo := g.worktreeOf(path); repo != "" {
			asks[repo] = append(asks[repo], path[len(repo)+1:])
		} else {
			g.commits[path] = commit{}
		}
	}
	for repo, names := range asks {
		// It fails where there is no commit yet. Whatever the cause, untracked is the answer that shows least.
		out, _ := g.o.Git(ctx, append([]string{"-C", repo, "--literal-pathspecs", "ls-tree", "-z", "HEAD", "--"}, names...)...)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, name := range names {
			g.commits[repo+"/"+name] = commit{}
		}
		for record := range bytes.SplitSeq(out, []byte{0}) {
			head, name, _ := strings.Cut(string(record), "\t")
			if f := strings.Fields(head); len(f) == 3 && (f[0] == "100644" || f[0] == "100755") {
				c := commit{repo: repo, object: f[2], mode: 0o644}
				if f[0] == "100755" {
					c.mode = 0o755
				}
				g.commits[repo+"/"+name] = c
			}
		}
	}
	return nil
}

func (g *Guard) committed(ctx context.Context, path string) ([]byte, error) {
	c := g.commits[path]
	if c.content == nil {
		out, err := g.o.Git(ctx, "-C", c.repo, "cat-file", "blob", c.object)
		if err != nil {
			return secret.Placeholder(path), ctx.Err() // a damaged repository must not stop the command that would repair it
		}
		c.content = append([]byte{}, out...)
		g.commits[path] = c
		g.o.Redactor.AddFile(path, g.secrets[path].kind, out)
	}
	return c.content, nil
}

// standIn returns a file with this content. It is named by the content, so one that is mounted never changes.
func (g *Guard) standIn(content []byte, mode fs.FileMode) (string, error) {
	sum := sha256.Sum256(content)
	path := filepath.Join(g.o.StateDir, fmt.Sprintf("stand-in-%x-%o", sum[:12], uint32(mode)))
	if _, err := os.Lstat(path); err == nil || !g.o.Mounted {
		return path, nil
	}
	err := os.MkdirAll(g.o.StateDir, 0o700)
	if err == nil {
		err = os.WriteFile(path, content, mode)
	}
	if err != nil {
		os.Remove(path)
	}
	return path, err
}
