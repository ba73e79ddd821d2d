package cli

import "github.com/spf13/cobra"

func (a *app) learnCommands() []*cobra.Command { return nil }
