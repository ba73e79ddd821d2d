package config

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"belay/internal/safefile"
	"belay/internal/text"
)

//go:embed template.toml
var template string

// WriteTemplate writes a settings file of comments, unless there is one already.
func WriteTemplate(configDir string) error {
	path := filepath.Join(configDir, "settings.toml")
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return safefile.WriteFile(path, []byte(template), 0o600)
}

// HasModel reports whether the user's settings can be read and name a model.
func HasModel(configDir string) bool {
	d, _, err := (&loader{new(Config)}).readSettings(filepath.Join(configDir, "settings.toml"), User)
	return err == nil && slices.ContainsFunc(d.base, func(e entry) bool { return e.key == "models" && e.value.Len() > 0 })
}

// WriteModel adds m to the user's settings and makes it the default. The rest
// of the file stays as it is, comments included. A model of the same name must
// be the same model: none is overwritten.
func WriteModel(configDir string, m Model) error {
	if err := m.complete(); err != nil {
		return err
	}
	if problem := checkString(`is:"variable"`, m.APIKeyEnv); problem != "" {
		return fmt.Errorf("api_key_env %s", problem)
	}
	path := filepath.Join(configDir, "settings.toml")
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // keep a link into the user's dotfiles
	}
	content, err := text.Read(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		content = template
	} else if err != nil {
		return err
	}
	d, err := parseDocument(path, content, User)
	if err != nil {
		return err
	}
	lines := strings.Split(strings.TrimRight(content, "\n"), "\n")
	choice := "default_model = " + format(reflect.ValueOf(m.Name))
	if n := d.lines["default_model"]; n > 0 {
		lines[n-1] = choice
	} else {
		lines = slices.Insert(lines, 0, choice, "")
	}
	content = strings.TrimRight(strings.Join(lines, "\n"), "\n") + "\n"
	old, exists := d.model(m.Name)
	m.ContextWindow = cmp.Or(m.ContextWindow, old.ContextWindow)
	switch {
	case !exists:
		content += "\n[[models]]\n" + strings.Join(pairs(reflect.ValueOf(m), format), "\n") + "\n"
	case !reflect.DeepEqual(old, m):
		return fmt.Errorf("%s already has another model named %q; edit it there, or choose another name", path, m.Name)
	}
	if _, err := parseDocument(path, content, User); err != nil {
		return fmt.Errorf("the model cannot be added, and nothing was written: %w", err)
	}
	saved, _ := os.ReadFile(path) // for its line ends and encoding; a new file has none
	return safefile.WriteFile(path, text.Encode(content, saved), 0o600)
}

func (d *document) model(name string) (Model, bool) {
	for _, e := range d.base {
		models, _ := e.value.Interface().([]Model)
		if i := slices.IndexFunc(models, func(m Model) bool { return m.Name == name }); i >= 0 {
			return models[i], true
		}
	}
	return Model{}, false
}
