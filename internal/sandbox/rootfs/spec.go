// Package rootfs builds the file system that a command sees in the full tier: a
// new root that holds the granted paths and nothing else, and over it the mounts
// that hide secrets and protect control files.
package rootfs

import (
	"errors"
	"strings"
)

// A Spec says what a root holds. Paths are absolute and free of links.
type Spec struct {
	Grants  []Grant
	Hidden  []string // inside grants, but not to be seen
	Links   []Link   // symlinks outside the grants that lead into them
	Home    string   // made even if nothing in it is granted
	Temp    string   // the host directory whose tmp and shm become /tmp and /dev/shm
	Console string   // the user's terminal, shown as /dev/console
}

// A Link is a symlink to make.
type Link struct{ Path, Target string }

// A Grant shows a host file or directory at its own path. One that is missing is
// left out. Where grants overlap, the wider right holds.
type Grant struct {
	Path   string
	Write  bool
	Socket bool // servers on the host may be reached here
	List   bool // only the names in it; for the basic tier
}

// Kind is what a [Cover] does to its path.
type Kind int

// The kinds of cover. Each also stops the path from being removed or renamed.
const (
	Pin      Kind = iota // nothing more
	ReadOnly             // it cannot be changed
	Redirect             // it is a symlink to Source, whose directory is writable
	Mask                 // it shows Source, read-only
)

// A Cover is one mount over a path inside a grant.
type Cover struct {
	Kind   Kind
	Path   string
	Source string // on the host
	Inode  uint64 // if not 0, the file that must be at Path
}

// ErrMoved reports that a cover's file was not where it had been seen. A running
// command may have moved it, so the covers have to be worked out again.
var ErrMoved = errors.New("a file that has to be hidden or protected keeps moving")

// RedirectDir holds, inside the root, the directories that redirects lead to.
const RedirectDir = "/dev/.belay"

// Devices lists the devices that every command may use.
func Devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
}

// Within reports whether path is dir or lies beneath it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
