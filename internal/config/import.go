package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"belay/internal/safefile"
	"belay/internal/text"
)

// An Import is what belay would copy from other agents' settings: hooks, MCP servers and rules.
// The user's go to the user's files, and a project's to the project's, where they need trust.
type Import struct {
	// Changes lists the files that would gain something.
	Changes []*Change
	// Left says, a sentence each, what cannot be copied.
	Left []string

	paths     *Paths
	checkHook func(File) error
	files     []*Change
	gains     map[string]map[string]int // by the other agent's file, and by kind
	err       error
}

// A Change is one of belay's files, and what it would gain.
type Change struct {
	Path    string
	Project bool
	// Items are safe to print, and show no credential.
	Items []string

	content string
	rules   []Rule // those that a settings file has
}

// PlanImport reads Claude Code's and Codex's settings, and changes nothing. checkHook says why a
// hooks file could not run. The error is about a file of belay's own.
func PlanImport(p *Paths, checkHook func(File) error) (*Import, error) {
	im := &Import{paths: p, checkHook: checkHook, gains: map[string]map[string]int{}}
	im.fromClaude()
	im.fromCodex()
	for _, c := range im.files {
		if len(c.Items) == 0 {
			continue
		}
		if len(c.content) > maxFileBytes {
			return nil, fmt.Errorf("%s would be larger than the limit of %d bytes; shorten the other agent's settings first", c.Path, maxFileBytes)
		}
		if filepath.Ext(c.Path) == ".toml" {
			if _, err := parseDocument(c.Path, c.content, User); err != nil {
				return nil, fmt.Errorf("the rules cannot be added: %w", err)
			}
		}
		im.Changes = append(im.Changes, c)
	}
	return im, im.err
}

// Apply writes the changes. Each file keeps what it has.
func (im *Import) Apply() error {
	for _, c := range im.Changes {
		path, mode := c.Path, fs.FileMode(0o600)
		if target, err := filepath.EvalSymlinks(path); err == nil && !c.Project {
			path = target // keep a link into the user's dotfiles
		}
		if info, err := os.Stat(path); err == nil {
			mode = info.Mode().Perm()
		}
		saved, _ := os.ReadFile(path) // for its line ends and encoding; a new file has none
		if err := safefile.WriteFile(path, text.Encode(c.content, saved), mode); err != nil {
			return err
		}
	}
	return nil
}

// Pending lists the other agents' files that hold something which has not been copied.
func (im *Import) Pending() (found []Found) {
	for _, from := range slices.Sorted(maps.Keys(im.gains)) {
		var counts []string
		for _, kind := range slices.Sorted(maps.Keys(im.gains[from])) {
			counts = append(counts, text.Count(im.gains[from][kind], kind))
		}
		found = append(found, Found{from, "settings", false, strings.Join(counts, ", ") + ", which `belay init --import` copies"})
	}
	return found
}

func (im *Import) gain(from, kind string) {
	if im.gains[from] == nil {
		im.gains[from] = map[string]int{}
	}
	im.gains[from][kind]++
}

func (im *Import) leave(format string, args ...any) {
	im.Left = append(im.Left, printable(fmt.Sprintf(format, args...)))
}

// readable reports whether another agent's file was read, and notes why not.
func (im *Import) readable(err error) bool {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		im.leave("%v", err)
	}
	return err == nil
}

// file returns the change to one of the user's files, or the project's.
func (im *Import) file(origin Origin, name string) *Change {
	c := &Change{Path: filepath.Join(im.paths.ConfigDir, name), Project: origin == Project}
	if c.Project {
		c.Path = filepath.Join(im.paths.Root, ".belay", name)
		if name == "mcp.json" {
			c.Path = filepath.Join(im.paths.Root, ".mcp.json")
		}
	}
	if i := slices.IndexFunc(im.files, func(known *Change) bool { return known.Path == c.Path }); i >= 0 {
		return im.files[i]
	}
	im.files = append(im.files, c)
	for _, path := range []string{filepath.Dir(c.Path), c.Path} {
		if _, err := os.Readlink(path); c.Project && err == nil {
			im.err = fmt.Errorf("%s is a link, and belay writes through no link of a repository's; replace it with what it leads to", path)
			return c
		}
	}
	var err error
	if c.content, err = text.Read(c.Path, maxFileBytes); err == nil && name == "settings.toml" {
		var d *document
		if d, err = parseDocument(c.Path, c.content, origin); err == nil {
			for _, e := range d.base {
				rules, _ := e.value.Interface().([]Rule)
				c.rules = append(c.rules, rules...)
			}
		}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		im.err = cmp.Or(im.err, err)
	}
	return c
}

// addRule puts r behind the rules that the file has, which so keep their say.
func (im *Import) addRule(from string, r Rule) {
	c := im.file(r.Origin, "settings.toml")
	if slices.ContainsFunc(c.rules, func(old Rule) bool { return old.Action == r.Action && old.Tool == r.Tool && old.Pattern == r.Pattern }) {
		return
	}
	im.gain(from, r.Action+" rule")
	c.rules = append(c.rules, r)
	c.content = strings.TrimLeft(strings.TrimRight(c.content, "\n")+"\n\n", "\n") + "[[rules]]\n" + strings.Join(pairs(reflect.ValueOf(r), format), "\n") + "\n"
	c.Items = append(c.Items, printable(fmt.Sprintf("%s %s %s", r.Action, r.Tool, cmp.Or(r.Pattern, "(every call)"))))
}

