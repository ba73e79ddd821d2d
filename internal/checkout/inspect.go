package checkout

import (
	"errors"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/sandbox/limit"
)

// OpenInspection opens a second sandbox, for programs that only inspect the project.
// Whatever the session may do, it writes only its own temporary files, and has no
// network, no credentials and none of the session's grants. It can read the packages
// that commands have downloaded. The caller must Close it before the checkout.
func (c *Checkout) OpenInspection() (*sandbox.Sandbox, error) {
	cfg := c.Config
	// The options are picked one by one, so that no new setting widens this sandbox.
	p, err := policy.New(policy.Options{
		Mode: policy.ReadOnly, Network: network.Rules{Mode: network.Off},
		Dir: cfg.Dir, Root: cfg.Root, Home: cfg.Home, DataDir: cfg.DataDir, ConfigDir: cfg.ConfigDir,
		Env: cfg.Env, KeyVars: cfg.KeyVars(), SecretDeny: cfg.Secrets.Deny,
		AddDirs: cfg.AddDirs, Directories: cfg.Directories, ReadOnly: cfg.Sandbox.ReadOnly, Writable: cfg.Sandbox.Writable,
	})
	if err != nil {
		return nil, err
	}
	limits := limit.Limits{MemoryMB: cfg.Limits.MemoryMB, Processes: cfg.Limits.Processes, FreeDiskMB: cfg.Limits.FreeDiskMB}
	box, err := sandbox.Open(p, sandbox.Options{Tier: cfg.Sandbox.Tier, Limits: limits, Redactor: c.Redactor, CachesOf: c.Sandbox})
	if err == nil && box.Tier() == sandbox.None {
		return nil, errors.Join(errors.New("there is no sandbox here (see belay doctor)"), box.Close())
	}
	return box, err
}

// PackageCaches returns the directories that hold what commands have downloaded.
func (c *Checkout) PackageCaches() (dirs []string) {
	for _, cache := range c.Policy().Caches() {
		if cache.Warm {
			dirs = append(dirs, cache.Own)
		}
	}
	return dirs
}
