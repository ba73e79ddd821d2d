package cli

import "github.com/spf13/cobra"

func (a *app) judgeCommands() []*cobra.Command { return nil }
