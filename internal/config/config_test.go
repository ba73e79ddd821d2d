package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// A site is a home directory and a checkout.
type site struct {
	*testing.T
	base string
	Options
}

const (
	userFile    = "config/settings.toml"
	projectFile = "repo/.belay/settings.toml"
	hooksFile   = "repo/.belay/hooks.json"
)

// newSite takes pairs of a path and its content.
func newSite(t *testing.T, files ...string) *site {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &site{T: t, base: base}
	s.Dir = s.path("repo")
	s.Env = []string{"HOME=" + s.path("home"), "BELAY_CONFIG_DIR=" + s.path("config"), "BELAY_DATA_DIR=" + s.path("data")}
	s.write(append(files, "repo/.git/HEAD", "")...)
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.base, name) }

func (s *site) write(files ...string) {
	for pair := range slices.Chunk(files, 2) {
		s.ok(os.MkdirAll(filepath.Dir(s.path(pair[0])), 0o700))
		s.ok(os.WriteFile(s.path(pair[0]), []byte(pair[1]), 0o600))
	}
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) load() *Config {
	s.Helper()
	c, err := Load(s.Options)
	s.ok(err)
	return c
}

func (s *site) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func (s *site) holds(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if unwanted, not := strings.CutPrefix(part, "!"); strings.Contains(text, unwanted) == not {
			s.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (s *site) fails(parts ...string) {
	s.Helper()
	if _, err := Load(s.Options); err == nil {
		s.Errorf("no error, want %q", parts)
	} else {
		s.holds(strings.ReplaceAll(err.Error(), s.base, ""), parts...)
	}
}

func everyKey(t testing.TB) string {
	data, err := os.ReadFile("testdata/settings.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestDefaults(t *testing.T) {
	s := newSite(t, "repo/sub/a", "")
	s.Dir, s.Env = s.path("repo/sub"), []string{"HOME=/h", "XDG_DATA_HOME=/d", "XDG_CONFIG_HOME=relative"}
	c := s.load()
	s.equal(c.Settings, Defaults())
	s.equal([]string{c.Root, c.ConfigDir, c.DataDir, c.Policy}, []string{s.path("repo"), "/h/.config/belay", "/d/belay", "workspace-write"})
	s.equal(len(c.Warnings), 0)
}

func TestEveryKeyIsRead(t *testing.T) {
	s := newSite(t, userFile, everyKey(t))
	c := s.load()
	s.equal(len(c.Warnings), 0)
	for _, f := range leaves(reflect.TypeFor[Settings]()) {
		if reflect.DeepEqual(reflect.ValueOf(c.Settings).FieldByIndex(f.Index).Interface(), reflect.ValueOf(Defaults()).FieldByIndex(f.Index).Interface()) {
			t.Errorf("%s has its default", f.Name)
		}
	}
	s.equal(c.Directories, []string{s.path("lib"), s.path("home/notes")})
	s.equal(c.Tools.Bash.Judge.RubricFile, s.path("config/rubric.md"))

	s.write(userFile, "\ufeff"+strings.ReplaceAll(everyKey(t), "\n", "\r\n"))
	s.equal(s.load().Settings, c.Settings)
}

func TestPrecedence(t *testing.T) {
	s := newSite(t,
		userFile, "trust_projects='always'\n[sandbox]\nnetwork='off'\nallow_hosts=['u']\n[secrets]\ndeny=['u']\n[limits]\nmax_turns=1\nmax_tokens=1\n"+
			"[profiles.p]\nlimits.max_turns=3\nsandbox.allow_hosts=['p']\nsecrets.deny=['p']\nrules=[{action='ask',tool='Git'}]\n[[rules]]\naction='deny'\ntool='Bash'",
		projectFile, "[sandbox]\nnetwork='allowlist'\nallow_hosts=['r']\n[limits]\nmax_turns=2")
	c := s.load()
	s.equal([]any{c.Sandbox.Network, c.Sandbox.AllowHosts, c.Limits.MaxTurns, c.Limits.MaxTokens}, []any{"allowlist", []string{"u", "r"}, 2, 1})

	s.Env = append(s.Env, "BELAY_SANDBOX=off", "BELAY_JUDGE=off")
	s.Flags = Flags{Profile: "p", Network: "open"}
	c = s.load()
	s.equal([]any{c.Policy, c.JudgeBypass, c.Sandbox.Network, c.Limits.MaxTurns}, []any{"danger-full-access", true, "open", 3})
	s.equal([]any{c.Sandbox.AllowHosts, c.Secrets.Deny, c.Rules[0].Tool, c.Rules[1].Tool}, []any{[]string{"p"}, []string{"u", "p"}, "Git", "Bash"})

	s.Flags.Sandbox = "read-only"
	s.equal(s.load().Policy, "read-only")
	s.Flags.Profile = "q"
	s.fails(`"q"`, "known: p")
}

func TestFlagsAndEnvironment(t *testing.T) {
	s := newSite(t, "repo/tools/a", "")
	s.Flags = Flags{AllowHosts: []string{"a.test"}, Toolbox: []string{"tools"}}
	s.Env = append(s.Env, "BELAY_TOOLBOX=.belay/tools::/opt/tb", "BELAY_JUDGE=0")
	c := s.load()
	s.equal([]any{c.Sandbox.Network, c.JudgeBypass, len(c.Warnings)}, []any{"allowlist", false, 2})
	s.equal(c.Toolbox, []string{s.path("repo/tools"), "/opt/tb", s.path("config/tools")})
	s.equal(slices.Contains(c.Protected, s.path("repo/tools")), true)

	s.Flags = Flags{AddDirs: []string{"missing"}}
	s.fails("--add-dir", "missing")
	s.Env = append(s.Env, "BELAY_SANDBOX=of")
	s.fails("BELAY_SANDBOX", "read-only")
}

func TestUnknownKeys(t *testing.T) {
	for text, want := range map[string]string{
		"\n[sandbox]\nnetworks = 'off'":               "settings.toml:3: unknown key sandbox.networks is ignored; the nearest known key is network",
		"network = 'off'":                             "nearest known key is sandbox.network",
		"[limits]\nlease = false":                     "lease, above the first table",
		"[sandbx]\na = 1\nb = 2":                      "settings.toml:1: unknown key sandbx",
		"[profiles.p.tools.bash.judge]\ntimeout = 1":  "settings.toml:2: unknown key profiles.p.tools.bash.judge.timeout",
		"rules = [\n{action='ask', tool='Git', x=1}]": "settings.toml:2: unknown key rules.x",
		"[[rules]]\naction = 'deny'\ntool = 'Bsh'":    `settings.toml:1: this rule matches nothing, since no tool is named "bsh"; the nearest is "bash"`,
		`"\u001b[2J" = 1`:                             "!\x1b",
		"[[rules]]\naction='ask'\ntool='Git'\n[[rules]]\naction='ask'\ntool='Git'\npatern='x'": "settings.toml:7: unknown key rules.patern",
	} {
		s := newSite(t, userFile, text)
		if c := s.load(); len(c.Warnings) != 1 {
			t.Errorf("%q: got %q", text, c.Warnings)
		} else {
			s.holds(c.Warnings[0], want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		"\nlease = 'no'":                                               "settings.toml:2: lease must be true or false",
		"[sandbox]\nnetwork = 'none'":                                  "settings.toml:2: sandbox.network is \"none\", but must be one of: open, guarded, allowlist, off",
		"directories = 'a'":                                            "must be a list",
		"directories = ['']":                                           "empty entry",
		"[limits]\nmax_turns = -1":                                     "whole number from 0",
		"[limits]\ncell_wall_secs = 99999999999":                       "whole number from 1",
		"[models]\nname = 'a'":                                         "[[models]]",
		"[[models]]\nname = 'a'":                                       "base_url",
		"[[rules]]\ntool = 'Bash'":                                     "needs an action",
		"[[rules]]\naction='allow'\ntool='Bash'\npatern='ls'":          "would allow every call",
		"a = 1\n[sandbox":                                              "settings.toml:2: not valid TOML",
		"default_model = “a”":                                          "straight quotes",
		`"sandbox.network" = "off"`:                                    "without quotes",
		"```toml\nlease = true\n```":                                   "settings.toml:1: not valid TOML: remove the Markdown fence",
		"profiles = 1":                                                 "must be a table",
		"a" + strings.Repeat(".a", 50000) + " = 1":                     "at most 16 parts",
		"a = " + strings.Repeat("[", 200000):                           "not valid TOML",
		strings.Repeat("#", maxFileBytes+1):                            "larger than the limit",
		"default_model='b'\n[[models]]\nname='a'\nbase_url='http://h'": `settings.toml:1: unknown model "b"; choose one of a`,
	} {
		newSite(t, userFile, text).fails(want)
	}
}

func TestKeysAreNeverEchoed(t *testing.T) {
	const key = "sk_live_Zq81MadeUpForThisTest0123"
	for text, want := range map[string]string{
		"[[models]]\napi_key = 'KEY'":                 "settings.toml:2: api_key is not allowed",
		"[[models]]\napi_key = KEY":                   "settings.toml:2: api_key is not allowed",
		"[[models]]\napi_key = \"KEY":                 "api_key_env",
		"[[models]]\napi_key: KEY":                    "settings.toml:2: not valid TOML",
		"profiles.p.models = [{api_key = 'KEY'}]":     "api_key is not allowed",
		"[typo]\nAPI_KEY = 'KEY'":                     "not allowed",
		"[github]\ntoken = 'KEY'":                     "token_env",
		"[[models]]\napi_key_env = 'KEY'":             "never the key itself",
		"[[models]]\nheaders = {Authorization = KEY}": "not valid TOML",
		"[[models]]\nheaders = 'KEY'":                 "must be a table",
		"[[models]]\nmodel='m'\nbase_url = 'KEY'":     "base_url",
	} {
		for _, file := range []string{userFile, projectFile} {
			newSite(t, file, text[:strings.LastIndex(text, "KEY")]+key+text[strings.LastIndex(text, "KEY")+3:]).fails(want, "!Zq81")
		}
	}
}

func TestShow(t *testing.T) {
	s := newSite(t, userFile, everyKey(t))
	s.Flags.Network = "off"
	text := s.load().Show()
	s.holds(text, "# --network", s.path(userFile)+":2\n", "X-Team", "!made-up-header", "!made-up-password", "!made-up-query")
	s.ok(toml.Unmarshal([]byte(text), new(Settings)))
	s.holds(newSite(t).load().Show(), "lease = true", "# default")
}

func TestWriteModel(t *testing.T) {
	s := newSite(t, "dotfiles/belay.toml", "# mine\n[sandbox]\nnetwork = 'off'\n", "config/other", "")
	s.ok(os.Symlink(s.path("dotfiles/belay.toml"), s.path(userFile)))
	dir, first, second := s.path("config"), Providers()[0], Model{Name: `a "b"`, Model: "m", BaseURL: "http://h/v1"}
	s.equal(HasModel(dir), false)
	for _, m := range []Model{first, second, first} {
		s.ok(WriteModel(dir, m))
		s.equal(s.load().DefaultModel, m.Name)
	}
	s.ok(WriteTemplate(dir))
	c := s.load()
	s.equal([]any{len(c.Models), c.Models[0], c.Sandbox.Network, HasModel(dir)}, []any{2, first, "off", true})
	before, _ := os.ReadFile(s.path("dotfiles/belay.toml"))
	s.holds(string(before), "# mine", "[[models]]")

	first.Model = "another"
	s.holds(WriteModel(dir, first).Error(), "already has another model")
	s.holds(WriteModel(dir, Model{Model: "m", BaseURL: "http://h", APIKeyEnv: "sk-123"}).Error(), "never the key", "!sk-123")
	after, _ := os.ReadFile(s.path(userFile))
	s.equal(string(after), string(before))
}

func TestTemplateExamplesAreValid(t *testing.T) {
	_, examples, _ := strings.Cut(template, "#\n")
	s := newSite(t, userFile, strings.ReplaceAll("\n"+examples, "\n# ", "\n"))
	c := s.load()
	s.equal([]int{len(c.Warnings), len(c.Models), len(c.Rules)}, []int{0, 1, 1})
}

func FuzzSettings(f *testing.F) {
	f.Add(everyKey(f))
	f.Add("profiles.p.rules = [{action = 'deny', tool = 'Bash'}]\n[[a.b]]\n[a.b.c]")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parseDocument("f", text, Project)
		if err != nil {
			return
		}
		c := &loader{&Config{Settings: Defaults(), sources: map[string][]string{}}}
		for _, e := range d.all() {
			c.tighten(e)
		}
		// With what may be tightened put back, nothing else may have moved.
		want := Defaults()
		want.Rules, want.Secrets.Deny, want.Limits = c.Rules, c.Secrets.Deny, c.Limits
		want.Sandbox.Network, want.Sandbox.Tier = c.Sandbox.Network, c.Sandbox.Tier
		if c.Tools.Bash.Judge.When == "always" {
			want.Tools.Bash.Judge.When = "always"
		}
		if !reflect.DeepEqual(c.Settings, want) || c.Sandbox.Tier == "basic" || slices.ContainsFunc(c.Rules, func(r Rule) bool { return r.Action == Allow }) {
			t.Errorf("an untrusted project loosened the settings: %+v", c.Settings)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	dir := b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "settings.toml"), []byte(everyKey(b)), 0o600); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := Load(Options{Dir: dir, Env: []string{"HOME=" + dir, "BELAY_CONFIG_DIR=" + dir}}); err != nil {
			b.Fatal(err)
		}
	}
}
