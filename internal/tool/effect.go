package tool

// A Class says how much consent an effect needs.
type Class int

// The classes, from the least consent to the most.
const (
	// Free runs with no prompt.
	Free Class = iota
	// Ask needs a person, or --auto.
	Ask
	// Elevated needs a person, even with --auto.
	Elevated
)

// An Effect is what one call would do.
type Effect struct {
	// Summary shows the call on one line: a command, a path, a URL.
	Summary string
	// Verb is which of its tool's actions the call is, such as "push". A rule
	// may name it in place of the summary.
	Verb string

	// Reads and Writes are the paths that a file tool opens, absolute and as a
	// command would see them. A path reached through a link is listed both as
	// spelled and as resolved, so that a rule for either name holds.
	Reads, Writes []string

	// Command is a shell command, to be judged; Reason is the model's claim
	// about it.
	Command, Reason string

	// Host is the host, or host:port, that belay itself would contact.
	Host string

	// Opaque is set when the call may change files that Writes does not list.
	Opaque bool

	// Remote names a change outside this machine's files, such as a comment on
	// a pull request. It is recorded durably before the call, and cannot be undone.
	Remote string

	// Grant is set when the call widens the sandbox. It holds the arguments of
	// "belay allow" that do the same. No rule and no stored approval answers such a call.
	Grant string

	// Class is the least consent that the call needs, and Why the reason that
	// the person is given. The gate may ask for more.
	Class Class
	Why   string
}

// Mutates reports whether the call may change anything.
func (e Effect) Mutates() bool {
	return len(e.Writes) > 0 || e.Command != "" || e.Opaque || e.Remote != ""
}
