package cli

import "github.com/spf13/cobra"

func (a *app) undoCommands() []*cobra.Command { return nil }
