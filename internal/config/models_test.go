package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestConfiguredModels(t *testing.T) {
	s := newSite(t, userFile, `default_model = "b"
[[models]]
name = "a"
model = "id-a"
base_url = "http://a.test/v1/"
[[models]]
name = "b"
base_url = "http://b.test"
api_key_env = "B_KEY"
headers = {X = "to ${B_EXTRA}", Y = "$5"}
[profiles.unused]
models = [{api_key_env = "OPENAI_API_KEY"}, {name = "c", base_url = "http://c.test", api_key_env = "C_KEY"}]`)
	s.Env = append(s.Env, "B_KEY=k\n", "B_EXTRA=x", "C_KEY=c", "GEMINI_API_KEY=g", "GH_TOKEN=t")
	for flag, want := range map[string]string{"": "b http://b.test", "a": "id-a http://a.test/v1", "id-a": "id-a http://a.test/v1", "big-2": "big-2 http://b.test"} {
		s.Flags.Model = flag
		m, err := s.load().Model("")
		s.ok(err)
		s.equal(m.Model+" "+m.BaseURL, want)
	}
	c := s.load()
	s.holds(c.Show(), "settings.toml:2\nname = \"a\"", "settings.toml:6\nname = \"b\"")
	s.holds(strings.Join(c.KeyVars(), " "), "B_KEY", "B_EXTRA", "C_KEY", "GH_TOKEN", "ANTHROPIC_API_KEY")
	s.holds(strings.Join(c.HostEnv(), " "), "!_KEY", "!B_EXTRA", "GH_TOKEN", "HOME")

	c.Tools.Bash.Judge.Model = "big-2"
	_, err := c.JudgeModel()
	s.holds(fmt.Sprint(err), `unknown model "big-2"`)
	s.Flags.Model = "typo"
	s.fails("--model", "choose one of a, b")
}

func TestAzureDefaultsToResponses(t *testing.T) {
	for address, want := range map[string]string{
		"https://r.openai.azure.com/":                                 "responses https://r.openai.azure.com/openai/v1",
		"https://r.services.ai.azure.com/openai/v1/":                  "responses https://r.services.ai.azure.com/openai/v1",
		"https://r.openai.azure.com/openai/deployments/d?api-version": "chat_completions https://r.openai.azure.com/openai/deployments/d?api-version",
		"https://r.test/openai/v1":                                    "chat_completions https://r.test/openai/v1",
	} {
		s := newSite(t, userFile, "[[models]]\nmodel = 'd'\nbase_url = "+quote(address))
		m := s.load().Models[0]
		s.equal(m.APIType+" "+m.BaseURL, want)
	}
}

func TestMistakesInAModel(t *testing.T) {
	for line, want := range map[string]string{
		"price = {input = 3}":                      "needs input and output",
		"price = {input = '$3', output = 1}":       "models.price.input must be a number",
		"temperature = nan":                        "must be a number, 0 or more",
		"api_key_env = 'K'\napi_key_command = 'k'": "keep one",
	} {
		newSite(t, userFile, "[[models]]\nmodel = 'm'\nbase_url = 'http://a.test'\n"+line).fails(want)
	}
}

func TestScriptOfAKeyCommand(t *testing.T) {
	s := newSite(t, projectFile, "[[models]]\nmodel = 'm'\nbase_url = 'http://a.test'\napi_key_command = './key.sh'", "repo/key.sh", "echo a")
	c := s.load()
	s.equal(len(c.Models), 0)
	s.holds(c.Trust.Describe(), "outside the sandbox", "with them: key.sh")
	s.ok(c.Trust.Accept())
	s.equal(s.load().Protected, []string{s.path("repo/key.sh")})
	s.write("repo/key.sh", "echo b")
	s.equal(len(s.load().Models), 0)
}

func TestWriteModelKeepsTheFilesBytes(t *testing.T) {
	const mark, own = "\ufeff", "# mine\r\nlease = false\r\n"
	s := newSite(t, userFile, mark+own)
	s.ok(WriteModel(s.path("config"), Providers()[0]))
	saved, err := os.ReadFile(s.path(userFile))
	s.ok(err)
	s.holds(string(saved), mark+"default_model = \"anthropic\"\r\n", own, "[[models]]\r\n", "!context_window")
}
