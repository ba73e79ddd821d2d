package catalog

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestEveryRowIsFound(t *testing.T) {
	for line := range strings.Lines(table) {
		var m Model
		dec := json.NewDecoder(strings.NewReader(line))
		dec.DisallowUnknownFields()
		if err := dec.Decode(&m); err != nil {
			t.Fatal(err, line)
		}
		if found, ok := Find(m.ID); !ok || found.Provider != m.Provider || found.Window == 0 {
			t.Errorf("%s: found %+v", m.ID, found)
		}
	}
}

func TestPresetsArePricedAndLive(t *testing.T) {
	if len(Providers()) == 0 {
		t.Fatal("providers.json cannot be read")
	}
	for _, p := range Providers() {
		if m, _ := Find(p.Preset); m.Price == nil || m.RetiredBy(time.Now()) || At(p.BaseURL+"/").Name != p.Name {
			t.Errorf("%+v has %+v", p, m)
		}
	}
}

func TestGatewaySpellings(t *testing.T) {
	for id, want := range map[string]string{
		"anthropic/claude-opus-5.5":                   "claude-opus-5-5",
		"us.anthropic.claude-haiku-4-5-20251001-v1:0": "claude-haiku-4-5",
		"claude-sonnet-5@default":                     "claude-sonnet-5",
		"openai.gpt-6.2-sol":                          "gpt-6.2-sol",
		"gpt-5.5-2026-04-23":                          "gpt-5.5",
		"google/gemini-3.8-flash":                     "gemini-3.8-flash",
		"openai/gpt-6.2-sol:free":                     "",
		"qwen3:8b":                                    "",
		"":                                            "",
	} {
		if m, _ := Find(id); m.ID != want {
			t.Errorf("%q: got %q, want %q", id, m.ID, want)
		}
	}
}
