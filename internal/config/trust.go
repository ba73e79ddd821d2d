package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/safefile"
	"belay/internal/text"
)

// pinVersion is the version of the stored pin.
const pinVersion = 1

// maxScriptBytes bounds a pinned script, which may be a built program.
const maxScriptBytes = 1 << 30

// A project is what the repository says, whether or not it is in force.
type project struct {
	settings         *document
	toml, hooks, mcp []File
}

func (p project) files() []File { return slices.Concat(p.toml, p.hooks, p.mcp) }

// A pin is the record of what the user trusted.
type pin struct {
	Version int    `json:"version"`
	Root    string `json:"root"`
	Hash    string `json:"hash"`
}

func (c *Config) readProject() (err error) {
	p := &c.project
	p.mcp = c.readOptional(filepath.Join(c.Root, ".mcp.json"), true)
	dir := filepath.Join(c.Root, ".belay")
	if dir == c.ConfigDir {
		p.settings = &document{}
		return nil
	}
	if c.Dir != c.Root {
		for _, name := range []string{"settings.toml", "hooks.json"} {
			if stray := filepath.Join(c.Dir, ".belay", name); isFile(stray) {
				c.warnf("%s is not read; move it to %s, at the root of the checkout", printable(stray), printable(dir))
			}
		}
	}
	if p.settings, p.toml, err = c.readSettings(filepath.Join(dir, "settings.toml"), Project); err != nil {
		return err
	}
	p.hooks, err = readFile(filepath.Join(dir, "hooks.json"), true)
	return err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// decideTrust sets Trusted, and reports whether a pin exists that no longer fits.
func (c *Config) decideTrust(always, flag bool) (stale bool, err error) {
	if c.Trusted = always || flag; len(c.project.files()) == 0 || always {
		return false, nil
	}
	if flag {
		return false, c.Pin()
	}
	text, err := text.Read(c.pinPath(), maxFileBytes)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist), nil
	}
	var p pin
	if json.Unmarshal([]byte(text), &p) == nil && p.Version == pinVersion {
		hash, err := c.projectHash()
		c.Trusted = err == nil && hash == p.Hash
	}
	return !c.Trusted, nil
}

func (c *Config) noticeUntrusted(stale bool) {
	if len(c.project.hooks) > 0 {
		c.withhold("hooks")
	}
	if len(c.project.mcp) > 0 {
		c.withhold("MCP servers")
	}
	if len(c.Untrusted) == 0 {
		return
	}
	why := "this project is not trusted"
	if stale {
		why = "this project's configuration has changed and is not trusted any more"
	}
	c.TrustNotice = fmt.Sprintf("%s, so belay ignores its %s. Run `belay trust` to see and accept them", why, strings.Join(c.Untrusted, ", "))
	c.Warnings = append(c.Warnings, c.TrustNotice)
}

// pinnedScripts lists the files inside the project that its configuration names
// as things to run or obey.
func (c *Config) pinnedScripts() []string {
	var all []string
	for _, f := range slices.Concat(c.project.hooks, c.project.mcp) {
		all = append(all, c.scripts(f)...)
	}
	for _, e := range c.project.settings.all() {
		if models, ok := e.value.Interface().([]Model); ok {
			all = append(all, c.keyScripts(models)...)
		}
		if e.key == rubricKey && e.value.String() != "" {
			all = append(all, c.absolute(c.Root, e.value.String()))
		}
	}
	for i, path := range all {
		all[i], _ = filepath.Rel(c.Root, path)
	}
	all = slices.DeleteFunc(all, func(rel string) bool { return !filepath.IsLocal(rel) })
	slices.Sort(all)
	return slices.Compact(all)
}

// all lists every entry of the document, those of its profiles too.
func (d *document) all() []entry {
	all := slices.Clone(d.base)
	for _, name := range slices.Sorted(maps.Keys(d.profiles)) {
		all = append(all, d.profiles[name]...)
	}
	return all
}

func (c *Config) projectHash() (string, error) {
	h := sha256.New()
	for _, f := range c.project.files() {
		fmt.Fprintf(h, "%q %x\n", filepath.Base(f.Path), sha256.Sum256([]byte(f.Text)))
	}
	for _, rel := range c.pinnedScripts() {
		sum, err := hashFile(filepath.Join(c.Root, rel))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(h, "%q %x\n", rel, sum)
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// hashFile gives nothing for a missing file, so that making it breaks the pin.
func hashFile(path string) ([]byte, error) {
	if !isFile(path) {
		return nil, nil
	}
	f, err := safefile.OpenFollow(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	h := sha256.New()
	n, err := io.Copy(h, io.LimitReader(f, maxScriptBytes+1))
	if n > maxScriptBytes {
		err = fmt.Errorf("%s is larger than the limit of %d bytes", path, maxScriptBytes)
	}
	return h.Sum(nil), err
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:16])
}

func (c *Config) pinPath() string {
	return filepath.Join(c.DataDir, "trust", digest(c.checkout)+".json")
}

// Pin trusts the project's files as Load read them, and the scripts that they
// name as they are now. It takes effect at the next Load.
func (c *Config) Pin() error {
	hash, err := c.projectHash()
	if err == nil {
		err = writeJSON(c.pinPath(), pin{pinVersion, c.checkout, hash})
	}
	if err != nil {
		return fmt.Errorf("cannot trust this project: %w", err)
	}
	return nil
}

// Revoke forgets the project's pin and its stored approvals.
func (c *Config) Revoke() error {
	return errors.Join(os.RemoveAll(c.pinPath()), os.RemoveAll(c.approvalDir()))
}

func writeJSON(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return safefile.WriteFile(path, append(data, '\n'), 0o600)
}
