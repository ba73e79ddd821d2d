package session

import (
	"belay/internal/config"
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/secret"
)

// NewPolicy turns the configuration into the one value that bounds both the file
// tools and the kernel.
func NewPolicy(cfg *config.Config) (*policy.Policy, error) {
	return policy.New(policy.Options{
		Mode: policy.Mode(cfg.Policy), Dir: cfg.Dir, Home: cfg.Home, Env: cfg.Env,
		DataDir: cfg.DataDir, ConfigDir: cfg.ConfigDir,
		AddDirs: cfg.AddDirs, Directories: cfg.Directories,
		ReadOnly: cfg.Sandbox.ReadOnly, Writable: cfg.Sandbox.Writable,
		Integrations: cfg.Sandbox.Integrations, PassEnv: cfg.Sandbox.PassEnv, KeyVars: cfg.KeyVars(),
		SecretAllow: cfg.Secrets.Allow, SecretDeny: cfg.Secrets.Deny, Protected: cfg.Protected,
		Network: network.Rules{Mode: network.Mode(cfg.Sandbox.Network), Hosts: cfg.Sandbox.AllowHosts},
	})
}

// NewRedactor returns a redactor that knows the secrets in the environment.
func NewRedactor(cfg *config.Config) *secret.Redactor {
	r := secret.NewRedactor()
	r.AddEnv(cfg.Env, cfg.KeyVars())
	return r
}

// NewSandbox opens the sandbox for p, at the tier that the configuration asks for.
func NewSandbox(cfg *config.Config, p *policy.Policy, r *secret.Redactor, notify func(string)) (*sandbox.Sandbox, error) {
	return sandbox.Open(p, sandbox.Options{Tier: cfg.Sandbox.Tier, Redactor: r, Notify: notify})
}

// OpenSandbox is NewPolicy and NewSandbox. A fault in the policy is an
// *InputError.
func OpenSandbox(cfg *config.Config, r *secret.Redactor, notify func(string)) (*sandbox.Sandbox, error) {
	p, err := NewPolicy(cfg)
	if err != nil {
		return nil, &InputError{err}
	}
	return NewSandbox(cfg, p, r, notify)
}
