package learn

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"belay/internal/config"
	"belay/internal/policy"
	"belay/internal/session"
	"belay/internal/textfile"
)

// header holds the keys that the course owns, with their values.
//
//go:embed header.toml
var header string

const (
	maxSettings = 1 << 20
	// blankURL stands where the learner has yet to give an address. No request is made to it.
	blankURL = "https://your-server.invalid/v1"
)

func ownedKeys() (keys []string) {
	for line := range strings.Lines(header) {
		if key, _, ok := strings.Cut(line, " = "); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// ParseProvider reads "anthropic", "openai" or "other:VAR". Its errors never
// repeat what was given, which may be a key.
func ParseProvider(choice string) (config.Model, error) {
	name, variable, named := strings.Cut(strings.TrimSpace(choice), ":")
	m := config.Model{Name: "other", Model: "your-model-id", BaseURL: blankURL, APIType: "chat_completions"}
	presets := config.Providers()
	if i := slices.IndexFunc(presets, func(p config.Model) bool { return strings.EqualFold(p.Name, name) }); i >= 0 {
		m = presets[i]
	} else if !strings.EqualFold(name, "other") {
		return m, errors.New("the provider must be anthropic, openai, openrouter, gemini or other:VAR, where VAR names the " +
			"environment variable that holds your key. Never give the key itself; what you gave was not saved")
	}
	if named && !isVariableName(variable) {
		return m, errors.New("that is not the name of a variable, and may be a key: it was refused and not saved. " +
			"Export the key in your shell and give the name, in capitals, as in other:MY_API_KEY")
	}
	m.APIKeyEnv = cmp.Or(variable, m.APIKeyEnv)
	return m, nil
}

// isVariableName also refuses the long runs of capitals and digits that some keys are.
func isVariableName(s string) bool {
	keyLike := func(word string) bool { return len(word) >= 16 && strings.ContainsAny(word, "0123456789") }
	return s != "" && len(s) <= 64 && s[0] > '9' && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" &&
		!slices.ContainsFunc(strings.Split(s, "_"), keyLike)
}

// IsBlank reports whether m still lacks its server's address.
func IsBlank(m config.Model) bool { return m.BaseURL == blankURL }

// HasModel reports whether the course's settings name a model.
func (r *Root) HasModel() bool { return config.HasModel(r.path(agentDir)) }

// writeSettings puts the header and the owned keys in place, and adds extra at the end.
func (r *Root) writeSettings(extra string) error {
	path := r.Settings()
	old, err := textfile.Read(path, maxSettings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := regenerate(old)
	if err != nil {
		return fmt.Errorf("%s: %w; it was left as it is: mend it, or delete it and run `belay learn init`", path, err)
	}
	if text += extra; text == old {
		return nil
	}
	return textfile.WriteAtomic(path, []byte(text), 0o600)
}

// regenerate replaces the header and the owned keys, and keeps every other line.
func regenerate(text string) (string, error) {
	data := []byte(text)
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := e.Position()
			return "", fmt.Errorf("line %d is not valid TOML", line) // its message may quote a key
		}
		return "", errors.New("it is not valid TOML")
	}
	p := unstable.Parser{KeepComments: true}
	p.Reset(data)
	var kept strings.Builder
	owned, headerLines := ownedKeys(), strings.Split(header, "\n")
	from, drop, inTable, dropTable := 0, false, false, false
	for p.NextExpression() {
		e := p.Expression()
		at, isOwned := e.Raw, false
		if e.Kind == unstable.Comment {
			isOwned = slices.Contains(headerLines, string(e.Data))
		} else {
			key := e.Key()
			key.Next()
			at, isOwned = key.Node().Raw, slices.Contains(owned, string(key.Node().Data))
			if e.Kind != unstable.KeyValue {
				inTable, dropTable = true, isOwned
			} else if inTable {
				isOwned = dropTable
			}
		}
		start := bytes.LastIndexByte(data[:at.Offset], '\n') + 1
		if !drop {
			kept.WriteString(text[from:start])
		}
		from, drop = start, isOwned
	}
	if !drop {
		kept.WriteString(text[from:])
	}
	if rest := strings.TrimSpace(kept.String()); rest != "" {
		return header + "\n" + rest + "\n", nil
	}
	return header, nil
}

// writeModel makes m the course's model. Choosing the same provider again keeps
// the learner's edits to it.
func (r *Root) writeModel(m config.Model) error {
	var have struct{ Models []config.Model }
	if text, err := textfile.Read(r.Settings(), maxSettings); err == nil {
		_ = toml.Unmarshal([]byte(text), &have) // a fault in it is reported at launch
	}
	if len(have.Models) == 0 {
		entry := fmt.Sprintf("\n[[models]]\nname = %q\nmodel = %q\nbase_url = %q\napi_type = %q\n", m.Name, m.Model, m.BaseURL, m.APIType)
		if m.APIKeyEnv != "" {
			entry += fmt.Sprintf("api_key_env = %q\n", m.APIKeyEnv)
		}
		if m.ContextWindow > 0 {
			entry += fmt.Sprintf("context_window = %d\n", m.ContextWindow)
		}
		return r.writeSettings(entry)
	}
	same := func(old config.Model) bool {
		return old.APIKeyEnv == m.APIKeyEnv && (IsBlank(m) || old.BaseURL == m.BaseURL && old.Model == m.Model)
	}
	if i := slices.IndexFunc(have.Models, same); i >= 0 && len(have.Models) == 1 {
		return nil
	} else if i >= 0 {
		m = have.Models[i]
	} else if slices.ContainsFunc(have.Models, func(old config.Model) bool { return old.Name == m.Name }) {
		m.Name += "-" + strconv.Itoa(len(have.Models)+1)
	}
	if err := config.WriteModel(r.path(agentDir), m); err != nil {
		return err
	}
	return r.writeSettings("")
}

// Config loads the configuration that a session of the course gets with no flags.
func (r *Root) Config() (*config.Config, error) {
	return config.Load(config.Options{Dir: r.Project(), Env: r.Environ()})
}

// Contains returns an error if cfg would let the model reach the course's own files.
func (r *Root) Contains(cfg *config.Config) error {
	if cfg.Policy == string(policy.FullAccess) || cfg.UnsafeUnconfinedCells {
		return errors.New("the course is played inside the sandbox, which keeps the model from your progress and your real files; " +
			"leave out danger-full-access and unconfined cells")
	}
	p, err := session.NewPolicy(cfg)
	if err != nil {
		return err
	}
	if p.Writable(r.path(binaryFile)) || p.Writable(r.path(gitFile)) {
		return fmt.Errorf("the settings let the model write the course's own files under %s; narrow sandbox.writable in %s", r.Dir, r.Settings())
	}
	return nil
}

// UsableModels leaves out of cfg the models that have no address yet. It is an
// error if the chosen one is among them.
func (r *Root) UsableModels(cfg *config.Config) error {
	chosen := slices.ContainsFunc(cfg.Models, func(m config.Model) bool { return IsBlank(m) && m.Name == cfg.DefaultModel })
	usable := slices.DeleteFunc(slices.Clone(cfg.Models), IsBlank)
	if chosen || len(usable) == 0 && len(cfg.Models) > 0 {
		return fmt.Errorf("your provider has no address yet: set base_url and model in %s", r.Settings())
	}
	cfg.Models = usable
	return nil
}
