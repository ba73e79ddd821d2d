// Belay is a terminal coding agent that treats its model as untrusted.
package main

import (
	"os"

	"belay/internal/cli"
	"belay/internal/sandbox/spawn"
)

func main() {
	code := cli.Main(os.Args[1:])
	spawn.DropHeadStart()
	os.Exit(code)
}
