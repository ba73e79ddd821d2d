package safefile

import "errors"

var errWatchLimit = errors.New("the inotify limit is reached; raise it with " +
	"`sudo sysctl fs.inotify.max_user_watches=1048576 fs.inotify.max_user_instances=1024`")

// An Event says that something happened to a path. With neither Created nor
// Removed, its content or attributes changed. A rename is the removal of one
// path and the creation of another.
//
// An event is a hint to look: callers examine the path themselves. The kernel
// does not report writes through a memory mapping, or through a hard link in a
// directory that is not watched.
type Event struct {
	// Path is a directory as given to Add, joined with a name; or that directory
	// alone when it was itself removed or renamed. Events under a renamed
	// directory carry its old path until it is added again.
	Path string

	Dir, Created, Removed bool
	// Written says that content changed, and Closed that a file that was open for writing was closed.
	Written, Closed bool
}

// A Cause is the kind of call behind an Event.
type Cause uint8

// The causes of an event.
const (
	Touched Cause = iota // the content or the attributes changed, or a watched directory itself went
	Closed               // a file that was open for writing was closed
	Made                 // a file, a directory or a link was created
	Moved                // the name was removed, or a rename took it away or put it there
)

// A Follower is a second user of a Watcher. Its methods must not call the Watcher.
type Follower interface {
	Saw(Event, Cause)
	// Missed says that events were lost.
	Missed()
}
