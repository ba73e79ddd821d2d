package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"belay/internal/checkpoint/gitindex"
	"belay/internal/safefile"
)

const (
	maxPointer = 4 << 10 // .git, HEAD, commondir, a ref
	maxSecret  = 1 << 20
)

// inGit reports whether path is a git directory or lies in one.
func (l layout) inGit(path string) bool {
	if safefile.Within(path, string(l.CommonDir)) {
		return true
	}
	rest := strings.TrimPrefix(path, string(l.Root))
	return strings.Contains(rest, "/.git/") || strings.HasSuffix(rest, "/.git")
}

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

// incidental reports whether path is a record that git keeps on the side, which a
// person's `git switch -c` or an editor's fetch rewrites without touching any work.
func (l layout) incidental(path string) bool {
	dir, base := split(path)
	return l.inGit(path) && (base == "FETCH_HEAD" || base == "ORIG_HEAD" || base == "HEAD" && strings.HasSuffix(dir, "/logs"))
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
	case fan == "pack" && strings.HasPrefix(rest, "pack-") && len(rest) > 45 && isHex(rest[5:45]):
		return repo
	case len(fan) != 2 || !isHex(fan):
	case strings.HasSuffix(repo, "/lfs") && strings.Contains(repo, ".git/"):
		return parentOf(repo)
	case rest == "" && k == directory && strings.Contains(repo, ".git"), (len(rest) == 38 || len(rest) == 62) && isHex(rest):
		return repo
	}
	return ""
}

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

// pointer reads a file that names a path, relative to dir, after a prefix.
func (c *cursor) pointer(file, prefix, dir string) string {
	text, _ := c.read(file, maxPointer)
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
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
func (s *scan) index(path string) ([]*gitindex.Index, string) {
	top, gitDir := s.cursor.repoOf(path, s.layout.Root)
	if gitDir == "" {
		return nil, ""
	}
	indexes, ok := s.indexes[top]
	for file := "index"; !ok && file != "" && len(indexes) < 2; {
		data, _ := s.cursor.read(join(gitDir, file), MaxFileSize)
		x, err := gitindex.Parse(data)
		if err != nil {
			break
		}
		indexes, file = append(indexes, x), x.Shared
	}
	if s.indexes == nil {
		s.indexes = map[string][]*gitindex.Index{}
	}
	s.indexes[top] = indexes
	return indexes, path[len(top)+1:]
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
			if data, err := s.cursor.read(path, maxSecret); err == nil && isBlob(data, id) {
				return name(id)
			}
		}
	}
	return ""
}

func isBlob(data []byte, id string) bool {
	h := sha1.New()
	if len(id) == 2*sha256.Size {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00%s", len(data), data)
	return hex.EncodeToString(h.Sum(nil)) == id
}

// committedContent fetches a secret from git's objects. Git runs on an empty
// repository that only borrows them, so it reads none of the checkout's settings.
func (v *view) committedContent(c *cursor, path, id string) ([]byte, error) {
	_, gitDir := c.repoOf(path, v.layout.Root)
	git, err := v.Policy.LookPath("git")
	if err != nil || gitDir == "" {
		return nil, cmp.Or(err, errDamaged)
	}
	empty, err := os.MkdirTemp(string(v.shelf), tempPrefix)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(empty)
	config := ""
	if len(id) == 2*sha256.Size {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	if err := cmp.Or(
		os.Mkdir(empty+"/refs", 0o700),
		os.WriteFile(empty+"/HEAD", []byte("ref: refs/heads/main\n"), 0o600),
		os.WriteFile(empty+"/config", []byte(config), 0o600),
	); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second) // an object could be a FIFO
	defer cancel()
	cmd := exec.CommandContext(ctx, git, "cat-file", "blob", id)
	cmd.Dir = empty
	cmd.Env = []string{"GIT_DIR=" + empty, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
		"GIT_OBJECT_DIRECTORY=" + cmp.Or(c.pointer(gitDir+"/commondir", "", gitDir), gitDir) + "/objects"}
	if data, err := cmd.Output(); err == nil && isBlob(data, id) {
		return data, nil
	}
	return nil, fmt.Errorf("git no longer has object %s", id)
}
