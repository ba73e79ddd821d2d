package protect

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// maskSecrets gives each secret its stand-in, and returns those that git does not track.
func (pl *planner) maskSecrets(ctx context.Context) (untracked []string, err error) {
	var visible []string
	for _, f := range slices.DeleteFunc(pl.secrets.Files(), func(f secret.File) bool { return pl.masked(f.Path) }) {
		at, head := pl.committedAt(f)
		if head.object == "" && !f.Open {
			untracked = append(untracked, f.Path)
		}
		switch {
		case f.Open:
			if head.object != "" {
				visible = append(visible, pl.short(f.Path))
			}
			continue
		case slices.Contains(pl.p.Allowed(), policy.Access{Path: f.Path, Secret: true}):
			pl.hold(f.Path, f.Stamp.ID)
			pl.next.ReadOnly = append(pl.next.ReadOnly, f.Path)
			continue
		case pl.p.Lent(f.Path):
			continue
		}
		content, mode := []byte(nil), fs.FileMode(0o644)
		if head.object != "" {
			// If a damaged repository has lost it, that must not stop the command that would repair it.
			content, mode = pl.commits.content(ctx, at, f.Kind), head.mode
			pl.refreshIndex(head.repo, f.Path)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if content == nil {
			content = pl.madeUp(f)
		}
		source, err := pl.standIn(content, mode)
		if err != nil {
			return nil, err
		}
		pl.hold(f.Path, f.Stamp.ID)
		pl.next.Masks = append(pl.next.Masks, Mask{f.Path, source, f.Stamp.ID.Ino})
		pl.next.StandIns = pl.next.StandIns || pl.p.Writable(f.Path)
	}
	slices.Sort(pl.next.ReadOnly)
	pl.warnVisible(visible)
	return untracked, nil
}

// committedAt returns what HEAD holds of f, and at which path. A file that was moved since the commit is found
// at its origin.
func (pl *planner) committedAt(f secret.File) (string, headFile) {
	head, moved := pl.commits.head[f.Path], pl.commits.head[f.Origin]
	if head.object == "" && moved.object != "" && !pl.secrets.Has(f.Origin) && safefile.Within(f.Path, moved.repo) {
		return f.Origin, moved
	}
	return f.Path, head
}

// madeUp returns a stand-in that no commit holds, and notes it so that none will.
func (pl *planner) madeUp(f secret.File) []byte {
	content := secret.Placeholder(f.Path)
	if actual, opened, err := safefile.ReadHead(f.Path, secret.MaxFile); err == nil && safefile.IDOf(opened) == f.Stamp.ID {
		content = secret.StandIn(f, actual, &pl.dummies)
	}
	for _, id := range append(git.BlobIDs(content), git.BlobIDs(withLF(content))...) {
		pl.blobs.Store(id, pl.short(f.Path))
	}
	return content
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
