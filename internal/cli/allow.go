package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"belay/internal/checkout"
	"belay/internal/policy"
	"belay/internal/text"
)

func (a *app) allowCommand() *cobra.Command {
	r := checkout.AllowRequest{Span: policy.Always}
	cmd := &cobra.Command{
		Use:   "allow [--write] PATH...",
		Short: "Let the model use a path, a host or a tool's credentials in this checkout",
		Long: `Widen the sandbox for this checkout. The grant is stored in belay's data, out of the
model's reach, and a session that is running has it from its next call on.`,
		Example: `  belay allow ~/datasets
  belay allow --write ../assets
  belay allow --host staging.example.com:8443
  belay allow --integration gh
  belay allow --revoke ../assets`,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			project, err := checkout.OpenGrants(cfg)
			if err != nil {
				return badInput(err)
			}
			r.Paths = args
			done, err := project.Apply(cmd.Context(), r)
			if err == nil || done != nil {
				fmt.Fprintln(a.stdout, text.Safe(r.Describe(done)))
			}
			if err != nil {
				return badInput(err)
			}
			return nil
		},
	}
	r.Register(cmd.Flags())
	return cmd
}
