package cli

import "github.com/spf13/cobra"

func (a *app) settingsCommands() []*cobra.Command { return nil }
