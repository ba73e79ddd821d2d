package config

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Flags are the command-line flags that override settings.
type Flags struct {
	Model, Profile, Sandbox, Network string
	// MaxCost is dollars, and MaxTime a duration.
	Effort, MaxCost, MaxTime     string
	AddDirs, AllowHosts, Toolbox []string
	Trust, UnsafeCells           bool
}

// Overrides are the choices that only a flag or the environment can make.
type Overrides struct {
	// Policy is "read-only", "workspace-write" or "danger-full-access".
	Policy           string
	AddDirs, Toolbox []string
	JudgeBypass      bool
	// Effort is for the session's model, and not the judge's.
	Effort string
}

// override applies the environment, then the flags.
func (l *loader) override(f Flags) error {
	set := func(key, source string) { l.sources[key] = []string{source} }
	if f.Model != "" {
		l.fileModel, l.DefaultModel = l.DefaultModel, f.Model
		set("default_model", "--model")
	}
	if err := l.choosePolicy(f.Sandbox); err != nil {
		return err
	}
	switch judge := l.Getenv("BELAY_JUDGE"); judge {
	case "off":
		l.JudgeBypass = true
	case "", "on":
	default:
		l.warnf("BELAY_JUDGE=%q is ignored: only \"off\" bypasses the judge", judge)
	}
	if f.UnsafeCells {
		l.UnsafeUnconfinedCells = true
		set("unsafe_unconfined_cells", "--unsafe-unconfined-cells")
	} else if l.Getenv("BELAY_UNSAFE_UNCONFINED_CELLS") == "1" {
		l.UnsafeUnconfinedCells = true
		set("unsafe_unconfined_cells", "BELAY_UNSAFE_UNCONFINED_CELLS")
	}
	if len(f.AllowHosts) > 0 {
		l.Sandbox.AllowHosts = append(l.Sandbox.AllowHosts, f.AllowHosts...)
		l.sources["sandbox.allow_hosts"] = append(l.sources["sandbox.allow_hosts"], "--allow-host")
		if l.Sandbox.Network == "open" || l.Sandbox.Network == "guarded" {
			l.Sandbox.Network = "allowlist"
			set("sandbox.network", "--allow-host")
		}
	}
	if f.Network != "" {
		if problem := checkString(`oneof:"open guarded allowlist off"`, f.Network); problem != "" {
			return fmt.Errorf("--network %s", problem)
		}
		l.Sandbox.Network = f.Network
		set("sandbox.network", "--network")
	}
	l.Effort = f.Effort
	if err := l.overrideLimits(f); err != nil {
		return err
	}
	return l.addDirectories(f)
}

func (l *loader) overrideLimits(f Flags) error {
	if f.MaxCost != "" {
		dollars, err := strconv.ParseFloat(strings.TrimPrefix(f.MaxCost, "$"), 64)
		if err != nil || dollars <= 0 || math.IsNaN(dollars) || math.IsInf(dollars, 0) {
			return fmt.Errorf("--max-cost takes dollars above 0, as in 2.50, not %q", f.MaxCost)
		}
		l.Limits.MaxCostUSD, l.sources["limits.max_cost_usd"] = dollars, []string{"--max-cost"}
	}
	if f.MaxTime != "" {
		limit, err := time.ParseDuration(f.MaxTime)
		if err != nil || limit <= 0 {
			return fmt.Errorf("--max-time takes a time above 0 with its unit, as in 90s, 30m or 2h, not %q", f.MaxTime)
		}
		l.Limits.MaxSecs, l.sources["limits.max_secs"] = int(min(math.Ceil(limit.Seconds()), math.MaxInt32)), []string{"--max-time"}
	}
	return nil
}

func (l *loader) choosePolicy(flag string) error {
	name, source := flag, "--sandbox"
	if name == "" {
		name, source = l.Getenv("BELAY_SANDBOX"), "BELAY_SANDBOX"
	}
	switch name {
	case "":
		name, source = "workspace-write", "default"
	case "off":
		name = "danger-full-access"
	}
	if problem := checkString(`oneof:"read-only workspace-write danger-full-access"`, name); problem != "" {
		return fmt.Errorf("%s %s", source, problem)
	}
	l.Policy, l.sources["policy"] = name, []string{source}
	return nil
}

func (l *loader) addDirectories(f Flags) error {
	for _, dir := range f.AddDirs {
		dir = l.absolute(l.Dir, dir)
		if _, err := os.Stat(dir); err != nil {
			return fmt.Errorf("--add-dir: %w", err)
		}
		l.AddDirs = append(l.AddDirs, dir)
	}
	for _, dir := range f.Toolbox {
		dir = l.absolute(l.Dir, dir)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("--toolbox: %s is not a directory", dir)
		}
		l.Toolbox = append(l.Toolbox, dir)
	}
	for _, dir := range filepath.SplitList(l.Getenv("BELAY_TOOLBOX")) {
		if dir = l.expandHome(dir); filepath.IsAbs(dir) {
			l.Toolbox = append(l.Toolbox, filepath.Clean(dir))
		} else if dir != "" {
			l.warnf("BELAY_TOOLBOX: %q is skipped, since any repository could supply a relative directory; give it in full, or with --toolbox", dir)
		}
	}
	l.Toolbox = append(l.Toolbox, filepath.Join(l.ConfigDir, "tools"))
	return nil
}
