package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/safefile"
	"belay/internal/text"
)

const maxFileBytes = 256 << 10

// ErrNoEntry is wrapped by the error for a name that a file does not have.
var ErrNoEntry = errors.New("there is no MCP server of that name")

// An Entry is a server as `belay mcp add` writes it.
type Entry struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Path returns the user's MCP file, or the project's.
func Path(p *config.Paths, project bool) string {
	if project {
		return filepath.Join(p.Root, ".mcp.json")
	}
	return filepath.Join(p.ConfigDir, "mcp.json")
}

// Add writes a new entry. It overwrites none.
func Add(p *config.Paths, project bool, name string, e Entry) error {
	if name == "" || strings.Contains(name, "__") || plainName(name, "") != "mcp__"+name+"__" {
		return fmt.Errorf("%.64q cannot name a server: use letters, digits, - and single _", name)
	}
	entry := json.RawMessage(compact(e))
	// A variable need not be set yet.
	if s, _ := readServer(entry, func(v string) string { return cmp.Or(p.Getenv(v), "https://unset") }); s.Err != nil {
		return s.Err
	}
	return rewrite(p, project, func(servers members) (members, error) {
		if servers.index(name) >= 0 {
			return nil, fmt.Errorf("%s already has a server named %q; remove it first, or choose another name", Path(p, project), name)
		} else if len(servers) == maxServers {
			return nil, fmt.Errorf("%s already has %d servers; remove one", Path(p, project), maxServers)
		}
		return append(servers, member{name, entry}), nil
	})
}

// Remove deletes an entry, and its stored sign-in.
func Remove(p *config.Paths, project bool, name string) error {
	var gone Server
	err := rewrite(p, project, func(servers members) (members, error) {
		i := servers.index(name)
		if i < 0 {
			return nil, fmt.Errorf("%.64q: %w; `belay mcp list` shows them", name, ErrNoEntry)
		}
		gone, _ = readServer(servers[i].value, variables(p))
		return slices.DeleteFunc(servers, func(m member) bool { return m.key == name }), nil
	})
	if err != nil || gone.URL == "" {
		return err
	}
	return forget(p.DataDir, gone.URL)
}

// rewrite changes the servers of a file. All else keeps its order, and the file its
// mode, encoding and line ends.
func rewrite(p *config.Paths, project bool, change func(members) (members, error)) error {
	path, mode := Path(p, project), fs.FileMode(0o600)
	if project {
		mode = 0o644
	} else if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // keep a link into the user's dotfiles
	}
	lock, err := safefile.LockFile(filepath.Join(p.DataDir, "mcp", "edit.lock"))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; edit it yourself", path)
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	content, err := text.Read(path, maxFileBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	content = cmp.Or(strings.TrimSpace(content), "{}")
	if _, err := entriesOf(config.File{Path: path, Text: content}); err != nil {
		return err
	}
	top := membersOf([]byte(content))
	i := top.index("mcpServers")
	if i < 0 {
		i, top = len(top), append(top, member{key: "mcpServers"})
	}
	servers, err := change(membersOf(top[i].value))
	if err != nil {
		return err
	}
	top[i].value = servers.encode()
	var out bytes.Buffer
	if err := json.Indent(&out, top.encode(), "", "  "); err != nil {
		return err
	}
	saved, _ := os.ReadFile(path) // a new file has no encoding to keep
	return safefile.WriteFile(path, text.Encode(out.String()+"\n", saved), mode)
}

// members are those of a JSON object, in their order.
type members []member

type member struct {
	key   string
	value json.RawMessage
}

// membersOf takes JSON that is known to be valid. Anything but an object has none.
func membersOf(object []byte) (all members) {
	dec := json.NewDecoder(bytes.NewReader(object))
	for open, _ := dec.Token(); open == json.Delim('{') && dec.More(); {
		key, _ := dec.Token()
		m := member{key: fmt.Sprint(key)}
		if dec.Decode(&m.value) != nil {
			break
		}
		all = append(all, m)
	}
	return all
}

func (ms members) index(key string) int {
	return slices.IndexFunc(ms, func(m member) bool { return m.key == key })
}

func (ms members) encode() []byte {
	var pairs []string
	for _, m := range ms {
		pairs = append(pairs, compact(m.key)+":"+string(m.value))
	}
	return []byte("{" + strings.Join(pairs, ",") + "}")
}
