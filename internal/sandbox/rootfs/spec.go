// Package rootfs builds the file system that a command sees in the full tier: a
// new root that holds the granted paths and nothing else, and over it the mounts
// that hide secrets and protect control files.
package rootfs

import "errors"

// A Spec says what a root holds. Paths are absolute and free of links.
type Spec struct {
	Grants  []Grant
	Caches  []Cache
	Hidden  []string // inside grants, but not to be seen
	Links   []Link   // symlinks outside the grants that lead into them
	Home    string   // made even if nothing in it is granted
	Empty   []string // likewise, so that a denial names a directory inside them
	Temp    string   // the host directory whose tmp and shm become /tmp and /dev/shm
	Console string   // the user's terminal, shown as /dev/console
}

// A Cache shows a directory or a file of the commands' own at Path.
type Cache struct {
	Path, Source string
	Write        bool
	Warm         bool // the host's files at Path show beneath it; see [Overlay]
	Borrowed     bool // Source is another sandbox's to write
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

// Kind is what a [Protection] does to its path.
type Kind int

// The kinds of protection. Each also stops the path from being removed or renamed.
const (
	Fixed    Kind = iota // it stays where it is
	ReadOnly             // it cannot be changed
	Redirect             // it is a symlink to Source, whose directory is writable
	Mask                 // it shows Source, read-only
)

// A Protection takes rights away from one path inside a grant. In the full tier it is a mount.
type Protection struct {
	Kind   Kind
	Path   string
	Source string // on the host
	Inode  uint64 // if not 0, the file that must be at Path
}

// ErrMoved reports that a protection's file was not where it had been seen. A running
// command may have moved it, so the protections have to be worked out again.
var ErrMoved = errors.New("a file that has to be hidden or protected keeps moving")

// RedirectDir holds, inside the root, the directories that redirects lead to.
const RedirectDir = "/dev/.belay"

// Devices lists the devices that every command may use.
func Devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
}
