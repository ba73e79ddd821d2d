package cli

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/llm/models"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/secret"
	"belay/internal/session"
	"belay/internal/tools/mcp"
	"belay/internal/tools/python/cell"
)

// A diagnosis is what `belay doctor --json` prints. Its lists are never null.
type diagnosis struct {
	Version string `json:"version"`
	Sandbox struct {
		Tier            string          `json:"tier"`
		LandlockABI     int             `json:"landlock_abi"`
		Broker          bool            `json:"broker"`
		Promises        map[string]bool `json:"promises"`
		Policy          string          `json:"policy"`
		Network         string          `json:"network"`
		AllowHosts      []string        `json:"allow_hosts"`
		Workspace       string          `json:"workspace"`
		Grants          []shownGrant    `json:"grants"`
		HiddenFiles     []string        `json:"hidden_files"`
		HiddenVariables []string        `json:"hidden_variables"`
		ControlFiles    []string        `json:"control_files"`
	} `json:"sandbox"`
	Checks     []finding       `json:"checks"`
	MCP        []mcp.Handshake `json:"mcp"`
	Setup      []config.Found  `json:"setup"`
	Shortfalls []shortfall     `json:"shortfalls"`
}

type shownGrant struct {
	Path   string `json:"path"`
	Access string `json:"access"`
	Why    string `json:"why"`
}

// A finding says whether one thing that belay needs is there.
type finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

type shortfall struct {
	What string `json:"what"`
	Fix  string `json:"fix"`
}

