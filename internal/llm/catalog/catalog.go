// Package catalog knows the hosted providers and their models: windows, limits,
// prices and retirement dates. scripts/catalog.py writes models.jsonl from
// LiteLLM's table; providers.json is written by hand.
package catalog

import (
	_ "embed"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
	"time"

	"belay/internal/llm"
)

var (
	//go:embed providers.json
	providers []byte
	//go:embed models.jsonl
	table string
)

// A Provider is a hosted service. Preset is the model that a first run takes.
type Provider struct {
	Name    string `json:"name"`
	BaseURL string `json:"base_url"`
	API     string `json:"api"`
	KeyEnv  string `json:"key_env"`
	Preset  string `json:"preset"`
}

// A Model is one row of the table. A field that is zero is not known.
type Model struct {
	Provider string `json:"provider,omitempty"`
	ID       string `json:"id"`
	API      string `json:"api"`
	// Window and MaxOutput are the most tokens of a prompt and of a reply.
	Window    int        `json:"context_window,omitempty"`
	MaxOutput int        `json:"max_output_tokens,omitempty"`
	Images    bool       `json:"images"`
	Efforts   []string   `json:"efforts,omitempty"`
	Price     *llm.Price `json:"price"`
	// Retires is the day, as YYYY-MM-DD, from which the provider no longer serves it.
	Retires   string `json:"retires,omitempty"`
	Successor string `json:"successor,omitempty"`
}

// RetiredBy reports whether the model is gone at the given time.
func (m Model) RetiredBy(t time.Time) bool {
	return m.Retires != "" && m.Retires <= t.Format(time.DateOnly)
}

// Providers returns the providers in the order in which their keys are looked for.
func Providers() (all []Provider) {
	_ = json.Unmarshal(providers, &all) // a test reads both embedded files strictly
	return all
}

// At returns the provider whose host an address names, or the zero Provider.
func At(baseURL string) Provider {
	if u, err := url.Parse(baseURL); err == nil {
		for _, p := range Providers() {
			if strings.HasPrefix(p.BaseURL, "https://"+u.Host+"/") {
				return p
			}
		}
	}
	return Provider{}
}

// Live lists the provider's models that are not retired, highest version first.
func Live(provider string, now time.Time) (all []Model) {
	for line := range strings.Lines(table) {
		var m Model
		if json.Unmarshal([]byte(line), &m) == nil && m.Provider == provider && !m.RetiredBy(now) {
			all = append(all, m)
		}
	}
	return all
}

// Find returns the row for a model's id. It also knows a maker's model under the
// spellings of gateways, such as "us.anthropic.claude-opus-5" and
// "anthropic/claude-opus-5.5", and with a date at its end.
func Find(id string) (Model, bool) {
	if m, ok := row(id); ok || !strings.ContainsAny(id, "/.@-") {
		return m, ok
	}
	id = regexp.MustCompile(`^.*/|^([a-z-]+\.)?(anthropic|openai)\.|@.*|-v\d+(:\d+)?$`).ReplaceAllString(id, "")
	if strings.HasPrefix(id, "claude-") {
		id = strings.ReplaceAll(id, ".", "-")
	}
	if m, ok := row(id); ok {
		return m, true
	}
	return row(regexp.MustCompile(`-\d{4}-?\d\d-?\d\d$`).ReplaceAllString(id, ""))
}

// row decodes one line only, since every start looks a model up.
func row(id string) (Model, bool) {
	var m Model
	at := strings.Index(table, `{"id":"`+id+`",`)
	ok := at >= 0 && json.NewDecoder(strings.NewReader(table[at:])).Decode(&m) == nil
	return m, ok
}
