// Manual writes belay's manual pages and shell completions into the directory
// that it is given. It is a program of its own to keep the generators out of belay.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"belay/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIR")
	}
	man, completions := filepath.Join(os.Args[1], "man"), filepath.Join(os.Args[1], "completions")
	root := cli.Command()
	root.DisableAutoGenTag = true
	err := errors.Join(
		os.MkdirAll(man, 0o755),
		os.MkdirAll(completions, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "belay", Manual: "belay manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "belay.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_belay")),
		root.GenFishCompletionFile(filepath.Join(completions, "belay.fish"), true),
	)
	if err != nil {
		log.Fatal(err)
	}
}
