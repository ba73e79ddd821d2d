package git

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"strings"

	"belay/internal/safefile"
)

// MaxPointer bounds the files that hold one path or ref: .git, commondir, gitdir and HEAD.
const MaxPointer = 4 << 10

// Dirs names a checkout's git directories. They differ only in a linked worktree.
type Dirs struct{ Dir, CommonDir string }

// FindRoot returns the top of the checkout around dir, or dir if it is in none. dir
// must be free of links. A repository in /tmp itself, or at or above the home directory
// as people keep for their dotfiles, does not count: it would make one project of all below it.
func FindRoot(dir, home string) string {
	if resolved, err := filepath.EvalSymlinks(home); err == nil && home != "" {
		home = resolved
	}
	for top := dir; top != "/" && top != "/tmp" && !safefile.Within(home, top); top = filepath.Dir(top) {
		if info, err := os.Stat(top + "/.git"); err == nil && (!info.IsDir() || top == dir || exists(top+"/.git/HEAD")) {
			return top
		}
	}
	return dir
}

// WorktreeOf returns the top of the innermost working tree that holds path, looking only at
// the directories that inside accepts. It returns "" if there is none, or if path is in .git.
func WorktreeOf(path string, inside func(dir string) bool) string {
	for dir := filepath.Dir(path); dir != "/" && inside(dir) && filepath.Base(dir) != ".git"; dir = filepath.Dir(dir) {
		if exists(dir + "/.git") {
			return dir
		}
	}
	return ""
}

// Pointer returns the path that a .git, commondir or gitdir file names after prefix, or "".
// A relative path starts at base.
func Pointer(content []byte, prefix, base string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
	switch {
	case !ok || path == "":
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether dir is a git directory, whatever its name. Git also asks for refs,
// but a command can add that at any time.
func IsDir(dir string) bool {
	return exists(dir+"/HEAD") && (exists(dir+"/objects") || exists(dir+"/commondir"))
}

// InDir reports whether path is or lies in commonDir, or a directory named .git below root. It looks at no file.
func InDir(path, root, commonDir string) bool {
	return safefile.Within(path, commonDir) || strings.Contains(strings.TrimPrefix(path, root)+"/", "/.git/")
}

// IsConfigName reports whether git reads a file of this name in a git directory as configuration.
func IsConfigName(name string) bool { return name == "config" || name == "config.worktree" }

// IsConfig reports whether path is the configuration of a git directory.
func IsConfig(path string) bool {
	return IsConfigName(filepath.Base(path)) && IsDir(filepath.Dir(path))
}

// IsControlName reports whether git runs or obeys the entry of this name in a git directory.
func IsControlName(name string) bool {
	return IsConfigName(name) || name == "hooks" || name == "commondir"
}

// IsControl reports whether path is or would be the configuration or a hook of any git directory:
// commonDir, one named .git, one of their submodules or worktrees, or one that isDir recognises.
// Letter case is ignored, as some file systems ignore it.
func IsControl(path, commonDir string, isDir func(dir string) bool) bool {
	for ; path != "/" && path != "."; path = filepath.Dir(path) {
		dir := filepath.Dir(path)
		if IsControlName(strings.ToLower(filepath.Base(path))) && (namedAsDir(strings.ToLower(dir), strings.ToLower(commonDir)) || isDir(dir)) {
			return true
		}
	}
	return false
}

// namedAsDir reports whether git would keep a git directory at dir, which need not exist.
func namedAsDir(dir, commonDir string) bool {
	rest, ok := strings.CutPrefix(dir+"/", commonDir+"/")
	if !ok || commonDir == "" {
		i := strings.LastIndex(dir+"/", "/.git/")
		if i < 0 {
			return false
		}
		rest = (dir + "/")[i+len("/.git/"):]
	}
	// A submodule's name may have slashes, and a branch may be named "config".
	nested := strings.HasPrefix(rest, "modules/") || strings.HasPrefix(rest, "worktrees/")
	return rest == "" || nested && !strings.Contains(rest, "/refs/") && !strings.Contains(rest, "/logs/") && !strings.Contains(rest, "/objects/")
}

// IsHex reports whether s could be an object's id, or the start of one.
func IsHex(s string) bool { return s != "" && strings.Trim(s, "0123456789abcdef") == "" }

func isSHA256(id string) bool { return len(id) == 2*sha256.Size }

// IsBlob reports whether id is that of a blob with this content, in either object format.
func IsBlob(content []byte, id string) bool {
	if isSHA256(id) {
		return blobID(sha256.New(), content) == id
	}
	return blobID(sha1.New(), content) == id
}

// BlobIDs returns the id of a blob with this content in each object format.
func BlobIDs(content []byte) []string {
	return []string{blobID(sha1.New(), content), blobID(sha256.New(), content)}
}

func blobID(h hash.Hash, content []byte) string {
	fmt.Fprintf(h, "blob %d\x00", len(content))
	h.Write(content)
	return hex.EncodeToString(h.Sum(nil))
}

// DirsOf returns the git directories that the .git in top leads to. It checks nothing.
func DirsOf(top string) Dirs {
	follow := func(file, prefix, base, otherwise string) string {
		data, _ := safefile.ReadHeadFollow(file, MaxPointer) // a directory points nowhere
		return cmp.Or(Pointer(data, prefix, base), otherwise)
	}
	dir := follow(top+"/.git", "gitdir: ", top, top+"/.git")
	return Dirs{Dir: dir, CommonDir: follow(dir+"/commondir", "", dir, dir)}
}
