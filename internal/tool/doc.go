// Package tool holds the types that the tools and the gate share, so that
// neither imports the other.
//
// A [Tool] is something that the model can call, and a [Call] is one use of it.
// A tool does not act when it is called. It returns an [Action]: an [Effect],
// which describes as data what the call would do, and a function that does it.
// The gate decides on the Effect alone. If it lets the call run, it hands the
// function a [Permit], and the [Result] goes to the model. A call that is
// stopped ends in a [Refusal].
package tool
