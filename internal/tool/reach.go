package tool

import "context"

// A Reach is what one action may do on the network beyond the session's rules. With the
// zero value, whatever needs a person is refused.
type Reach struct {
	// Hosts may get anything from it.
	Hosts []string
	// Ask puts a question to a person, and returns nil for a yes.
	Ask func(context.Context, HostQuestion) error
	// Refused is told once of each host that it was refused.
	Refused func(error)
}

// A HostQuestion is a request that needs a person. It is held until they answer.
type HostQuestion struct {
	// Host is what to allow, as "belay allow --host" takes it.
	Host string
	// What describes the request, as in "POST of 2.0 KiB to example.com:443".
	What string
	// Why says what makes it need a person.
	Why string
}
