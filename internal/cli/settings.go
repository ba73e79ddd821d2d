package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay/internal/config"
	"belay/internal/gate/hooks"
	"belay/internal/llm/models"
)

func (a *app) settingsCommands() []*cobra.Command {
	show := &cobra.Command{
		Use:   "show",
		Short: "Print the settings in force, with the source of each",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if _, err := hooks.New(cfg, "", "", a.notify); err != nil {
				return badInput(err)
			}
			_, err = fmt.Fprint(a.stdout, cfg.Show())
			return err
		},
	}
	return []*cobra.Command{a.initCommand(), a.modelsCommand(), group("config", "Look at the settings", show), a.trustCommand()}
}

const initWithFlags = `  belay init --provider anthropic
  belay init --base-url http://127.0.0.1:8080/v1 --model qwen3
  belay init --base-url https://llm.example.com/v1 --model big --api-key-env LLM_KEY`

func (a *app) initCommand() *cobra.Command {
	var provider string
	var importing, yes bool
	var m config.Model
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write your settings file, with a model",
		Long: `Write settings.toml. With no flags, the model is the one that belay would find by
itself: from a key in the environment, or a server on this machine. With flags,
the model is added to the file and becomes the default. Nothing is overwritten,
and only the name of a key's variable is stored.

With --import, show and then copy the hooks, MCP servers and allow rules that you
and this project have for Claude Code and Codex.`,
		Example: "  belay init\n  belay init --import\n" + initWithFlags,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if importing {
				return a.importSettings(yes)
			}
			m.Model = a.flags.model
			if err := a.initSettings(cmd, provider, m); err != nil {
				return badInput(err)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&provider, "provider", "", "use the hosted provider `NAME`: "+strings.Join(providerNames(), ", "))
	cmd.Flags().StringVar(&m.BaseURL, "base-url", "", "use the server at `URL`")
	cmd.Flags().StringVar(&m.APIType, "api-type", "", "the server's `API`: chat_completions (the default), responses or anthropic")
	cmd.Flags().StringVar(&m.APIKeyEnv, "api-key-env", "", "read the key from the variable `NAME`")
	cmd.Flags().StringVar(&m.Name, "name", "", "call the model `NAME` in the settings")
	cmd.Flags().BoolVar(&importing, "import", false, "copy hooks, MCP servers and allow rules from Claude Code and Codex")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "with --import, do not ask at a terminal")
	cmd.MarkFlagsMutuallyExclusive("provider", "base-url", "import")
	_ = cmd.RegisterFlagCompletionFunc("provider", cobra.FixedCompletions(providerNames(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func providerNames() (names []string) {
	for _, p := range config.Providers() {
		names = append(names, p.Name)
	}
	return names
}

func (a *app) initSettings(cmd *cobra.Command, provider string, given config.Model) error {
	paths, err := config.Locate(a.configOptions())
	if err != nil {
		return err
	}
	cfg := &config.Config{Paths: *paths}
	path := filepath.Join(cfg.ConfigDir, "settings.toml")
	var m config.Model
	switch i := slices.Index(providerNames(), provider); {
	case i >= 0:
		m = config.Providers()[i]
	case provider != "":
		return fmt.Errorf("--provider takes one of %s; for any other, give --base-url and --model", strings.Join(providerNames(), ", "))
	case given.BaseURL != "" && given.Model == "":
		return errors.New("--base-url needs --model, the server's id for the model")
	case given.BaseURL != "":
	case given.APIKeyEnv != "" || given.APIType != "":
		return errors.New("--api-key-env and --api-type need --provider or --base-url")
	case given.Model == "" && config.HasModel(cfg.ConfigDir):
		fmt.Fprintf(a.stdout, "%s already exists, and is left as it is. `belay config show` prints it; `belay init --help` says how to add a model.\n", path)
		return nil
	default:
		var notice string
		if m, notice, err = (&models.Finder{Config: cfg}).Discover(cmd.Context(), given.Model); errors.Is(err, config.ErrNoModel) {
			fmt.Fprintf(a.stdout, "No key or local server was found. Add a model to %s, or run one of these:\n%s\n", path, initWithFlags)
			return config.WriteTemplate(cfg.ConfigDir)
		} else if err != nil {
			return err
		}
		a.notify(notice)
		given.Model = m.Model
	}
	if given.Model != "" && given.Model != m.Model {
		m = m.Sibling(given.Model)
	}
	m.Name, m.BaseURL = cmp.Or(given.Name, m.Name), cmp.Or(given.BaseURL, m.BaseURL)
	m.APIType, m.APIKeyEnv = cmp.Or(given.APIType, m.APIType), cmp.Or(given.APIKeyEnv, m.APIKeyEnv)
	if err := config.WriteModel(cfg.ConfigDir, m); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Wrote %s. The default model is %q.\n", path, m.Name)
	if m.APIKeyEnv != "" && cfg.Getenv(m.APIKeyEnv) == "" {
		fmt.Fprintf(a.stdout, "%s is not set: export your key in it first.\n", m.APIKeyEnv)
	}
	fmt.Fprintln(a.stdout, "Next, run `belay` in a project.")
	return nil
}

func (a *app) trustCommand() *cobra.Command {
	var revoke, yes bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Show what this project's configuration would grant, and accept it",
		Long: `Show what .belay/settings.toml, .belay/hooks.json and .mcp.json would grant, and
trust them as they are, with the scripts that they name. Until then, and again
after any of them changes, the project can only make belay stricter.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if revoke {
				return a.revokeTrust()
			}
			return a.trust(yes)
		},
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, `forget this project's trust and its "always allow" answers`)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask at a terminal")
	return cmd
}

func (a *app) trust(yes bool) error {
	o := a.configOptions()
	o.Flags.Trust = false // nothing is trusted before it is shown
	cfg, err := config.Load(o)
	if err != nil {
		return badInput(err)
	}
	for _, warning := range cfg.Warnings {
		if warning != cfg.Trust.Notice {
			a.notify(warning)
		}
	}
	grants := cfg.Trust.Describe()
	if grants == "" {
		fmt.Fprintln(a.stdout, "This project has no .belay/settings.toml, .belay/hooks.json or .mcp.json, so there is nothing to trust.")
		return nil
	}
	fmt.Fprintln(a.stdout, grants)
	if !yes && !cfg.Trust.Granted && a.atTerminal() && !a.confirm("Trust this?") {
		return errors.New("not trusted; nothing has changed")
	}
	if err := cfg.Trust.Accept(); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "Trusted until one of these files changes. `belay trust --revoke` takes it back.")
	return nil
}

// revokeTrust reads no settings, so that it works while they are broken.
func (a *app) revokeTrust() error {
	paths, err := config.Locate(a.configOptions())
	if err != nil {
		return badInput(err)
	}
	if err := paths.RevokeTrust(); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, `Revoked this project's trust and its "always allow" answers.`)
	if cfg, err := config.Load(config.Options{Env: paths.Env}); err == nil && cfg.TrustProjects == "always" {
		a.notify(`trust_projects = "always" in your settings still trusts every project`)
	}
	return nil
}
