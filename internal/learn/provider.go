package learn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"belay/internal/config"
	"belay/internal/text"
)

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
	if named && !config.IsPlainVariable(variable) {
		return m, errors.New("that is not the name of a variable, and may be a key: it was refused and not saved. " +
			"Export the key in your shell and give the name, in capitals, as in other:MY_API_KEY")
	}
	m.APIKeyEnv = cmp.Or(variable, m.APIKeyEnv)
	return m, nil
}

// IsBlank reports whether m still lacks its server's address.
func IsBlank(m config.Model) bool { return m.BaseURL == blankURL }

// HasModel reports whether the course's settings name a model.
func (r *Root) HasModel() bool { return config.HasModel(r.path(agentDir)) }

// writeModel makes m the course's model. Choosing the same provider again keeps
// the learner's edits to it.
func (r *Root) writeModel(m config.Model) error {
	var have struct{ Models []config.Model }
	if text, err := text.Read(r.Settings(), maxSettings); err == nil {
		_ = toml.Unmarshal([]byte(text), &have) // a fault in it is reported at launch
	}
	if len(have.Models) == 0 {
		entry := fmt.Sprintf("\n[[models]]\nname = %q\nmodel = %q\nbase_url = %q\napi_type = %q\n", m.Name, m.Model, m.BaseURL, m.APIType)
		if m.APIKeyEnv != "" {
			entry += fmt.Sprintf("api_key_env = %q\n", m.APIKeyEnv)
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
