package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// layer applies the user's settings, a trusted project's, the chosen profile of
// each, and last whatever an untrusted project tightens.
func (c *Config) layer(user *document, flags Flags) error {
	proj := c.project.settings
	if err := checkProfile(flags.Profile, user, proj); err != nil {
		return err
	}
	own := user.profiles[flags.Profile]
	theirs, theirProfile := c.dropUserOnly(proj.base), c.dropUserOnly(proj.profiles[flags.Profile])
	always := false
	for _, e := range slices.Concat(user.base, own) {
		if e.key == "trust_projects" {
			always = e.value.String() == "always"
		}
	}
	stale, err := c.decideTrust(always, flags.Trust)
	if err != nil {
		return err
	}
	c.noteKeyVars(user)
	c.apply(user.base, User, false)
	if c.Trusted {
		c.noteKeyVars(proj)
		c.apply(theirs, Project, false)
		c.apply(own, User, true)
		c.apply(theirProfile, Project, true)
		c.HookFiles = append(c.HookFiles, c.project.hooks...)
		c.MCPFiles = append(c.MCPFiles, c.project.mcp...)
	} else {
		c.apply(own, User, true)
		for _, e := range slices.Concat(theirs, theirProfile) {
			c.tighten(e)
		}
		c.noticeUntrusted(stale)
	}
	slices.SortStableFunc(c.Rules, func(a, b Rule) int { return cmp.Compare(b.Origin, a.Origin) })
	return nil
}

func checkProfile(name string, docs ...*document) error {
	var known []string
	for _, d := range docs {
		known = slices.AppendSeq(known, maps.Keys(d.profiles))
	}
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	slices.Sort(known)
	return fmt.Errorf("no profile is named %q (known: %s); add [profiles.%s] to %s",
		name, printable(cmp.Or(strings.Join(slices.Compact(known), ", "), "none")), name, docs[0].path)
}

func (c *Config) dropUserOnly(entries []entry) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
		userOnly := e.field.Tag.Get("scope") == "user"
		if userOnly {
			c.warnf("%s: %s is ignored: only the user's own settings may set it", e.source, e.key)
		}
		return userOnly
	})
}

func (c *Config) field(e entry) reflect.Value {
	return reflect.ValueOf(&c.Settings).Elem().FieldByIndex(e.field.Index)
}

// apply sets each entry. Lists add up, but a profile's list of grants replaces
// what came before, so that a profile can narrow them.
func (c *Config) apply(entries []entry, origin Origin, profile bool) {
	for _, e := range entries {
		switch value := e.value.Interface().(type) {
		case []Model:
			places := map[string]int{}
			for i, old := range c.Models {
				places[old.Name] = i
			}
			for n, m := range value {
				c.sources["models."+m.Name] = []string{e.items[n]}
				if i, ok := places[m.Name]; ok {
					c.Models[i] = m
				} else {
					c.Models = append(c.Models, m)
				}
			}
		case []Rule:
			c.Rules = slices.Concat(value, c.Rules)
		case []string:
			list := c.field(e).Addr().Interface().(*[]string)
			if profile && e.field.Tag.Get("scope") != "tighten" {
				*list, c.sources[e.key] = nil, nil
			}
			*list = append(*list, c.resolve(e.field.Tag.Get("is"), value)...)
			c.sources[e.key] = append(c.sources[e.key], e.source)
		default:
			c.field(e).Set(e.value)
			if e.key == rubricKey && e.value.String() != "" {
				c.field(e).SetString(c.absolute(c.BaseDir(origin), e.value.String()))
			}
			c.sources[e.key] = []string{e.source}
		}
	}
}

// BaseDir is where a rubric's relative path and an api_key_command start. The
// user's must not name a file of the repository.
func (c *Config) BaseDir(origin Origin) string {
	if origin == Project {
		return c.Root
	}
	return c.ConfigDir
}

const rubricKey = "tools.bash.judge.rubric_file"

func (c *Config) resolve(is string, list []string) []string {
	list = slices.Clone(list)
	for i, s := range list {
		switch is {
		case "path":
			list[i] = c.absolute(c.Root, s)
		case "glob":
			list[i] = c.expandHome(s)
		}
	}
	return list
}

// tighten applies as much of an untrusted project's entry as makes belay
// stricter, and notes the rest.
func (c *Config) tighten(e entry) {
	if rules, ok := e.value.Interface().([]Rule); ok {
		var kept []Rule
		for _, r := range rules {
			if r.Action == Allow {
				c.withhold("allow rules")
				continue
			}
			if len(r.Integrations) > 0 {
				c.withhold("a rule's integrations")
				r.Integrations = nil
			}
			kept = append(kept, r)
		}
		c.Rules = slices.Concat(kept, c.Rules)
		return
	}
	now := c.field(e)
	switch {
	case e.value.Kind() == reflect.Slice && e.value.Len() == 0:
	case e.value.Kind() != reflect.Slice && e.value.Equal(now):
	case e.field.Tag.Get("scope") == "tighten" && stricter(e, now):
		c.apply([]entry{e}, Project, false)
	default:
		c.withhold(e.key)
	}
}

