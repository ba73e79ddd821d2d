package config

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestManual(t *testing.T) {
	pages := map[string]string{}
	for _, name := range []string{"settings.md", "rules.md"} {
		data, err := os.ReadFile("../../docs/" + name)
		if err != nil {
			t.Fatal(err)
		}
		pages[name] = string(data)
		for _, block := range strings.Split(pages[name], "```toml\n")[1:] {
			example, _, _ := strings.Cut(block, "```")
			if warnings := newSite(t, userFile, example).load().Warnings; len(warnings) > 0 {
				t.Errorf("an example in %s: %q", name, warnings)
			}
		}
	}
	var names []string
	for _, f := range slices.Concat(leaves(reflect.TypeFor[Settings]()), leaves(reflect.TypeFor[Model]())) {
		names = append(names, f.Name)
	}
	for _, p := range Providers() {
		names = append(names, p.Model, p.APIKeyEnv)
	}
	for _, name := range names {
		if !strings.Contains(pages["settings.md"], "`"+name+"`") {
			t.Errorf("settings.md does not give %s", name)
		}
	}
}
