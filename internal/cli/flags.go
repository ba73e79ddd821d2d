package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay/internal/llm"
)

// flags are accepted before or after any command.
type flags struct {
	model, profile, sandbox, network, mode string
	addDirs, allowHosts, toolbox           []string
	auto, trust, unsafeCells, worktree     bool

	continueLast, noSession bool
	print, pick, debug      bool
	resume, fork            string

	imagePaths                       []string
	images                           []llm.Part
	systemPrompt, appendSystemPrompt string

	effort, maxCost, maxTime   string
	outputFormat, outputSchema string
}

// A choice is a flag that takes one of a few words.
type choice struct {
	name, help string
	value      *string
	words      []string
}

func (f *flags) choices() []choice {
	return []choice{
		{"sandbox", "what commands may change", &f.sandbox, []string{"read-only", "workspace-write", "danger-full-access"}},
		{"network", "what commands may reach", &f.network, []string{"guarded", "open", "allowlist", "off"}},
		{"mode", "the mode to start in", &f.mode, []string{"build", "plan"}},
		{"effort", "how hard the model reasons", &f.effort, []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}},
		{"output-format", "what 'run' prints", &f.outputFormat, []string{"text", "json", "stream-json"}},
	}
}

func (f *flags) register(root *cobra.Command) {
	set := root.PersistentFlags()
	for _, c := range f.choices() {
		set.StringVar(c.value, c.name, "", c.help+": "+strings.Join(c.words, ", "))
		_ = root.RegisterFlagCompletionFunc(c.name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp))
	}
	set.StringVar(&f.model, "model", "", "use the model `NAME`")
	set.StringVar(&f.maxCost, "max-cost", "", "end a turn once it has cost `USD` dollars")
	set.StringVar(&f.maxTime, "max-time", "", "end a turn after `DURATION`, such as 30m")
	set.StringVar(&f.profile, "profile", "", "apply the settings of the profile `NAME`")
	set.StringArrayVar(&f.addDirs, "add-dir", nil, "let the model read `PATH` too (repeatable)")
	set.StringArrayVar(&f.allowHosts, "allow-host", nil, "add `HOST` to the network allowlist (repeatable)")
	set.StringArrayVar(&f.imagePaths, "image", nil, "send the image in `FILE` with the first prompt (repeatable)")
	set.StringVar(&f.systemPrompt, "system-prompt", "", "give the model `TEXT` in place of belay's own instructions")
	set.StringVar(&f.appendSystemPrompt, "append-system-prompt", "", "add `TEXT` to the system prompt")
	set.StringArrayVar(&f.toolbox, "toolbox", nil, "load the toolbox tools in `DIR` (repeatable)")
	set.BoolVar(&f.auto, "auto", false, "answer ordinary asks with yes; elevated ones still need a person")
	set.BoolVar(&f.trust, "trust", false, "trust the project's configuration as it stands")
	set.BoolVar(&f.unsafeCells, "unsafe-unconfined-cells", false, "run Python cells with no confinement")
	set.BoolVar(&f.worktree, "worktree", false, "work in a new git worktree, on a new branch")
	set.BoolVarP(&f.continueLast, "continue", "c", false, "go on with this directory's latest session")
	set.StringVarP(&f.resume, "resume", "r", "", "go on with the session `ID`; with no ID, choose from a list")
	set.StringVar(&f.fork, "fork", "", "start a new session from a copy of `ID`")
	set.BoolVar(&f.noSession, "no-session", false, "store no session")
	set.StringVar(&f.outputSchema, "output-schema", "", "make the result JSON that matches the schema in `FILE`")
	set.BoolVar(&f.debug, "debug", false, "write a redacted log, for a bug report")
	root.Flags().BoolVarP(&f.print, "print", "p", false, "run one turn with no interaction, as 'belay run' does")
	root.Flags().BoolVar(&f.pick, pickFlag, false, "")
	_ = root.Flags().MarkHidden(pickFlag)
}

func (f *flags) check(cmd *cobra.Command) error {
	// An unset variable in a script must not start a new session in silence.
	for name, id := range map[string]string{"resume": f.resume, "fork": f.fork} {
		if id == "" && cmd.Flags().Changed(name) || name == "resume" && f.pick && f.print {
			return fmt.Errorf("--%s needs a session's id; 'belay sessions list' shows them", name)
		}
	}
	for name, limit := range map[string]string{"max-cost": f.maxCost, "max-time": f.maxTime} {
		if limit == "" && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is empty; give a limit, or leave the flag out", name)
		}
	}
	for _, c := range f.choices() {
		if *c.value != "" && !slices.Contains(c.words, *c.value) {
			return fmt.Errorf("--%s takes one of %s, not %q", c.name, strings.Join(c.words, ", "), *c.value)
		}
	}
	sources := 0
	for _, set := range []bool{f.continueLast, f.resume != "" || f.pick, f.fork != ""} {
		if set {
			sources++
		}
	}
	if sources > 1 {
		return errors.New("give only one of --continue, --resume and --fork")
	}
	return f.loadImages()
}
