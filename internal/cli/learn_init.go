package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/internal/config"
	"belay/internal/learn"
)

type learnChoices struct {
	provider, baseURL, project string
	yes                        bool
}

func (a *app) learnInitCommand() *cobra.Command {
	var c learnChoices
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Set the course up, or mend it",
		Long: `Set the course up, or mend it: progress, settings and the project are kept.
Only the name of your key's variable is stored, never the key.`,
		Example: `  belay learn init --provider anthropic
  belay learn init --provider other:MY_API_KEY --base-url https://llm.example/v1 --model my-model`,
		// Cobra's own message would repeat the argument, which may be a key.
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("learn init takes no arguments, and never a key")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.learnInit(cmd, c) },
	}
	cmd.Flags().StringVar(&c.provider, "provider", "", "use the provider `NAME`: "+strings.Join(providerNames(), ", ")+", or other:VAR with the key's variable")
	cmd.Flags().StringVar(&c.baseURL, "base-url", "", "the `URL` of the provider's server")
	cmd.Flags().StringVar(&c.project, "project", "", "play in `DIR`, and not in the disposable project")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "ask nothing")
	return cmd
}

func (a *app) learnInit(cmd *cobra.Command, c learnChoices) error {
	r, err := learn.Locate(os.Environ())
	if err != nil {
		return badInput(err)
	}
	o := learn.InitOptions{Project: c.project}
	if c.provider != "" || c.baseURL != "" || !r.HasModel() {
		m, err := a.learnModel(c)
		if err != nil {
			return badInput(err)
		}
		o.Model = &m
	}
	if err := r.Init(cmd.Context(), o); err != nil {
		return badInput(err)
	}
	lines := []string{"The course is ready in " + r.Dir + ", with a certified copy of belay."}
	if cfg, err := r.Config(); err != nil {
		lines = append(lines, "Before you play: "+err.Error())
	} else if err := r.UsableModels(cfg); err != nil {
		lines = append(lines, "Before you play: "+err.Error()+".")
	}
	if m := o.Model; m != nil && m.APIKeyEnv != "" && os.Getenv(m.APIKeyEnv) == "" {
		lines = append(lines, "Export your key as "+m.APIKeyEnv+", which is not set in this shell.")
	}
	return a.showCourse(strings.Join(append(lines, "Start with: belay learn"), "\n"))
}

// learnModel asks for whatever the flags leave open.
func (a *app) learnModel(c learnChoices) (m config.Model, err error) {
	in := bufio.NewReader(io.LimitReader(a.stdin, 1<<16))
	terminal := term.IsTerminal(int(a.stdin.Fd()))
	// ask hides the answer where someone might paste a key.
	ask := func(question string, hidden bool) string {
		if c.yes {
			return ""
		}
		fmt.Fprint(a.stderr, question)
		if hidden && terminal {
			answer, _ := term.ReadPassword(int(a.stdin.Fd())) // no answer is an empty one
			fmt.Fprintln(a.stderr)
			return strings.TrimSpace(string(answer))
		}
		answer, _ := in.ReadString('\n')
		if !terminal {
			fmt.Fprintln(a.stderr)
		}
		return strings.TrimSpace(answer)
	}
	presets, found := config.Providers(), ""
	if i := slices.IndexFunc(presets, func(p config.Model) bool { return os.Getenv(p.APIKeyEnv) != "" }); i >= 0 {
		found = presets[i].Name
	}
	switch {
	case c.provider != "":
	case c.baseURL != "":
		c.provider = "other"
	default:
		usual := cmp.Or(found, presets[0].Name)
		question := "Which provider: " + strings.Join(providerNames(), ", ") + " or other?\nEnter takes " + usual +
			". What you type is hidden, in case it is a key: "
		if c.provider = cmp.Or(ask(question, true), found); c.provider == "" && (terminal || c.yes) {
			c.provider = usual
		}
		if strings.EqualFold(c.provider, "other") {
			if variable := ask("The NAME of the variable that holds its key (hidden; enter for none): ", true); variable != "" {
				c.provider += ":" + variable
			}
		}
	}
	if c.provider == "" {
		return m, errors.New("no provider was chosen; give one, as in: belay learn init --provider anthropic")
	}
	if m, err = learn.ParseProvider(c.provider); err != nil {
		return m, err
	}
	id := a.flags.model
	if learn.IsBlank(m) && terminal {
		if c.baseURL == "" {
			c.baseURL = ask("The server's address, as in http://127.0.0.1:8080/v1: ", false)
		}
		if id == "" {
			id = ask("The model's id there: ", false)
		}
	}
	m.BaseURL, m.Model = cmp.Or(strings.TrimRight(c.baseURL, "/"), m.BaseURL), cmp.Or(id, m.Model)
	if u, err := url.Parse(m.BaseURL); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return m, errors.New("the server's address must start with http:// or https://, and hold no password")
	}
	return m, nil
}
