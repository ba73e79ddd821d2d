package cli

import (
	"context"

	"belay/internal/checkout"
	"belay/internal/checkout/worktree"
	"belay/internal/config"
	"belay/internal/policy"
	"belay/internal/undo"
)

// enter returns the configuration to work under: this directory's, or with
// --worktree that of a new worktree. Call leave when the session is closed. It
// returns the worktree and its branch if they hold work, and removes them if not.
func (a *app) enter(ctx context.Context) (cfg *config.Config, leave func() (dir, branch string), err error) {
	if cfg, err = a.config(); err != nil || !a.flags.worktree {
		return cfg, func() (string, string) { return "", "" }, err
	}
	p, err := checkout.NewPolicy(cfg)
	if err != nil {
		return nil, nil, badInput(err)
	}
	w, err := worktree.Create(ctx, p, "")
	if err != nil {
		if p.Git().Dir == "" {
			err = badInput(err)
		}
		return nil, nil, err
	}
	dataDir := cfg.DataDir
	leave = func() (string, string) {
		notice, err := w.Finish()
		if notice != "" {
			a.notify(notice)
		}
		if err == nil && w.Removed() {
			err = undo.Forget(dataDir, w.Root)
		}
		if err != nil {
			a.notify(err.Error())
		}
		if w.Removed() {
			return "", ""
		}
		return w.Root, w.Branch
	}
	options := a.configOptions()
	options.Dir, options.Checkout = w.Dir, cfg.Root
	origin := cfg
	if cfg, err = config.Load(options); err == nil && worktree.NeedsFurnishing(p) {
		lacks := furnish(ctx, w, origin, cfg)
		if err = w.Settle(); err == nil {
			cfg, err = config.Load(options) // settings may be among the copied files
		}
		if err == nil && lacks != nil {
			cfg.Warnings = append(cfg.Warnings, lacks.Error())
			a.notify(lacks.Error())
		}
	}
	if err != nil {
		leave()
		return nil, nil, badInput(err)
	}
	return cfg, leave, nil
}

// furnish fills a new worktree from its origin. That is belay's own work, also for a read-only session.
func furnish(ctx context.Context, w *worktree.Worktree, origin, made *config.Config) error {
	from, err := checkout.Open(origin, checkout.Options{})
	if err != nil {
		return err
	}
	defer from.Close()
	whole := *made
	whole.Dir, whole.Policy = made.Root, string(policy.WorkspaceWrite)
	to, err := checkout.Open(&whole, checkout.Options{})
	if err != nil {
		return err
	}
	defer to.Close()
	return w.Furnish(ctx, from.Sandbox, to.Sandbox)
}
