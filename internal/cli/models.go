package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"belay/internal/llm/models"
	"belay/internal/text"
)

func (a *app) modelsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "models",
		Short: "List the models that --model can name here",
		Long: `List the configured models and the others of the default model's server or, with
none configured, those that a key or a local server offers. * marks the default.
Prices are dollars for a million tokens. No request goes to a hosted provider.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			choices, err := (&models.Finder{Config: cfg}).List(cmd.Context())
			if err != nil {
				return badInput(err)
			}
			if !asJSON {
				return printModels(a.stdout, choices)
			}
			enc := json.NewEncoder(a.stdout)
			enc.SetIndent("", "  ")
			return enc.Encode(choices)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
	return cmd
}

func printModels(out io.Writer, choices []models.Choice) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "  NAME\tWINDOW\tIN\tOUT\tNOTES")
	for _, c := range choices {
		mark, window, price := " ", "-", "-\t-"
		if c.Default {
			mark = "*"
		}
		if c.Window > 0 {
			window = strconv.Itoa(c.Window)
		}
		if c.Price != nil {
			price = fmt.Sprintf("%g\t%g", c.Price.Input, c.Price.Output)
		}
		var notes []string
		note := func(applies bool, words string) {
			if applies {
				notes = append(notes, words)
			}
		}
		note(c.ID != c.Name, c.ID)
		note(c.Problem != "", c.Problem)
		note(c.Retires != "", "served until "+c.Retires)
		note(c.Images, "images")
		note(len(c.Efforts) > 0, "effort "+strings.Join(c.Efforts, "/"))
		fmt.Fprintf(w, "%s %s\t%s\t%s\t%s\n", mark, text.SafeLine(c.Name), window, price, text.SafeLine(strings.Join(notes, "; ")))
	}
	return w.Flush()
}