func (a *app) doctorCommands() []*cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what this machine can enforce, and how to fix each shortfall",
		Long: `Show the sandbox tier, what commands may read and write here, what is hidden from
them, and whether the model, Python and the MCP servers are ready.

No request goes to a model. A shortfall does not change the exit code.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			d := diagnose(ctx, cfg)
			if ctx.Err() != nil {
				return exitWith(exitInterrupted, nil)
			}
			if !asJSON {
				return d.print(a.stdout)
			}
			enc := json.NewEncoder(a.stdout)
			enc.SetIndent("", "  ")
			enc.SetEscapeHTML(false)
			return enc.Encode(d)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return []*cobra.Command{cmd}
}

func diagnose(ctx context.Context, cfg *config.Config) *diagnosis {
	d := &diagnosis{Version: version(), MCP: []mcp.Handshake{}, Setup: []config.Found{}, Shortfalls: []shortfall{}}
	s, probe := &d.Sandbox, sandbox.Probe(cfg.Sandbox.Tier)
	s.Tier, s.LandlockABI, s.Policy, s.Network, s.Workspace = probe.Tier, probe.LandlockABI, cfg.Policy, cfg.Sandbox.Network, cfg.Dir
	s.Broker, s.Promises = probe.Broker, probe.Promises
	if cfg.Policy == string(policy.FullAccess) {
		for name := range s.Promises {
			s.Promises[name] = s.Promises[name] && name == "limits"
		}
	}
	s.AllowHosts = append([]string{}, cfg.Sandbox.AllowHosts...)
	s.Grants, s.HiddenFiles, s.HiddenVariables, s.ControlFiles = []shownGrant{}, []string{}, []string{}, []string{}
	for _, lack := range probe.Shortfalls {
		d.lacks(lack.What, lack.Fix)
	}
	d.checkSettings(cfg)
	d.checkModel(ctx, cfg)

	p, err := checkout.NewPolicy(cfg)
	if err != nil {
		d.lacks("no session can start here", err.Error())
		return d
	}
	d.checkPolicy(p)
	d.checkPrograms(p)
	project, err := checkout.Open(cfg, checkout.Options{})
	if err != nil {
		d.lacks("no session can start here", err.Error())
		return d
	}
	defer project.Close()
	sb := project.Sandbox
	s.Network = string(sb.Policy().Network().Mode) // the default gives way where it cannot be enforced
	s.Promises["network"] = s.Promises["network"] && s.Network != "open"
	d.checkSandbox(ctx, sb)
	found, err := session.Survey(cfg, project)
	if err != nil {
		d.lacks("no session can start here", err.Error())
	}
	d.Setup = append(d.Setup, found...)
	if plan, _ := planImport(&cfg.Paths); plan != nil { // the import itself says what hinders it
		d.Setup = append(d.Setup, plan.Pending()...)
	}
	d.checkPython(ctx, cfg, sb)
	for _, h := range mcp.Check(ctx, cfg, sb) {
		if d.MCP = append(d.MCP, h); !h.OK {
			d.lacks("the MCP server "+h.Server+" did not answer: "+h.Error, "Correct or remove its entry in mcp.json or .mcp.json.")
		}
	}
	return d
}

func (d *diagnosis) lacks(what, fix string) {
	d.Shortfalls = append(d.Shortfalls, shortfall{what, fix})
}

// found records a check. With an error it also records what is lost, and the fix.
func (d *diagnosis) found(name, detail string, err error, lost, fix string) {
	if err != nil {
		detail = err.Error()
		d.lacks(lost, fix)
	}
	d.Checks = append(d.Checks, finding{name, err == nil, detail})
}

// checkSettings names the protections that the user has switched off.
func (d *diagnosis) checkSettings(cfg *config.Config) {
	if cfg.Policy == string(policy.FullAccess) {
		d.lacks("commands run outside the sandbox", "Drop --sandbox danger-full-access, or unset BELAY_SANDBOX.")
	}
	if cfg.JudgeBypass || !cfg.Tools.Bash.Judge.Enabled {
		d.lacks("commands are not judged", "Unset BELAY_JUDGE, and remove enabled = false under [tools.bash.judge].")
	}
	if cfg.UnsafeUnconfinedCells {
		d.lacks("Python cells run outside the sandbox", "Remove unsafe_unconfined_cells from the flags, the environment and the settings.")
	}
}

func (d *diagnosis) checkModel(ctx context.Context, cfg *config.Config) {
	ep, err := (&models.Finder{Config: cfg}).Endpoint(ctx, "")
	where, _ := secret.StripURLs(ep.BaseURL)
	if u, err := url.Parse(where); err == nil {
		u.RawQuery = "" // some gateways take the key there
		where = u.String()
	}
	detail := ep.Model + " at " + where
	if ep.KeyVar != "" {
		detail += ", key in " + ep.KeyVar
	} else if ep.FetchKey != nil && err == nil {
		detail += ", key from api_key_command"
		_, err = ep.FetchKey(ctx, "")
	}
	d.found("model", detail, err, "no model is ready", "Set the key's variable, or run `belay init`. `belay demo` and `belay exec` need no model.")
}

func (d *diagnosis) checkPolicy(p *policy.Policy) {
	s := &d.Sandbox
	for _, g := range p.Grants() {
		access := "read"
		if g.Socket {
			access = "connect"
		} else if g.Write {
			access = "write"
		}
		s.Grants = append(s.Grants, shownGrant{g.Path, access, g.Why})
	}
	s.HiddenFiles = append(s.HiddenFiles, p.Hidden()...)
	s.HiddenVariables = append(s.HiddenVariables, p.HeldBack()...)
	s.ControlFiles = append(s.ControlFiles, p.Controls()...)
	for _, warning := range p.Warnings() {
		d.lacks("a path is not granted", warning)
	}
}

func (d *diagnosis) checkPrograms(p *policy.Policy) {
	for _, program := range []struct{ name, lost string }{
		{"bash", "the Bash tool cannot run"},
		{"git", "the Git tool and --worktree cannot run"},
	} {
		path, err := p.LookPath(program.name)
		d.found(program.name, path, err, program.lost, "Install "+program.name+" in a directory on PATH, outside the workspace.")
	}
}

func (d *diagnosis) checkPython(ctx context.Context, cfg *config.Config, sb *sandbox.Sandbox) {
	var detail string
	runtime, err := cell.Find(sb, cfg.UnsafeUnconfinedCells)
	if err == nil {
		var in *cell.Interpreter
		if in, err = runtime.Resolve(ctx); err == nil {
			detail = in.Release() + " at " + in.Executable
		}
	}
	d.found("python", detail, err, "Python cells cannot run", "Install a current python3 in a directory on PATH, outside the workspace.")
}

// checkSandbox finds the secrets, and runs a command to see that the sandbox holds together.
func (d *diagnosis) checkSandbox(ctx context.Context, sb *sandbox.Sandbox) {
	s := &d.Sandbox
	if s.Tier = sb.Tier(); sb.Guard().Sync(ctx) == nil {
		s.HiddenFiles = append(s.HiddenFiles, sb.Guard().Secrets()...)
		slices.Sort(s.HiddenFiles)
	}
	if s.Tier == sandbox.None {
		return
	}
	_, _, _, err := sb.Output(ctx, sandbox.Command{Argv: []string{"/bin/sh", "-c", ":"}, ReadOnly: true}, 1<<10)
	d.found("command", "one ran in the sandbox", err, "no command can run in the sandbox", "See the error under Checks.")
}
