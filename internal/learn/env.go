package learn

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/safefile"
)

// readOnlyVariables may point into the real home: they say where programs and
// certificates are, and the sandbox lets no command write there.
const readOnlyVariables = `PATH SHELL EDITOR VISUAL PAGER TMPDIR TERMINFO LD_LIBRARY_PATH GOCOVERDIR
	GOROOT JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME DOTNET_ROOT NVM_DIR FNM_DIR SDKMAN_DIR VIRTUAL_ENV CONDA_PREFIX
	GIT_EXEC_PATH GIT_SSL_CAINFO SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS`

// versionManagers have shims on PATH that look for their toolchains under HOME,
// unless a variable says where.
func versionManagers() map[string]string {
	return map[string]string{
		"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv", "RBENV_ROOT": ".rbenv", "VOLTA_HOME": ".volta",
		"ASDF_DATA_DIR": ".asdf", "MISE_DATA_DIR": ".local/share/mise",
	}
}

// Environ returns the environment inside the course. It drops whatever would
// lead belay, git or a cache back to the learner's own files, or widen the sandbox.
func (r *Root) Environ() []string {
	own := map[string]string{
		"HOME": r.path(homeDir), "BELAY_CONFIG_DIR": r.path(agentDir), "BELAY_DATA_DIR": r.path(dataDir),
		"BELAY_LEARN_ROOT": r.Dir, "BELAY_OUTER_HOME": r.outerHome, "PWD": r.Project(),
	}
	for name, usual := range versionManagers() {
		dir := filepath.Join(r.outerHome, usual)
		if set := r.getenv(name); set != "" {
			own[name] = set
		} else if _, err := os.Stat(dir); err == nil && filepath.IsAbs(dir) {
			own[name] = dir
		}
	}
	var env []string
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	kept := strings.Fields(readOnlyVariables + " BELAY_JUDGE")
	for _, pair := range r.env {
		name, value, _ := strings.Cut(pair, "=")
		family, _, _ := strings.Cut(name, "_")
		_, replaced := own[name]
		leadsOut := family == "BELAY" || family == "XDG" || family == "GIT" ||
			filepath.IsAbs(r.outerHome) && filepath.IsAbs(value) && safefile.Within(filepath.Clean(value), filepath.Clean(r.outerHome))
		if !replaced && (!leadsOut || slices.Contains(kept, name)) {
			env = append(env, pair)
		}
	}
	return env
}

// Inside reports whether this process was started in the course's environment.
func (r *Root) Inside() bool {
	return r.getenv("HOME") == r.path(homeDir) && r.getenv("BELAY_CONFIG_DIR") == r.path(agentDir) &&
		r.getenv("BELAY_DATA_DIR") == r.path(dataDir)
}
