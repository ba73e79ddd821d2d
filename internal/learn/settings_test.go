package learn

import (
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

const mine = `# mine
default_model = "x" # why
note = """
lease = false
"""

[profiles.p]
lease = false
`

func TestOwnedKeysAreReplacedAndAllElseIsKept(t *testing.T) {
	for _, old := range []string{mine, header + "\n" + mine, "directories = [\n  '..', # all\n]\n\"lease\" = false # off\n" + mine + "[trust_projects]\na = 1\n"} {
		if got, err := regenerate(old); err != nil || got != header+"\n"+mine {
			t.Errorf("from\n%s\ngot %v\n%s", old, err, got)
		}
	}
	if _, err := regenerate("a = 1\napi_key = sk-made-up"); err == nil || err.Error() != "line 2 is not valid TOML" {
		t.Errorf("got %v", err)
	}
}

func FuzzRegenerate(f *testing.F) {
	f.Add(header + mine)
	f.Fuzz(func(t *testing.T, old string) {
		text, err := regenerate(old)
		if err != nil || strings.Contains(old, "nan") {
			return
		}
		want, got := map[string]any{}, map[string]any{}
		_ = toml.Unmarshal([]byte(old), &want)
		for _, key := range ownedKeys() {
			delete(want, key)
		}
		_ = toml.Unmarshal([]byte(header), &want)
		if err := toml.Unmarshal([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestAKeyIsNeverTakenForAName(t *testing.T) {
	for _, key := range []string{"sk-made-up-1", "other:sk-made-up-1", "other:ghp_MadeUp12", "other:AKIAMADEUP1234567890", "other:A=made-up", "openai:0123ABCD"} {
		if _, err := ParseProvider(key); err == nil || strings.Contains(strings.ToLower(err.Error()), "made") {
			t.Errorf("%s: %v", key, err)
		}
	}
	for choice, want := range map[string]string{"Anthropic": "ANTHROPIC_API_KEY", "other:LLM2_API_KEY": "LLM2_API_KEY", "other": ""} {
		if m, err := ParseProvider(choice); err != nil || m.APIKeyEnv != want {
			t.Errorf("%s: %+v, %v", choice, m, err)
		}
	}
}