// editJSON changes the object under key in a JSON file, if change returns a file that shows what it added.
func (im *Import) editJSON(c *Change, key string, change func(object map[string]any) (added []byte)) {
	var top map[string]any
	if err := text.DecodeJSON(c.Path, c.content, &top); err != nil {
		im.err = cmp.Or(im.err, err)
		return
	}
	if top == nil {
		top = map[string]any{}
	}
	if top[key] == nil {
		top[key] = map[string]any{}
	}
	object, ok := top[key].(map[string]any)
	if !ok {
		im.err = cmp.Or(im.err, fmt.Errorf("%s: %q must be an object", c.Path, key))
		return
	}
	if added := change(object); added != nil {
		c.content = string(encodeJSON(top))
		for _, p := range programs(File{Text: string(added)}) {
			c.Items = append(c.Items, printable(p.label+": "+p.describe()))
		}
	}
}

func encodeJSON(v any) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(v) // it was decoded from JSON or TOML
	return b.Bytes()
}

// addHooks copies hooks one by one, so that one which belay cannot run costs no other.
func (im *Import) addHooks(from string, origin Origin, events map[string]json.RawMessage) {
	for _, event := range slices.Sorted(maps.Keys(events)) {
		var groups []map[string]any
		if json.Unmarshal(events[event], &groups) != nil {
			im.leave("%s: the hooks for %s are not a list of objects", from, event)
		}
		for _, whole := range groups {
			hooks, _ := whole["hooks"].([]any)
			for _, hook := range hooks {
				group := maps.Clone(whole)
				group["hooks"] = []any{hook}
				alone := encodeJSON(map[string]any{"hooks": map[string]any{event: []any{group}}})
				if err := im.checkHook(File{Path: "hook", Text: string(alone), Project: origin == Project}); err != nil {
					_, why, _ := strings.Cut(err.Error(), ": ") // after its place in the text above
					im.leave("%s: %s", from, cmp.Or(why, err.Error()))
					continue
				}
				im.editJSON(im.file(origin, "hooks.json"), "hooks", func(object map[string]any) []byte {
					old, _ := object[event].([]any)
					if slices.ContainsFunc(old, func(g any) bool { return holdsHook(g, whole["matcher"], hook) }) {
						return nil
					}
					im.gain(from, "hook")
					object[event] = append(old, group)
					return alone
				})
			}
		}
	}
}

func holdsHook(group, matcher, hook any) bool {
	g, _ := group.(map[string]any)
	hooks, _ := g["hooks"].([]any)
	return reflect.DeepEqual(g["matcher"], matcher) && slices.ContainsFunc(hooks, func(h any) bool { return reflect.DeepEqual(h, hook) })
}

// addServers copies the MCP servers whose names are free.
func (im *Import) addServers(from string, origin Origin, servers map[string]map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		if kind, _ := server["type"].(string); kind == "sse" || kind == "ws" || server["command"] == nil && server["url"] == nil {
			im.leave("%s: the MCP server %s is neither a command nor a streamable HTTP address", from, name)
			continue
		}
		im.editJSON(im.file(origin, "mcp.json"), "mcpServers", func(object map[string]any) []byte {
			if old := object[name]; old != nil {
				if !bytes.Equal(encodeJSON(old), encodeJSON(server)) {
					im.leave("%s: there is another MCP server named %s already", from, name)
				}
				return nil
			}
			im.gain(from, "MCP server")
			object[name] = server
			return encodeJSON(map[string]any{"mcpServers": map[string]any{name: server}})
		})
	}
}

func (im *Import) fromClaude() {
	for _, f := range im.paths.ClaudeFiles() {
		s, err := f.Read()
		if !im.readable(err) {
			continue
		}
		im.addHooks(f.Path, f.Origin, s.Hooks)
		var idle []string
		for _, written := range s.Permissions.Allow {
			rules, err := im.paths.ClaudeRule(f, Allow, written)
			if err != nil || rules == nil {
				idle = append(idle, text.Shorten(written, 60))
			}
			for _, r := range rules {
				im.addRule(f.Path, r)
			}
		}
		if idle != nil {
			im.leave("%s: belay has no rule for %s", f.Path, text.List(idle))
		}
	}
	if im.paths.ClaudeDir() == "" {
		return
	}
	type servers struct{ MCPServers map[string]map[string]any }
	var state struct {
		servers
		Projects map[string]servers
	}
	path := filepath.Join(im.paths.agentDir(im.paths.Getenv("CLAUDE_CONFIG_DIR"), ""), ".claude.json")
	content, err := text.Read(path, 64<<20) // it also holds that agent's history
	if im.readable(err) && im.readable(text.DecodeJSON(path, content, &state)) {
		im.addServers(path, User, state.MCPServers)
		// These may hold keys, and so stay out of the repository.
		if local := state.Projects[im.paths.Root].MCPServers; len(local) > 0 {
			c := im.file(User, "mcp.json")
			known := len(c.Items)
			im.addServers(path, User, local)
			for i := known; i < len(c.Items); i++ {
				c.Items[i] += " (so far in this project only)"
			}
		}
	}
}
