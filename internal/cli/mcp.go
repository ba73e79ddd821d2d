package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/host"
	"belay/internal/text"
	"belay/internal/tools/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	return group("mcp", "Add, list and sign in to MCP servers", a.mcpAdd(), a.mcpList(), a.mcpLogin(), a.mcpRemove())
}

// scopeFlag adds --scope. The function that it returns says whether the project is meant.
func scopeFlag(cmd *cobra.Command) func() (bool, error) {
	scope := cmd.Flags().StringP("scope", "s", "", "whose file: user (mcp.json) or project (.mcp.json)")
	return func() (bool, error) {
		if !slices.Contains([]string{"", "user", "project"}, *scope) {
			return false, badInput(fmt.Errorf("--scope takes user or project, not %q", *scope))
		}
		return *scope == "project", nil
	}
}

func (a *app) mcpAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME {URL | -- COMMAND [ARG...]}",
		Short: "Add a server",
		Example: `  belay mcp add tracker https://mcp.tracker.example/mcp
  belay mcp add files -- mcp-server-filesystem .
  belay mcp add search --env 'API_KEY=${SEARCH_KEY}' -- search-server --safe`,
		Args: cobra.MinimumNArgs(2),
	}
	inProject := scopeFlag(cmd)
	env := cmd.Flags().StringArrayP("env", "e", nil, "give a command the variable `NAME=VALUE` (repeatable)")
	headers := cmd.Flags().StringArrayP("header", "H", nil, "send a URL the header `'NAME: VALUE'` (repeatable)")
	transport := cmd.Flags().StringP("transport", "t", "", "stdio or http; by default, http for a URL")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		project, err := inProject()
		if err != nil {
			return err
		}
		entry, err := newEntry(args[1:], *transport, *env, *headers)
		if err != nil {
			return badInput(err)
		}
		paths, err := config.Locate(a.configOptions())
		if err == nil {
			err = mcp.Add(paths, project, args[0], entry)
		}
		if err != nil {
			return badInput(err)
		}
		next := "Try it with `belay mcp list`."
		if project {
			next = "Run `belay trust` to use it."
		}
		fmt.Fprintf(a.stdout, "Added %s to %s. %s\n", args[0], text.SafeLine(mcp.Path(paths, project)), next)
		return nil
	}
	return cmd
}

func newEntry(words []string, transport string, env, headers []string) (e mcp.Entry, err error) {
	if transport != "stdio" && (transport != "" || strings.Contains(words[0], "://")) {
		if len(words) > 1 || env != nil {
			return e, errors.New("a URL takes no arguments and no --env; give it a --header")
		}
		e = mcp.Entry{Type: cmp.Or(transport, "http"), URL: words[0]}
		e.Headers, err = namesAndValues(headers, ":", "--header takes 'NAME: VALUE'")
		for name, value := range e.Headers {
			e.Headers[name] = strings.TrimSpace(value)
		}
		return e, err
	}
	if headers != nil {
		return e, errors.New("--header is for a URL, which starts with https://; give a command --env")
	}
	e = mcp.Entry{Command: words[0], Args: words[1:]}
	e.Env, err = namesAndValues(env, "=", "--env takes NAME=VALUE")
	return e, err
}

// namesAndValues does not quote a bad pair, which may be a secret.
func namesAndValues(pairs []string, separator, usage string) (map[string]string, error) {
	table := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, separator)
		if !ok || name == "" || strings.ContainsAny(name, " \t\n") {
			return nil, errors.New(usage)
		}
		table[name] = value
	}
	return table, nil
}

func (a *app) mcpRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a server, and forget its sign-in", Args: cobra.ExactArgs(1)}
	inProject := scopeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		project, err := inProject()
		if err != nil {
			return err
		}
		paths, err := config.Locate(a.configOptions())
		if err != nil {
			return badInput(err)
		}
		if err = mcp.Remove(paths, project, args[0]); errors.Is(err, mcp.ErrNoEntry) && !cmd.Flags().Changed("scope") {
			project = true
			err = mcp.Remove(paths, project, args[0])
		}
		if err != nil {
			return badInput(err)
		}
		fmt.Fprintln(a.stdout, text.SafeLine(fmt.Sprintf("Removed %s from %s.", args[0], mcp.Path(paths, project))))
		return nil
	}
	return cmd
}

func (a *app) mcpList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Start each server, and show what it offers", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		project, err := checkout.Open(cfg, checkout.Options{})
		if err != nil {
			return err
		}
		defer project.Close()
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		servers := mcp.Start(ctx, cfg, project.Sandbox, project.Redactor, a.notify)
		defer servers.Close()
		if servers.Await(); ctx.Err() != nil {
			return exitWith(exitInterrupted, nil)
		}
		if *asJSON {
			return json.NewEncoder(a.stdout).Encode(servers.Status())
		}
		return a.showServers(servers.Status())
	}
	return cmd
}

func (a *app) showServers(all []mcp.Status) error {
	if len(all) == 0 {
		fmt.Fprintln(a.stdout, "There are no MCP servers. Add one with `belay mcp add`.")
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, s := range all {
		offers := text.Count(s.Tools, "tool")
		if s.Prompts > 0 {
			offers += ", " + text.Count(s.Prompts, "prompt")
		}
		if s.Resources {
			offers += ", resources"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.SafeLine(s.Name), s.Transport, s.State, text.SafeLine(cmp.Or(s.Error, offers)))
	}
	return table.Flush()
}

func (a *app) mcpLogin() *cobra.Command {
	return &cobra.Command{
		Use:   "login NAME",
		Short: "Sign in to a server, with OAuth",
		Long: `Sign in to a server in your browser. If the browser is on another machine, as over
SSH, it ends at a page that does not load: paste that page's address here.`,
		Args: cobra.ExactArgs(1),
		RunE: a.signIn,
	}
}

func (a *app) signIn(cmd *cobra.Command, args []string) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	p, err := checkout.NewPolicy(cfg)
	if err != nil {
		return badInput(err)
	}
	servers, _ := mcp.Servers(cfg)
	i := slices.IndexFunc(servers, func(s mcp.Server) bool { return s.Name == args[0] })
	if i < 0 {
		return badInput(fmt.Errorf("%.64q: %w; `belay mcp list` shows them", args[0], mcp.ErrNoEntry))
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	pasted := make(chan string)
	where := mcp.NewHost(cfg, nil)
	where.Network = p.Network()
	tools, err := mcp.Login(ctx, &servers[i], where, mcp.User{
		Pasted: pasted,
		Visit: func(address string) {
			fmt.Fprintf(a.stdout, "Sign in at this address:\n\n%s\n\nIf the last page does not load, as over SSH, paste its address here.\n", text.SafeLine(address))
			host.OpenBrowser(cfg, p.LookPath, address)
			go func() {
				for lines := bufio.NewScanner(a.stdin); lines.Scan(); {
					pasted <- lines.Text()
				}
			}()
		},
		Mistaken: func() {
			a.notify("that is not where this sign-in ends; paste the whole address, with its code and state")
		},
	})
	if ctx.Err() != nil {
		return exitWith(exitInterrupted, nil)
	} else if err != nil {
		return fmt.Errorf("MCP server %q: %w", args[0], err)
	}
	fmt.Fprintf(a.stdout, "Signed in to %s, which has %s.\n", text.SafeLine(args[0]), text.Count(tools, "tool"))
	return nil
}
