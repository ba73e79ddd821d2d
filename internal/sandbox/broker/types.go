package broker

import (
	"context"
	"io/fs"
	"net"
	"net/netip"

	"belay/internal/sandbox/proctree"
)

// An Op is a kind of change.
type Op int

// The changes that are reported. A change of mode or times is not:
// each trap is a chance for a signal to fail the call with EINTR.
const (
	Write  Op = iota // the file is created, truncated, or opened for writing
	Remove           // the file or the empty directory is removed
	Rename           // Path moves to To, and replaces what is there
	Swap             // Path and To change places
	Make             // a directory or a link is made
)

// A Change is a call that a command is about to make. It may yet fail.
type Change struct {
	Command  uint32
	Thread   int // it waits in the call
	Op       Op
	Path, To string // absolute and free of links, but for the last name of what is removed or renamed
}

// A Denial is a path that a command was refused.
type Denial struct {
	Path   string
	Write  bool
	Dir    bool // a directory was to be made there
	Socket bool
}

// A Network gets each TCP connection of a command that is not to a server of its own session.
type Network interface {
	// Answers reports whether the Network itself serves this loopback address.
	Answers(netip.AddrPort) bool
	// Connect returns what serves the connection and closes it, or an error that refuses
	// it. The command waits meanwhile.
	Connect(ctx context.Context, command uint32, to netip.AddrPort) (serve func(net.Conn), err error)
}

// Traps says which calls a filter hands to the broker.
type Traps struct {
	Watch bool // changes to files, which then go on
	// Perform traps all that opens or changes a file, or makes or connects a socket.
	Perform bool
	Stat    bool // with Perform: a masked file shows the size and times of its stand-in
	Mirror  bool // with Perform: lstat and readlink do not show the links that stand for the host's cached files
	Inspect bool // with Mirror: calls that only look at a file find the commands' own caches by their usual paths
	Signals bool // with Perform: for a Landlock that cannot keep signals in
	TCP     bool // connections go to the Network
	// Reader traps every open and all that reaches beyond the command, and lets only reads happen.
	Reader bool
}

// Any reports whether there is a call to trap.
func (t Traps) Any() bool { return t != Traps{} }

// Rights are what the broker lets commands do where it performs their calls. Paths are
// absolute and free of links, and parents come first.
type Rights struct {
	Readable, Writable []string
	Temp               []string          // directories of the host in which commands reach only what they made
	Sockets            []string          // Unix sockets of the host that they may connect to
	Lent               []string          // paths whose masks do not apply
	StandIns           map[string]string // path -> the file that it shows, for these commands alone
	Input              []fs.FileInfo     // standard files, which they may open again to read
	Caches             *Caches           // nil if they are mounted
	ABI                int               // Landlock's
}

// Caches lead commands from the host's caches to their own.
type Caches struct {
	Mirror string // below it, each cache has the path of the host's
	// At returns the cache that holds a path of the host, and whether the host's files show in it.
	At func(path string) (root string, warm, ok bool)
	// Detach gives the mirror a copy of a file, in place of a link to the host's.
	Detach func(root, path string) error
	// ByHostPath is told of each change that names a cache by its usual path.
	ByHostPath func(command uint32, path string)
}

// Options describe the commands behind one listener.
type Options struct {
	Traps      Traps
	Family     proctree.Family
	Supervisor int // its process id
	Rights     Rights

	// Changing is called before each change. An error refuses it, with its errno if it has one.
	Changing func(Change) error
	// Denied is told of each refusal, while the thread still waits.
	Denied func(command uint32, thread int, d Denial)
	// Refuses reports whether commands cannot change a path or, with removal, cannot remove or replace it.
	Refuses func(path string, removal bool) bool
	// Rewrites returns nil unless the change is to a control file, and may seem to succeed.
	Rewrites func(Change) *Rewrites

	// With Reader: Hides names the files that the command has to do without, and MayRead decides on each other one.
	// Overstepped is told of each refusal that matters.
	Hides       func(command uint32, path string) bool
	MayRead     func(command uint32, path string, file fs.FileInfo) bool
	Overstepped func(command uint32)

	Network Network
	// Socket makes a socket in the commands' network.
	Socket func(family, kind int) (int, error)
}
