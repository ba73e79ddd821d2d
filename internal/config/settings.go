package config

import (
	"strings"

	"belay/internal/llm"
)

// Settings mirrors settings.toml. Beside its key, a field's tag may give:
//
//	oneof  the values that it takes; for a setting that an untrusted project may
//	       tighten, from the loosest to the strictest
//	min    the least number that it takes, if that is not 0
//	is     "path", "glob", "url" or "variable", for how the value is resolved or checked
//	scope  "user" if no project may set it, "tighten" if an untrusted one may
//	       make it stricter; anything else needs trust
type Settings struct {
	DefaultModel          string   `toml:"default_model"`
	Directories           []string `toml:"directories" is:"path"`
	TrustProjects         string   `toml:"trust_projects" oneof:"ask always" scope:"user"`
	UnsafeUnconfinedCells bool     `toml:"unsafe_unconfined_cells" scope:"user"`
	Lease                 bool     `toml:"lease" scope:"user"`
	Diagnostics           bool     `toml:"diagnostics"`
	Models                []Model  `toml:"models"`
	Sandbox               Sandbox  `toml:"sandbox"`
	Secrets               Secrets  `toml:"secrets"`
	Tools                 Tools    `toml:"tools"`
	// Rules holds the project's rules and then the user's, each in the order in
	// which they are matched.
	Rules  []Rule `toml:"rules" scope:"tighten"`
	Limits Limits `toml:"limits"`
	Web    Web    `toml:"web"`
	GitHub GitHub `toml:"github"`
	ACP    ACP    `toml:"acp"`

	LanguageServers []LanguageServer `toml:"language_servers"`
}

// A LanguageServer is one [[language_servers]] entry. Each extension starts with a dot.
type LanguageServer struct {
	Command    []string `toml:"command"`
	Extensions []string `toml:"extensions"`
}

// ACP is the [acp] table.
type ACP struct {
	// PersonAnswers says that the editor puts each permission request to a person.
	PersonAnswers bool `toml:"person_answers" scope:"user"`
}

// A Model is one [[models]] entry.
type Model struct {
	Name            string `toml:"name"`
	Model           string `toml:"model"`
	BaseURL         string `toml:"base_url"`
	APIType         string `toml:"api_type" oneof:"chat_completions responses anthropic"`
	APIKeyEnv       string `toml:"api_key_env" is:"variable"`
	APIKeyCommand   string `toml:"api_key_command"`
	ContextWindow   int    `toml:"context_window"`
	MaxOutputTokens int    `toml:"max_output_tokens"`
	ReasoningEffort string `toml:"reasoning_effort"`
	// These three are nil when the entry leaves them out.
	Temperature *float64   `toml:"temperature"`
	Images      *bool      `toml:"images"`
	Price       *llm.Price `toml:"price"`
	// Headers may hold ${VAR}, for the environment to fill in. They are never printed.
	Headers map[string]string `toml:"headers"`

	Origin Origin
}

// Sandbox is the [sandbox] table.
type Sandbox struct {
	ReadOnly     []string     `toml:"read_only" is:"path"`
	Writable     []string     `toml:"writable" is:"path"`
	Tier         string       `toml:"tier" oneof:"basic auto full" scope:"tighten"`
	Network      string       `toml:"network" oneof:"open guarded allowlist off" scope:"tighten"`
	AllowHosts   []string     `toml:"allow_hosts"`
	Integrations []string     `toml:"integrations"`
	PassEnv      []string     `toml:"pass_env"`
	Credentials  []Credential `toml:"credentials"`
}

// A Credential is one [[sandbox.credentials]] entry: a variable, and the hosts that may get its value.
type Credential struct {
	Env   string   `toml:"env" is:"variable"`
	Hosts []string `toml:"hosts"`
}

// Secrets is the [secrets] table: globs, with a leading ~ expanded.
type Secrets struct {
	Allow []string `toml:"allow" is:"glob"`
	Deny  []string `toml:"deny" is:"glob" scope:"tighten"`
}

// Tools is the [tools] table.
type Tools struct {
	Bash Bash `toml:"bash"`
}

// Bash is the [tools.bash] table.
type Bash struct {
	Judge Judge `toml:"judge"`
}

