package cli

import (
	"os"

	"belay/internal/config"
)

// configOptions turns the flags and the environment into what config reads.
func (a *app) configOptions() config.Options {
	f := a.flags
	return config.Options{Env: os.Environ(), Flags: config.Flags{
		Model: f.model, Profile: f.profile, Sandbox: f.sandbox, Network: f.network,
		AddDirs: f.addDirs, AllowHosts: f.allowHosts, Toolbox: f.toolbox,
		Effort: f.effort, MaxCost: f.maxCost, MaxTime: f.maxTime,
		Trust: f.trust, UnsafeCells: f.unsafeCells,
	}}
}

// config loads the configuration for the current directory and prints its warnings.
func (a *app) config() (*config.Config, error) {
	cfg, err := config.Load(a.configOptions())
	if err != nil {
		return nil, badInput(err)
	}
	for _, warning := range cfg.Warnings {
		a.notify(warning)
	}
	return cfg, nil
}
