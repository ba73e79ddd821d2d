package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"belay/internal/gate/shell"
	"belay/internal/text"
)

func (im *Import) fromCodex() {
	user := im.paths.CodexDir()
	if user != "" {
		im.fromCodexDir(user, User)
	}
	if project := filepath.Join(im.paths.Root, ".codex"); project != user {
		im.fromCodexDir(project, Project)
	}
}

func (im *Import) fromCodexDir(dir string, origin Origin) {
	path := filepath.Join(dir, "config.toml")
	if content, err := text.Read(path, 4*maxFileBytes); im.readable(err) {
		var doc struct {
			Servers map[string]codexServer `toml:"mcp_servers"`
			Hooks   map[string]any         `toml:"hooks"`
		}
		if toml.Unmarshal([]byte(content), &doc) != nil { // its message may quote a key
			im.leave("%s is not TOML that Codex would read", path)
		}
		servers, hooks := map[string]map[string]any{}, map[string]json.RawMessage{}
		for _, name := range slices.Sorted(maps.Keys(doc.Servers)) {
			switch s := doc.Servers[name]; {
			case s.Enabled != nil && !*s.Enabled:
			case len(s.EnabledTools)+len(s.DisabledTools) > 0:
				im.leave("%s: the MCP server %s has a list of tools; add it with `belay mcp add`, and a deny rule for the others", path, name)
			default:
				servers[name] = s.entry()
			}
		}
		for event, groups := range doc.Hooks {
			if _, isList := groups.([]any); isList {
				hooks[event] = encodeJSON(groups)
			}
		}
		im.addServers(path, origin, servers)
		im.addHooks(path, origin, hooks)
	}

	path = filepath.Join(dir, "hooks.json")
	var doc struct{ Hooks map[string]json.RawMessage }
	if content, err := text.Read(path, maxFileBytes); im.readable(err) && im.readable(text.DecodeJSON(path, content, &doc)) {
		im.addHooks(path, origin, doc.Hooks)
	}

	var rules []Rule
	paths, _ := filepath.Glob(filepath.Join(dir, "rules", "*.rules")) // a name that spoils the pattern finds none
	for _, path := range paths {
		content, err := text.Read(path, 4*maxFileBytes)
		if !im.readable(err) {
			continue
		}
		found, left := codexRules(content)
		rules = append(rules, found...)
		if left > 0 {
			im.leave("%s: %s that belay cannot translate", path, text.Count(left, "rule"))
		}
	}
	// For Codex the strictest rule wins, and for belay the first.
	for _, action := range []string{Deny, Ask, Allow} {
		for _, r := range rules {
			if r.Action == action {
				r.Origin = origin
				im.addRule(filepath.Join(dir, "rules"), r)
			}
		}
	}
}

// A codexServer is one table under mcp_servers.
type codexServer struct {
	Command, URL, Cwd string
	Args              []string
	Env               map[string]string
	Enabled           *bool
	EnvVars           []any             `toml:"env_vars"`
	Bearer            string            `toml:"bearer_token_env_var"`
	Headers           map[string]string `toml:"http_headers"`
	EnvHeaders        map[string]string `toml:"env_http_headers"`
	StartupSecs       any               `toml:"startup_timeout_sec"`
	ToolSecs          any               `toml:"tool_timeout_sec"`
	EnabledTools      []string          `toml:"enabled_tools"`
	DisabledTools     []string          `toml:"disabled_tools"`
}

// entry returns the server as mcp.json holds it.
func (s codexServer) entry() map[string]any {
	env, headers := map[string]string{}, map[string]string{}
	for _, name := range s.EnvVars {
		if name, ok := name.(string); ok {
			env[name] = "${" + name + ":-}"
		}
	}
	maps.Copy(env, s.Env)
	maps.Copy(headers, s.Headers)
	for header, name := range s.EnvHeaders {
		headers[header] = "${" + name + "}"
	}
	if s.Bearer != "" {
		headers["Authorization"] = "Bearer ${" + s.Bearer + "}"
	}
	seconds := func(v any) int {
		number, _ := strconv.ParseFloat(fmt.Sprint(v), 64) // unset, it is 0
		return int(math.Ceil(number))
	}
	entry := map[string]any{
		"command": s.Command, "args": s.Args, "cwd": s.Cwd, "env": env, "url": s.URL, "headers": headers,
		"startup_timeout_secs": seconds(s.StartupSecs), "timeout_secs": seconds(s.ToolSecs),
	}
	maps.DeleteFunc(entry, func(_ string, v any) bool { return slices.Contains([]string{"", "0", "[]", "map[]"}, fmt.Sprint(v)) })
	return entry
}

// codexRules translates each prefix_rule whose pattern and decision are written out, and counts the others.
func codexRules(source string) (rules []Rule, left int) {
	const (
		str      = `"(?:[^"\\\n]|\\.)*"`
		word     = `(?:` + str + `|\[[\s,]*(?:` + str + `[\s,]*)*\])`
		maxRules = 64 // from the alternatives of one pattern
	)
	argument := regexp.MustCompile(`(\w+)\s*=\s*(` + str + `|\[[\s,]*(?:` + word + `[\s,]*)*\])`)
	calls := regexp.MustCompile(`(?m)^\s*prefix_rule\s*\(`).Split(source, -1)
	words, strs := regexp.MustCompile(word), regexp.MustCompile(str)
	comment := regexp.MustCompile(`(?m)^\s*#.*$`)
	for _, call := range calls[1:] {
		call = comment.ReplaceAllString(call, "")
		given := map[string]string{}
		for _, m := range argument.FindAllStringSubmatch(call, -1) {
			given[m[1]] = cmp.Or(given[m[1]], m[2])
		}
		action := map[string]string{`"allow"`: Allow, `"prompt"`: Ask, `"forbidden"`: Deny}[given["decision"]]
		if !strings.Contains(call, "decision") {
			action = Allow
		}
		prefixes := []string{""}
		for _, alternatives := range words.FindAllString(strings.TrimPrefix(given["pattern"], "["), -1) {
			var next []string
			for _, quoted := range strs.FindAllString(alternatives, -1) {
				var w string
				if json.Unmarshal([]byte(quoted), &w) != nil || strings.Contains(w, "*") || len(next) > maxRules {
					action = ""
					break
				}
				for _, prefix := range prefixes {
					next = append(next, prefix+shell.Join([]shell.Word{{Text: w}})+" ")
				}
			}
			prefixes = next
		}
		if action == "" || len(prefixes) == 0 || prefixes[0] == "" {
			left++
			continue
		}
		for _, prefix := range prefixes {
			rules = append(rules, Rule{Action: action, Tool: "Bash", Pattern: prefix + "*"})
		}
	}
	return rules, left
}
