package cell

import (
	_ "embed"
	"fmt"
)

//go:embed worker.sb
var baseProfile string

// Seatbelt returns the arguments of sandbox-exec that let a worker on macOS read
// and run its interpreter, and nothing else. Paths are parameters, never profile text.
func (in *Interpreter) Seatbelt() []string {
	profile := baseProfile
	var args []string
	for i, path := range append([]string{in.Executable}, in.Paths...) {
		// A framework build starts by running a second executable inside its prefix.
		profile += fmt.Sprintf("(allow file-read* file-map-executable process-exec (subpath (param \"P%d\")))\n", i)
		args = append(args, "-D", fmt.Sprintf("P%d=%s", i, path))
	}
	return append(args, "-p", profile)
}
