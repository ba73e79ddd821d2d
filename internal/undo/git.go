package undo

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"belay/internal/git"
	"belay/internal/safefile"
)

const (
	maxSecret = 1 << 20
	// gitTimeout bounds a run of git, since an object could be a FIFO.
	gitTimeout = 30 * time.Second
)

func (l layout) inGit(path string) bool { return git.InDir(path, string(l.Root), string(l.CommonDir)) }

func (l layout) isIndex(path string) bool {
	return strings.HasSuffix(path, "/index") && l.inGit(path)
}

// transient reports whether path is one of the files that git holds only while it
// works. Bringing one back would block the next git.
func (l layout) transient(path string) bool {
	dir, base := split(path)
	return l.inGit(path) && (strings.HasSuffix(base, ".lock") || base == "gc.pid" ||
		strings.Contains(dir+"/", "/objects/") && (strings.HasPrefix(base, "tmp_") || strings.HasPrefix(base, ".tmp-")))
}

// incidental reports whether path is a record that git keeps on the side, which a person's
// commit, gc or fetch rewrites without touching any work. The stash's log is the stash itself.
func (l layout) incidental(path string) bool {
	if !l.inGit(path) {
		return false
	}
	switch dir, base := split(path); {
	case strings.Contains(path, "/logs/refs/"):
		return !strings.HasSuffix(path, stashLog)
	case strings.Contains(path, "/objects/info/"):
		return base != "alternates"
	case base == "HEAD":
		return strings.HasSuffix(dir, "/logs")
	default:
		return slices.Contains([]string{"FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "gc.log", "multi-pack-index"}, base) || strings.HasSuffix(path, "/info/refs")
	}
}

// objectRepo returns the git directory in which path is a loose object, a pack,
// an LFS object or a fan-out directory of objects, or "".
func objectRepo(path string, k kind) string {
	i := strings.LastIndex(path, "/objects/")
	if i < 0 {
		return ""
	}
	repo := path[:i]
	fan, rest, _ := strings.Cut(path[i+len("/objects/"):], "/")
	switch {
	case fan == "pack" && strings.HasPrefix(rest, "pack-") && len(rest) > 45 && git.IsHex(rest[5:45]):
		return repo
	case len(fan) != 2 || !git.IsHex(fan):
	case strings.HasSuffix(repo, "/lfs") && strings.Contains(repo, ".git/"):
		return parentOf(repo)
	case rest == "" && k == directory && strings.Contains(repo, ".git"), (len(rest) == 38 || len(rest) == 62) && git.IsHex(rest):
		return repo
	}
	return ""
}

// pointer reads a file that names a path, relative to dir, after a prefix.
func (c *cursor) pointer(file, prefix, dir string) string {
	content, _ := c.read(file, git.MaxPointer)
	return git.Pointer(content, prefix, dir)
}

// repoOf returns the top of the checkout that holds path, and its git directory.
func (c *cursor) repoOf(path string, root name) (top, gitDir string) {
	for top = parentOf(path); top != "/" && safefile.Within(top, string(root)); top = parentOf(top) {
		switch dotGit := join(top, ".git"); c.peek(dotGit).Kind {
		case directory:
			return top, dotGit
		case regular:
			return top, c.pointer(dotGit, "gitdir: ", top)
		}
	}
	return "", ""
}

// index returns the indexes that may list path, and path as they would.
func (s *scan) index(path string) ([]*git.Index, string) {
	top, gitDir := s.cursor.repoOf(path, s.layout.Root)
	if gitDir == "" {
		return nil, ""
	}
	indexes, ok := s.indexes[top]
	for file := "index"; !ok && file != "" && len(indexes) < 2; {
		x, err := s.readIndex(join(gitDir, file))
		if err != nil {
			break
		}
		indexes, file = append(indexes, x), x.Shared
	}
	if s.indexes == nil {
		s.indexes = map[string][]*git.Index{}
	}
	s.indexes[top] = indexes
	return indexes, path[len(top)+1:]
}

// readIndex returns an index that is good until the scan is closed.
func (s *scan) readIndex(path string) (*git.Index, error) {
	f, err := s.cursor.open(path)
	if err != nil {
		return nil, err
	}
	s.opened = append(s.opened, f)
	return git.ReadIndex(f, f.Info.Size())
}

func (s *scan) tracked(dir string) bool {
	indexes, rel := s.index(dir)
	for _, x := range indexes {
		if x.Tracks(rel) {
			return true
		}
	}
	return false
}

// committedID returns the id of a secret's content if git has it, or "".
func (s *scan) committedID(path string) name {
	indexes, rel := s.index(path)
	for _, x := range indexes {
		if id := x.ID(rel); id != "" {
			if data, err := s.cursor.read(path, maxSecret); err == nil && git.IsBlob(data, id) {
				return name(id)
			}
		}
	}
	return ""
}

// committedContent fetches a secret from git's objects.
func (tr *tracker) committedContent(c *cursor, path, id string) ([]byte, error) {
	_, gitDir := c.repoOf(path, tr.layout.Root)
	host, err := tr.hostGit()
	if err != nil || gitDir == "" {
		return nil, cmp.Or(err, errDamaged)
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	return host.ReadBlob(ctx, cmp.Or(c.pointer(gitDir+"/commondir", "", gitDir), gitDir), id)
}

func (tr *tracker) hostGit() (git.Host, error) {
	program, err := tr.policy.LookPath("git")
	return git.Host{Program: program, TempDir: tr.DataDir}, err
}
