// Belay is a terminal coding agent that treats its model as untrusted.
package main

import (
	"os"

	"belay/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
