package cli

import (
	"github.com/spf13/cobra"

	"belay/internal/learn/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See belay work, with a scripted model and no key",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return demo.Run(ctx, a.stdout, colored(a.stdout))
		},
	}
}