// Judge is the [tools.bash.judge] table. An empty Model is the session's.
type Judge struct {
	Enabled         bool     `toml:"enabled"`
	When            string   `toml:"when" oneof:"needed always" scope:"tighten"`
	Model           string   `toml:"model"`
	TimeoutSecs     int      `toml:"timeout_secs" min:"1"`
	RetryBudgetSecs int      `toml:"retry_budget_secs"`
	RubricFile      string   `toml:"rubric_file"`
	Allowlist       []string `toml:"allowlist"`
}

// Always reports whether every command is judged afresh. A rubric of the user's own may have rules for any command.
func (j Judge) Always() bool { return j.When == "always" || j.When == "" && j.RubricFile != "" }

// An Origin says who wrote a rule or a model's entry.
type Origin int

// The authors of settings.
const (
	User Origin = iota
	Project
)

// The actions of a rule.
const (
	Allow = "allow"
	Ask   = "ask"
	Deny  = "deny"
)

// A Rule is one [[rules]] entry. An empty Pattern matches every call of Tool.
type Rule struct {
	Action       string   `toml:"action" oneof:"allow ask deny"`
	Tool         string   `toml:"tool"`
	Pattern      string   `toml:"pattern"`
	Integrations []string `toml:"integrations"`

	Origin Origin
	Source string // file:line
}

// Tools returns the names or patterns that Tool lists, in lower case.
func (r Rule) Tools() []string {
	return strings.FieldsFunc(strings.ToLower(r.Tool), func(c rune) bool { return strings.ContainsRune("|, ", c) })
}

// Limits is the [limits] table. For those named Max, 0 is no limit.
type Limits struct {
	MaxTurns            int     `toml:"max_turns" scope:"tighten"`
	MaxToolCalls        int     `toml:"max_tool_calls" scope:"tighten"`
	MaxTokens           int     `toml:"max_tokens" scope:"tighten"`
	MaxSecs             int     `toml:"max_secs" scope:"tighten"`
	MaxCostUSD          float64 `toml:"max_cost_usd" scope:"tighten"`
	RetrySecs           int     `toml:"retry_secs"`
	ApprovalTimeoutSecs int     `toml:"approval_timeout_secs" min:"1" scope:"tighten"`
	// A smaller store weakens undo, so lowering this one needs trust.
	CheckpointBytes int64 `toml:"checkpoint_bytes" min:"1"`
	CellWallSecs    int   `toml:"cell_wall_secs" min:"1" scope:"tighten"`
	CellCPUSecs     int   `toml:"cell_cpu_secs" min:"1" scope:"tighten"`
	CellMemoryMB    int   `toml:"cell_memory_mb" min:"1" scope:"tighten"`
	CacheMB         int   `toml:"cache_mb" min:"1"`
	// At 0 these suit the machine, so a file cannot tell whether it tightens them.
	MemoryMB   int `toml:"memory_mb"`
	Processes  int `toml:"processes"`
	FreeDiskMB int `toml:"free_disk_mb"`
}

// Web is the [web] table.
type Web struct {
	AllowPrivate []string `toml:"allow_private"`
}

// GitHub is the [github] table. An empty TokenEnv means the usual places.
type GitHub struct {
	APIURL   string `toml:"api_url" is:"url"`
	TokenEnv string `toml:"token_env" is:"variable"`
}

// Defaults returns the settings that hold when no file says otherwise.
func Defaults() Settings {
	return Settings{
		TrustProjects: "ask",
		Diagnostics:   true,
		Lease:         true,
		Sandbox:       Sandbox{Tier: "auto", Network: "guarded"},
		Tools:         Tools{Bash{Judge{Enabled: true, TimeoutSecs: 30, RetryBudgetSecs: 15}}},
		Limits: Limits{
			RetrySecs:           600,
			ApprovalTimeoutSecs: 86400,
			CheckpointBytes:     5 << 30,
			CellWallSecs:        120,
			CellCPUSecs:         120,
			CellMemoryMB:        512,
			CacheMB:             10240,
		},
		GitHub: GitHub{APIURL: "https://api.github.com"},
	}
}
