package harness

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"belay/internal/testenv"
)

// A Layout names a test's directories, all of them inside Work.
type Layout struct {
	Work, Repo, Home, Config, Data, Temp string
}

func layoutIn(work string) Layout {
	in := func(name string) string { return filepath.Join(work, name) }
	return Layout{Work: work, Repo: in("repo"), Home: in("home"), Config: in("config"), Data: in("data"), Temp: in(".tmp")}
}

const gitConfig = "[user]\n\tname = Test\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n"

func (l Layout) create() error {
	for _, dir := range []string{l.Repo, l.Home, l.Config, l.Data, l.Temp} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	path := filepath.Join(l.Home, ".gitconfig")
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if err := os.WriteFile(path, []byte(gitConfig), 0o644); err != nil {
			return err
		}
	}
	return testenv.Init(l.Repo)
}

// toolchainVars say where toolchains and their registries are. Caches are left
// out, so that they default to the throwaway home.
const toolchainVars = `LANG LC_ALL DEVELOPER_DIR SDKROOT GOCOVERDIR
	GOROOT GOPROXY GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOTOOLCHAIN
	RUSTUP_HOME RUSTUP_TOOLCHAIN JAVA_HOME M2_HOME MAVEN_HOME PYENV_ROOT PYENV_VERSION NVM_DIR
	PIP_INDEX_URL PIP_FIND_LINKS PIP_TRUSTED_HOST PIP_CERT UV_INDEX_URL UV_DEFAULT_INDEX UV_INSECURE_HOST UV_NATIVE_TLS
	NPM_CONFIG_REGISTRY npm_config_registry NODE_EXTRA_CA_CERTS PLAYWRIGHT_BROWSERS_PATH
	GIT_SSL_CAINFO SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE CARGO_HTTP_CAINFO
	HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy`

func (l Layout) environ(modelURL string) []string {
	vars := []string{
		"WORK=" + l.Work, "REPO=" + l.Repo, "HOME=" + l.Home, "TMPDIR=" + l.Temp,
		"BELAY_CONFIG_DIR=" + l.Config, "BELAY_DATA_DIR=" + l.Data,
		"MODEL_URL=" + modelURL, "MODEL_API=chat_completions",
		"PATH=" + filepath.Dir(Binary()) + string(os.PathListSeparator) + os.Getenv("PATH"),
	}
	for name := range strings.FieldsSeq(toolchainVars) {
		if value := os.Getenv(name); value != "" {
			vars = append(vars, name+"="+value)
		}
	}
	return vars
}

const modelTable = `

[[models]]
name = "main"
model = "scripted"
base_url = "{{MODEL_URL}}"
api_type = "{{MODEL_API}}"
`

// writeSettings always leaves a model configured: with none, belay would look
// for one on the machine's usual ports.
func (l Layout) writeSettings(text string, getenv func(string) string) error {
	if !strings.Contains(text, "[[models]]") {
		text += modelTable
	}
	return os.WriteFile(filepath.Join(l.Config, "settings.toml"), []byte(expand(text, getenv)), 0o600)
}

var variable = regexp.MustCompile(`\{\{[A-Z][A-Z0-9_]*\}\}`)

// expand has a syntax of its own because $NAME belongs to the shell commands in
// the text.
func expand(text string, getenv func(string) string) string {
	return variable.ReplaceAllStringFunc(text, func(ref string) string { return getenv(strings.Trim(ref, "{}")) })
}