func stricter(e entry, now reflect.Value) bool {
	switch e.value.Kind() {
	case reflect.String:
		order := strings.Fields(e.field.Tag.Get("oneof"))
		return slices.Index(order, e.value.String()) > slices.Index(order, now.String())
	case reflect.Int:
		return e.value.Int() > 0 && (now.Int() == 0 || e.value.Int() < now.Int())
	case reflect.Float64:
		return e.value.Float() > 0 && (now.Float() == 0 || e.value.Float() < now.Float())
	}
	return e.value.Kind() == reflect.Slice
}

func (c *Config) withhold(what string) {
	if !slices.Contains(c.Untrusted, what) {
		c.Untrusted = append(c.Untrusted, what)
	}
}

// override applies the environment, then the flags.
func (c *Config) override(f Flags) error {
	set := func(key, source string) { c.sources[key] = []string{source} }
	if f.Model != "" {
		c.fileModel, c.DefaultModel = c.DefaultModel, f.Model
		set("default_model", "--model")
	}
	if err := c.choosePolicy(f.Sandbox); err != nil {
		return err
	}
	switch judge := c.Getenv("BELAY_JUDGE"); judge {
	case "off":
		c.JudgeBypass = true
	case "", "on":
	default:
		c.warnf("BELAY_JUDGE=%q is ignored: only \"off\" bypasses the judge", judge)
	}
	if f.UnsafeCells {
		c.UnsafeUnconfinedCells = true
		set("unsafe_unconfined_cells", "--unsafe-unconfined-cells")
	} else if c.Getenv("BELAY_UNSAFE_UNCONFINED_CELLS") == "1" {
		c.UnsafeUnconfinedCells = true
		set("unsafe_unconfined_cells", "BELAY_UNSAFE_UNCONFINED_CELLS")
	}
	if len(f.AllowHosts) > 0 {
		c.Sandbox.AllowHosts = append(c.Sandbox.AllowHosts, f.AllowHosts...)
		c.sources["sandbox.allow_hosts"] = append(c.sources["sandbox.allow_hosts"], "--allow-host")
		if c.Sandbox.Network == "open" {
			c.Sandbox.Network = "allowlist"
			set("sandbox.network", "--allow-host")
		}
	}
	if f.Network != "" {
		if problem := checkString(`oneof:"open allowlist off"`, f.Network); problem != "" {
			return fmt.Errorf("--network %s", problem)
		}
		c.Sandbox.Network = f.Network
		set("sandbox.network", "--network")
	}
	c.Effort = f.Effort
	if err := c.overrideLimits(f); err != nil {
		return err
	}
	return c.addDirectories(f)
}

func (c *Config) overrideLimits(f Flags) error {
	if f.MaxCost != "" {
		dollars, err := strconv.ParseFloat(strings.TrimPrefix(f.MaxCost, "$"), 64)
		if err != nil || dollars <= 0 || math.IsNaN(dollars) || math.IsInf(dollars, 0) {
			return fmt.Errorf("--max-cost takes dollars above 0, as in 2.50, not %q", f.MaxCost)
		}
		c.Limits.MaxCostUSD, c.sources["limits.max_cost_usd"] = dollars, []string{"--max-cost"}
	}
	if f.MaxTime != "" {
		limit, err := time.ParseDuration(f.MaxTime)
		if err != nil || limit <= 0 {
			return fmt.Errorf("--max-time takes a time above 0 with its unit, as in 90s, 30m or 2h, not %q", f.MaxTime)
		}
		c.Limits.MaxSecs, c.sources["limits.max_secs"] = int(min(math.Ceil(limit.Seconds()), math.MaxInt32)), []string{"--max-time"}
	}
	return nil
}

func (c *Config) choosePolicy(flag string) error {
	name, source := flag, "--sandbox"
	if name == "" {
		name, source = c.Getenv("BELAY_SANDBOX"), "BELAY_SANDBOX"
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
	c.Policy, c.sources["policy"] = name, []string{source}
	return nil
}

func (c *Config) addDirectories(f Flags) error {
	for _, dir := range f.AddDirs {
		dir = c.absolute(c.Dir, dir)
		if _, err := os.Stat(dir); err != nil {
			return fmt.Errorf("--add-dir: %w", err)
		}
		c.AddDirs = append(c.AddDirs, dir)
	}
	for _, dir := range f.Toolbox {
		dir = c.absolute(c.Dir, dir)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("--toolbox: %s is not a directory", dir)
		}
		c.Toolbox = append(c.Toolbox, dir)
	}
	for _, dir := range filepath.SplitList(c.Getenv("BELAY_TOOLBOX")) {
		if dir = c.expandHome(dir); filepath.IsAbs(dir) {
			c.Toolbox = append(c.Toolbox, filepath.Clean(dir))
		} else if dir != "" {
			c.warnf("BELAY_TOOLBOX: %q is skipped, since any repository could supply a relative directory; give it in full, or with --toolbox", dir)
		}
	}
	c.Toolbox = append(c.Toolbox, filepath.Join(c.ConfigDir, "tools"))
	return nil
}

// Source says where the value of a dotted key came from.
func (c *Config) Source(key string) string {
	return cmp.Or(strings.Join(c.sources[key], ", "), "default")
}
