package learn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"belay/internal/llm"
	"belay/internal/llm/models"
	"belay/internal/sandbox"
)

// A Finding is the state of one part of the course.
type Finding struct {
	Part string
	// Text says what is there, or what is wrong and how to mend it.
	Text string
	// Fault marks what stops a launch or pauses quests, and Note what only limits them.
	Fault, Note bool
}

// Examine looks at every part of the course. It sends no request, and changes no setting.
func (r *Root) Examine(ctx context.Context) (findings []Finding) {
	add := func(part, fine string, err error) {
		if err != nil {
			fine = err.Error()
		}
		findings = append(findings, Finding{Part: part, Text: fine, Fault: err != nil})
	}
	note := func(part, format string, args ...any) {
		findings = append(findings, Finding{Part: part, Text: fmt.Sprintf(format, args...), Note: true})
	}
	_, err := r.readSetup()
	if err != nil {
		err = fmt.Errorf("%w; run `belay learn init`, which keeps your progress", err)
	}
	add("root", r.Dir, err)

	binary, err := r.Verify()
	if err == nil {
		if err = r.checkContract(ctx, binary); err != nil {
			err = fmt.Errorf("%s: %w; run `belay learn init`", binary, err)
		}
	}
	add("runtime", "certified: its hash and its contract hold", err)

	if _, err := os.ReadDir(r.Project()); err != nil {
		add("project", "", fmt.Errorf("%w; run `belay learn init --project %s`", err, r.path(sandboxDir)))
	} else if cfg, err := r.Config(); err != nil {
		add("settings", "", err)
	} else {
		add("project", r.Project(), nil)
		if missing := r.missingFromProject(); len(missing) > 0 {
			note("project", "it lacks %s, which quests use; type /undo in `belay learn`, or delete %s to get a new one", strings.Join(missing, ", "), r.Project())
		}
		add("settings", r.Settings(), r.Contains(cfg))
		if len(cfg.Models) == 0 {
			note("model", "none is configured; run `belay learn init --provider NAME`")
		} else if err := r.UsableModels(cfg); err != nil {
			note("model", "%v", err)
		} else if ep, err := (&models.Finder{Config: cfg}).Endpoint(ctx, ""); errors.As(err, new(*llm.Error)) {
			note("model", "%v", err)
		} else {
			add("model", ep.Model, err)
		}
	}

	if tier := sandbox.Probe("auto").Tier; tier == sandbox.Full {
		add("sandbox", "tier full", nil)
	} else {
		note("sandbox", "tier %s, so some quests behave differently; `belay doctor` has the fix", tier)
	}
	if _, err := exec.LookPath("git"); err != nil {
		note("git", "not found, and some quests need it; install it, delete %s and run `belay learn init`", r.path(sandboxDir))
	}

	c := r.Load()
	c.Advance(ctx, false)
	if c.Broken != nil {
		add("progress", "", fmt.Errorf("%w; mend its permissions, or move it away and catch up with `belay learn unlock`", c.Broken))
		return findings
	}
	add("progress", fmt.Sprintf("%d XP", c.State.XP), nil)
	if n := c.State.Damaged; n > 0 {
		note("progress", "%s is damaged: unreadable lines (%d) are passed over, and all others count. If a level was lost, `belay learn unlock` catches up",
			r.path(progressFile), n)
	}
	var ids []string
	for _, p := range c.Packs {
		ids = append(ids, p.ID)
	}
	add("packs", strings.Join(ids, ", "), nil)
	for _, reason := range c.Paused() {
		add("packs", "", errors.New(reason))
	}
	return findings
}

// missingFromProject names what the practice project started with and has lost.
func (r *Root) missingFromProject() (missing []string) {
	if r.Project() != r.path(sandboxDir) {
		return nil
	}
	entries, _ := world.ReadDir("world/" + sandboxDir) // it is embedded
	for _, e := range entries {
		if _, err := os.Lstat(filepath.Join(r.Project(), e.Name())); err != nil {
			missing = append(missing, e.Name())
		}
	}
	return missing
}
