package cli

import "github.com/spf13/cobra"

func (a *app) interactive(cmd *cobra.Command, _ []string) error { return cmd.Help() }
