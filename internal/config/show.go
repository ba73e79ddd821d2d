package config

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"belay/internal/llm"
)

// Show returns the effective settings as TOML, each with its source. It holds
// no header value and no credential from an address.
func (c *Config) Show() string {
	var b strings.Builder
	comment := func(name, value string) { fmt.Fprintf(&b, "# %-9s %s\n", name+":", printable(value)) }
	line := func(text, source string) { fmt.Fprintf(&b, "%-44s # %s\n", text, printable(source)) }
	comment("config", c.ConfigDir)
	comment("data", c.DataDir)
	comment("project", c.Root+" ("+c.Trust.state()+")")
	comment("policy", c.Policy+" ("+c.Source("policy")+")")
	if c.JudgeBypass {
		comment("judge", "bypassed (BELAY_JUDGE)")
	}
	if c.Effort != "" {
		comment("effort", c.Effort+" (--effort)")
	}
	for _, dir := range c.AddDirs {
		comment("add-dir", dir)
	}
	comment("toolbox", strings.Join(c.Toolbox, ", "))
	for _, f := range c.HookFiles {
		comment("hooks", f.Path)
	}
	for _, f := range c.MCPFiles {
		comment("mcp", f.Path)
	}
	b.WriteString("\n")
	shown := c.Settings
	if judge := &shown.Tools.Bash.Judge; judge.Always() {
		judge.When = "always"
	} else {
		judge.When = "needed"
	}
	settings, table := reflect.ValueOf(shown), ""
	for _, f := range leaves(settings.Type()) {
		if f.Name == "models" || f.Name == "rules" || f.Name == "sandbox.credentials" {
			continue
		}
		dot := strings.LastIndexByte(f.Name, '.')
		if dot > 0 && f.Name[:dot] != table {
			table = f.Name[:dot]
			fmt.Fprintf(&b, "\n[%s]\n", table)
		}
		line(f.Name[dot+1:]+" = "+discreet(settings.FieldByIndex(f.Index)), c.Source(f.Name))
	}
	list := func(name, source string, v any) {
		b.WriteString("\n")
		line("[["+name+"]]", source)
		b.WriteString(strings.Join(pairs(reflect.ValueOf(v), discreet), "\n") + "\n")
	}
	for _, m := range c.Models {
		list("models", c.Source("models."+m.Name), m)
	}
	for _, r := range slices.Concat(c.ClaudeRules, c.Rules) {
		list("rules", r.Source, r)
	}
	for _, entry := range c.Sandbox.Credentials {
		list("sandbox.credentials", c.Source("sandbox.credentials"), entry)
	}
	return b.String()
}

// pairs lists the keys that are set in a model or a rule.
func pairs(v reflect.Value, show func(reflect.Value) string) []string {
	var lines []string
	for _, f := range leaves(v.Type()) {
		if value := v.FieldByIndex(f.Index); !value.IsZero() {
			lines = append(lines, f.Name+" = "+show(value))
		}
	}
	return lines
}

// discreet is format without what may be a credential. A header shows only the
// variables that it would send.
func discreet(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case map[string]string:
		hidden := map[string]string{}
		for name, text := range value {
			hidden[name] = "(hidden)"
			for _, variable := range variablesIn(text) {
				hidden[name] += " ${" + variable + "}"
			}
		}
		return format(reflect.ValueOf(hidden))
	case string:
		return quote(hideCredentials(value))
	}
	return format(v)
}

func hideCredentials(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User == nil && u.RawQuery == "" {
		return address
	}
	if u.User != nil {
		u.User = url.User("hidden")
	}
	if u.RawQuery != "" {
		u.RawQuery = "hidden"
	}
	return u.String()
}

// format writes a value as TOML.
func format(v reflect.Value) string {
	var items []string
	switch value := reflect.Indirect(v).Interface().(type) {
	case llm.Price:
		return fmt.Sprintf("{input = %v, output = %v, cache_read = %v, cache_write = %v}", value.Input, value.Output, value.CacheRead, value.CacheWrite)
	case []Credential, []LanguageServer:
		for _, entry := range v.Seq2() {
			items = append(items, "{"+strings.Join(pairs(entry, format), ", ")+"}")
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		return quote(value)
	case []string:
		for _, s := range value {
			items = append(items, quote(s))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]string:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, quote(name)+" = "+quote(value[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	default:
		return fmt.Sprint(value)
	}
}

// quote writes a TOML string in which every character is visible.
func quote(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case strconv.IsPrint(r):
			b.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	return `"` + b.String() + `"`
}
