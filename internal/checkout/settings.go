package checkout

import (
	"belay/internal/config"
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/secret"
)

// A SettingsError is a fault in the user's settings or flags, such as a grant that cannot be given.
type SettingsError struct{ Err error }

func (e *SettingsError) Error() string { return e.Err.Error() }

func (e *SettingsError) Unwrap() error { return e.Err }

// NewPolicy turns the configuration into the one value that bounds both the file
// tools and the kernel. Its error is a *SettingsError.
func NewPolicy(cfg *config.Config) (*policy.Policy, error) {
	stored, storedErr := cfg.Grants().List()
	var bindings []policy.Binding
	for _, c := range cfg.Sandbox.Credentials {
		bindings = append(bindings, policy.Binding(c))
	}
	p, err := policy.New(policy.Options{
		Stored: stored, StoredErr: storedErr,
		Mode: policy.Mode(cfg.Policy), Dir: cfg.Dir, Root: cfg.Root, Home: cfg.Home, Env: cfg.Env,
		DataDir: cfg.DataDir, ConfigDir: cfg.ConfigDir,
		AddDirs: cfg.AddDirs, Directories: cfg.Directories, Skills: cfg.SkillDirs(),
		ReadOnly: cfg.Sandbox.ReadOnly, Writable: cfg.Sandbox.Writable,
		Integrations: cfg.Sandbox.Integrations, PassEnv: cfg.Sandbox.PassEnv, KeyVars: cfg.KeyVars(),
		SecretAllow: cfg.Secrets.Allow, SecretDeny: cfg.Secrets.Deny, Protected: cfg.Protected,
		Network:        network.Rules{Mode: network.Mode(cfg.Sandbox.Network), Hosts: cfg.Sandbox.AllowHosts},
		DefaultNetwork: cfg.NetworkIsDefault(), Bindings: bindings,
	})
	if err != nil {
		return nil, &SettingsError{err}
	}
	return p, nil
}

// NewRedactor returns a redactor that knows the secrets in the environment.
func NewRedactor(cfg *config.Config) *secret.Redactor {
	r := secret.NewRedactor()
	r.AddEnv(cfg.Env, cfg.KeyVars())
	return r
}
