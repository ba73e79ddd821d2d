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

// trustVersion is the version of a trustRecord.
const trustVersion = 1

// maxScriptBytes bounds a script that is hashed, which may be a built program.
const maxScriptBytes = 1 << 30

// Trust holds a project's files, and says whether they are in force.
type Trust struct {
	Granted bool
	// Ignored names what the files ask for and did not get. Notice, which is also
	// one of the Config's Warnings, tells the user so.
	Ignored []string
	Notice  string

	paths            *Paths
	settings         *document
	toml, hooks, mcp []File
}

// A trustRecord is what is stored when the user accepts a project's files.
type trustRecord struct {
	Version int    `json:"version"`
	Root    string `json:"root"`
	Hash    string `json:"hash"`
}

func (p *Paths) trustFile() string {
	return filepath.Join(p.DataDir, "trust", digest(p.checkout)+".json")
}

// Accept trusts the project's files as Load read them, and the scripts that they
// name as they are now. It takes effect at the next Load.
func (t *Trust) Accept() error {
	hash, err := t.hash()
	if err == nil {
		err = writeJSON(t.paths.trustFile(), trustRecord{trustVersion, t.paths.checkout, hash})
	}
	if err != nil {
		return fmt.Errorf("cannot trust this project: %w", err)
	}
	return nil
}

// RevokeTrust forgets the checkout's trust and its approvals.
func (p *Paths) RevokeTrust() error {
	return errors.Join(os.RemoveAll(p.trustFile()), os.RemoveAll(p.Approvals().dir))
}

func (t *Trust) files() []File { return slices.Concat(t.toml, t.hooks, t.mcp) }

// decide sets Granted, and reports whether the files have changed since the user
// accepted them.
func (t *Trust) decide(always, flag bool) (stale bool, err error) {
	t.Granted = always || flag
	if len(t.files()) == 0 || always {
		return false, nil
	}
	if flag {
		return false, t.Accept()
	}
	stored, err := text.Read(t.paths.trustFile(), maxFileBytes)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist), nil
	}
	var record trustRecord
	if json.Unmarshal([]byte(stored), &record) == nil && record.Version == trustVersion {
		hash, err := t.hash()
		t.Granted = err == nil && hash == record.Hash
	}
	return !t.Granted, nil
}

func (t *Trust) ignore(what string) {
	if !slices.Contains(t.Ignored, what) {
		t.Ignored = append(t.Ignored, what)
	}
}

// explain sets the Notice of a project that is not trusted.
func (t *Trust) explain(stale bool) {
	if len(t.hooks) > 0 {
		t.ignore("hooks")
	}
	if len(t.mcp) > 0 {
		t.ignore("MCP servers")
	}
	if len(t.Ignored) == 0 {
		return
	}
	why := "this project is not trusted"
	if stale {
		why = "this project's configuration has changed and is not trusted any more"
	}
	t.Notice = fmt.Sprintf("%s, so belay ignores its %s. Run `belay trust` to see and accept them", why, strings.Join(t.Ignored, ", "))
}

// scripts lists the files inside the project that its configuration names
// as things to run or obey.
func (t *Trust) scripts() []string {
	var all []string
	for _, f := range slices.Concat(t.hooks, t.mcp) {
		all = append(all, t.paths.scripts(f)...)
	}
	for _, e := range t.settings.all() {
		if models, ok := e.value.Interface().([]Model); ok {
			all = append(all, t.paths.keyScripts(models)...)
		}
		if e.key == rubricKey && e.value.String() != "" {
			all = append(all, t.paths.absolute(t.paths.Root, e.value.String()))
		}
	}
	for i, path := range all {
		all[i], _ = filepath.Rel(t.paths.Root, path)
	}
	all = slices.DeleteFunc(all, func(rel string) bool { return !filepath.IsLocal(rel) })
	slices.Sort(all)
	return slices.Compact(all)
}

func (t *Trust) hash() (string, error) {
	h := sha256.New()
	for _, f := range t.files() {
		fmt.Fprintf(h, "%q %x\n", filepath.Base(f.Path), sha256.Sum256([]byte(f.Text)))
	}
	for _, rel := range t.scripts() {
		sum, err := hashFile(filepath.Join(t.paths.Root, rel))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(h, "%q %x\n", rel, sum)
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// hashFile gives nothing for a missing file, so that making it changes the hash.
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

func (t *Trust) state() string {
	switch {
	case len(t.files()) == 0:
		return "no configuration"
	case t.Granted:
		return "trusted"
	}
	return "not trusted"
}

// Describe lists all that the project's files would put in force, safe to
// print. It is empty if the project has none.
func (t *Trust) Describe() string {
	var b strings.Builder
	for _, f := range t.toml {
		b.WriteString(printable(f.Path) + ":\n")
		d := t.settings
		describe(&b, "", d.base)
		for _, name := range slices.Sorted(maps.Keys(d.profiles)) {
			describe(&b, "profiles."+printable(name)+".", d.profiles[name])
		}
	}
	for _, f := range slices.Concat(t.hooks, t.mcp) {
		b.WriteString(printable(f.Path) + ":\n")
		if err := text.DecodeJSON(filepath.Base(f.Path), f.Text, new(map[string]any)); err != nil {
			fmt.Fprintf(&b, "  broken: %s\n", printable(err.Error()))
			continue
		}
		for _, p := range programs(f) {
			fmt.Fprintf(&b, "  %s: %s\n", printable(p.label), printable(p.describe()))
		}
	}
	if b.Len() == 0 {
		return ""
	}
	for _, rel := range t.scripts() {
		state := ""
		if !isFile(filepath.Join(t.paths.Root, rel)) {
			state = " (missing)"
		}
		fmt.Fprintf(&b, "Trusted with them: %s%s\n", printable(rel), state)
	}
	return b.String()
}

func describe(b *strings.Builder, prefix string, entries []entry) {
	for _, e := range entries {
		switch {
		case e.field.Tag.Get("scope") == "user":
		case e.key == "models" || e.key == "rules":
			for _, item := range e.value.Seq2() {
				fmt.Fprintf(b, "  %s%s: %s\n", prefix, e.key, strings.Join(pairs(item, discreet), ", "))
				if m, _ := item.Interface().(Model); m.APIKeyCommand != "" {
					b.WriteString("    (api_key_command runs outside the sandbox, with your authority)\n")
				}
			}
		default:
			fmt.Fprintf(b, "  %s%s = %s\n", prefix, e.key, discreet(e.value))
		}
	}
}
