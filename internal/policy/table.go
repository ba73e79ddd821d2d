package policy

import (
	"os/user"
	"runtime"
)

// This file is the table of built-in grants. A pattern is an absolute path, or starts with ~ or with a variable;
// patterns are separated by white space. What does not exist is left out.

const systemDirs = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /nix/var/nix/profiles /gnu/store /snap
	/run/current-system /home/linuxbrew/.linuxbrew /var/lib/dpkg /var/lib/rpm /var/lib/ca-certificates /var/cache/fontconfig
	/etc/resolv.conf /etc/hosts /etc/localtime` + appleDirs

type toolchain struct {
	name     string
	programs string // commands get a cache that the host lacks only if one of these is on PATH
	read     string
	settings string // read, as a copy without credentials
	caches   string // written, on top of the host's
	optional string // the same, but only if the host has it
	state    string // written, with nothing of the host's
	locks    string // files, likewise
}

var toolchains = [...]toolchain{
	{name: "certificates", read: `$SSL_CERT_FILE $SSL_CERT_DIR $CURL_CA_BUNDLE $REQUESTS_CA_BUNDLE $NODE_EXTRA_CA_CERTS
		$GIT_SSL_CAINFO $GIT_SSL_CAPATH $PIP_CERT $AWS_CA_BUNDLE $NIX_SSL_CERT_FILE $CARGO_HTTP_CAINFO $NPM_CONFIG_CAFILE $npm_config_cafile`},
	{name: "terminal", read: `$TERMINFO ~/.terminfo ~/.inputrc`},
	{name: "git", read: `$XDG_CONFIG_HOME/git/ignore $XDG_CONFIG_HOME/git/attributes $GIT_EXEC_PATH $GIT_TEMPLATE_DIR`},
	{name: "Go", programs: "go",
		read: `$GOROOT ~/sdk ~/.goenv ~/.gvm`, settings: `$GOENV`,
		caches:   `$GOCACHE $GOMODCACHE $GOPATH/pkg/sumdb`,
		optional: `$USER_CACHE/golangci-lint $USER_CACHE/staticcheck $USER_CACHE/gopls $USER_CACHE/goimports`},
	{name: "Node", programs: "npm",
		read: `$NVM_DIR $FNM_DIR $VOLTA_HOME ~/.nodenv $N_PREFIX/n ~/.bun/bin ~/.deno/bin
			$PLAYWRIGHT_BROWSERS_PATH $USER_CACHE/ms-playwright ~/.cache/puppeteer $USER_CACHE/Cypress`,
		settings: `$NPM_CONFIG_USERCONFIG $npm_config_userconfig ~/.npmrc ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml $XDG_CONFIG_HOME/pnpm/rc`,
		caches:   `$npm_config_cache $NPM_CONFIG_CACHE`,
		optional: `$USER_CACHE/node-gyp $USER_CACHE/typescript`},
	{name: "Corepack", programs: "corepack", caches: `$COREPACK_HOME`},
	{name: "Yarn", programs: "yarn corepack", caches: `$YARN_CACHE_FOLDER $YARN_GLOBAL_FOLDER`},
	{name: "pnpm", programs: "pnpm npm", read: `$PNPM_HOME`, caches: `$PNPM_HOME/store $USER_CACHE/pnpm`},
	{name: "Bun", programs: "bun", caches: `$BUN_INSTALL_CACHE_DIR`},
	{name: "Deno", programs: "deno", caches: `$DENO_DIR`},
	{name: "Python", programs: "python3 python pip",
		read: `$PYENV_ROOT $VIRTUAL_ENV $CONDA_PREFIX ~/.local/lib ~/.local/pipx $XDG_DATA_HOME/pipx ~/Library/Python
			$UV_PYTHON_INSTALL_DIR $UV_TOOL_DIR $PIP_FIND_LINKS $UV_FIND_LINKS`,
		settings: `$PIP_CONFIG_FILE $XDG_CONFIG_HOME/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf $XDG_CONFIG_HOME/uv/uv.toml ~/.condarc`,
		caches:   `$PIP_CACHE_DIR`},
	{name: "uv", programs: "uv", caches: `$UV_CACHE_DIR`},
	{name: "Poetry", programs: "poetry", read: `$XDG_DATA_HOME/pypoetry`, settings: `$XDG_CONFIG_HOME/pypoetry/config.toml`, caches: `$POETRY_CACHE_DIR`},
	{name: "Rust", programs: "cargo",
		read: `$RUSTUP_HOME $CARGO_HOME/bin`, settings: `$CARGO_HOME/config.toml $CARGO_HOME/config`,
		caches:   `$CARGO_HOME/registry $CARGO_HOME/git $CARGO_TARGET_DIR`,
		optional: `$USER_CACHE/sccache`, locks: `$CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate`},
	{name: "Java", read: `$JAVA_HOME $MAVEN_HOME $M2_HOME $GRADLE_HOME $SDKMAN_DIR ~/.jenv ~/.jdks $ANDROID_HOME ~/.m2/toolchains.xml`,
		settings: `~/.m2/settings.xml $GRADLE_USER_HOME/gradle.properties`,
		optional: `~/.ivy2/cache $USER_CACHE/coursier ~/.sbt/boot`},
	{name: "Maven", programs: "mvn java", caches: `~/.m2/repository $MAVEN_USER_HOME/wrapper`,
		settings: `$ACCOUNT_HOME/.m2/settings.xml`, optional: `$ACCOUNT_HOME/.m2/repository`},
	{name: "Gradle", programs: "gradle java",
		caches:   `$GRADLE_USER_HOME/caches $GRADLE_USER_HOME/wrapper $GRADLE_USER_HOME/native`,
		optional: `$GRADLE_USER_HOME/jdks`,
		state:    `$GRADLE_USER_HOME/daemon $GRADLE_USER_HOME/.tmp $GRADLE_USER_HOME/workers $GRADLE_USER_HOME/notifications`},
	{name: "Ruby", programs: "bundle", read: `$RBENV_ROOT ~/.rvm ~/.rubies $GEM_HOME ~/.gem/ruby $XDG_DATA_HOME/gem/ruby`,
		settings: `~/.gemrc`, caches: `~/.bundle/cache`},
	{name: ".NET", programs: "dotnet", read: `$DOTNET_ROOT`, caches: `$NUGET_PACKAGES $XDG_DATA_HOME/NuGet`},
	{name: "Composer", programs: "composer", caches: `$USER_CACHE/composer`},
	{name: "ccache", programs: "ccache", caches: `$CCACHE_DIR`},
	{name: "Zig", programs: "zig", caches: `$XDG_CACHE_HOME/zig`},
	{name: "version managers", read: `$ASDF_DIR $ASDF_DATA_DIR ~/.tool-versions $MISE_DATA_DIR ~/.nix-profile ~/.ghcup`,
		settings: `$XDG_CONFIG_HOME/mise/config.toml`, optional: `$USER_CACHE/mise`},
}

const (
	// Every tool may keep its cache and state here.
	toolDirs = `$XDG_CACHE_HOME $XDG_STATE_HOME`
	// These lead tools to the commands' own caches where nothing can be mounted.
	cacheVariables = `XDG_CACHE_HOME XDG_STATE_HOME GOPATH GOCACHE GOMODCACHE npm_config_cache NPM_CONFIG_CACHE COREPACK_HOME
		YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER BUN_INSTALL_CACHE_DIR DENO_DIR PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR
		CARGO_HOME CARGO_TARGET_DIR MAVEN_USER_HOME GRADLE_USER_HOME NUGET_PACKAGES CCACHE_DIR`
)

// defaultDir returns the pattern that a tool uses when its variable is not set.
func defaultDir(variable string) string {
	if variable == "ACCOUNT_HOME" { // the JVM goes by the account, not by HOME
		if u, err := user.Current(); err == nil {
			return u.HomeDir
		}
	}
	if runtime.GOOS == "darwin" {
		switch variable {
		case "USER_CACHE":
			return "~/Library/Caches"
		case "GOENV":
			return "~/Library/Application Support/go/env"
		case "PNPM_HOME":
			return "~/Library/pnpm"
		}
	}
	for _, d := range defaults {
		if d[0] == variable {
			return d[1]
		}
	}
	return ""
}

var defaults = [...][2]string{
	{"XDG_CONFIG_HOME", "~/.config"}, {"XDG_CACHE_HOME", "~/.cache"}, {"XDG_DATA_HOME", "~/.local/share"}, {"USER_CACHE", "$XDG_CACHE_HOME"},
	{"XDG_STATE_HOME", "~/.local/state"}, {"YARN_GLOBAL_FOLDER", "~/.yarn/berry"}, {"BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"}, {"MAVEN_USER_HOME", "~/.m2"},
	{"GOENV", "$XDG_CONFIG_HOME/go/env"}, {"GOPATH", "~/go"}, {"GOMODCACHE", "$GOPATH/pkg/mod"}, {"GOCACHE", "$USER_CACHE/go-build"},
	{"NVM_DIR", "~/.nvm"}, {"FNM_DIR", "$XDG_DATA_HOME/fnm"}, {"VOLTA_HOME", "~/.volta"}, {"npm_config_cache", "~/.npm"},
	{"COREPACK_HOME", "$XDG_CACHE_HOME/node/corepack"}, {"YARN_CACHE_FOLDER", "$USER_CACHE/yarn"},
	{"PNPM_HOME", "$XDG_DATA_HOME/pnpm"}, {"DENO_DIR", "$USER_CACHE/deno"},
	{"PYENV_ROOT", "~/.pyenv"}, {"PIP_CACHE_DIR", "$USER_CACHE/pip"}, {"POETRY_CACHE_DIR", "$USER_CACHE/pypoetry"},
	{"UV_CACHE_DIR", "$XDG_CACHE_HOME/uv"}, {"UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python"}, {"UV_TOOL_DIR", "$XDG_DATA_HOME/uv/tools"},
	{"RUSTUP_HOME", "~/.rustup"}, {"CARGO_HOME", "~/.cargo"}, {"SDKMAN_DIR", "~/.sdkman"}, {"GRADLE_USER_HOME", "~/.gradle"},
	{"RBENV_ROOT", "~/.rbenv"}, {"NUGET_PACKAGES", "~/.nuget/packages"}, {"CCACHE_DIR", "$USER_CACHE/ccache"},
	{"ASDF_DATA_DIR", "~/.asdf"}, {"MISE_DATA_DIR", "$XDG_DATA_HOME/mise"},
	{"GH_CONFIG_DIR", "$XDG_CONFIG_HOME/gh"}, {"GNUPGHOME", "~/.gnupg"}, {"DOCKER_CONFIG", "~/.docker"}, {"KUBECONFIG", "~/.kube/config"},
	{"CLOUDSDK_CONFIG", "$XDG_CONFIG_HOME/gcloud"}, {"AZURE_CONFIG_DIR", "~/.azure"}, {"GIT_CONFIG_SYSTEM", "/etc/gitconfig"},
}

const (
	// A directory with one of these beside its bin is an installation, and is granted whole.
	installationMarkers = `pyvenv.cfg conda-meta pkg/tool shims lib/node_modules lib/modules lib/rustlib bin/m2.conf`
	// Of any other, only these are granted: it may be somebody's project.
	installationParts = `lib lib64 libexec include share versions`

	// No automatic grant may be or contain one of these. The last two lines are for when HOME has been moved,
	// as the course moves it.
	sharedDirs = `/tmp /var/tmp /run /var/run /home /Users /mnt /media /srv $TMPDIR $XDG_RUNTIME_DIR
		$XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_CACHE_HOME ~/.config ~/.local/share ~/.cache ~/Library ~/Documents ~/Desktop ~/Downloads
		$ACCOUNT_HOME $ACCOUNT_HOME/.config $ACCOUNT_HOME/.local/share $ACCOUNT_HOME/.cache $ACCOUNT_HOME/Library
		$BELAY_OUTER_HOME $BELAY_OUTER_HOME/.config $BELAY_OUTER_HOME/.local/share $BELAY_OUTER_HOME/.cache $BELAY_OUTER_HOME/Library`
)

// An integration lets a tool's credentials into the sandbox.
type integration struct {
	name                 string
	read, write, sockets string
	variables            string // globs
	hosts                string // that it may send to, beside those in its settings
	proxied              bool   // its secrets travel in HTTP headers, so the proxy can keep them
}

const sshSettings = `~/.ssh/config ~/.ssh/known_hosts ~/.ssh/id_rsa.pub ~/.ssh/id_ecdsa.pub ~/.ssh/id_ed25519.pub ~/.ssh/allowed_signers`

var integrations = [...]integration{
	{name: "ssh-agent", read: sshSettings, sockets: `$SSH_AUTH_SOCK`, variables: `SSH_AUTH_SOCK SSH_AGENT_PID`},
	{name: "ssh", read: `~/.ssh`, sockets: `$SSH_AUTH_SOCK`, variables: `SSH_AUTH_SOCK SSH_AGENT_PID`},
	{name: "gh", proxied: true, hosts: `github.com api.github.com uploads.github.com`,
		read: `$GH_CONFIG_DIR`, variables: `GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN`},
	{name: "git-credentials", proxied: true, read: `~/.git-credentials $XDG_CONFIG_HOME/git/credentials ~/.netrc`,
		sockets: `$XDG_CACHE_HOME/git/credential/socket ~/.git-credential-cache/socket`, variables: `GIT_CONFIG_* GCM_*`},
	{name: "gpg", read: `$GNUPGHOME`, variables: `GPG_AGENT_INFO`,
		sockets: `$GNUPGHOME/S.gpg-agent $GNUPGHOME/S.keyboxd $XDG_RUNTIME_DIR/gnupg/S.gpg-agent $XDG_RUNTIME_DIR/gnupg/S.keyboxd`},
	{name: "docker", read: `$DOCKER_CONFIG`, write: `$DOCKER_CONFIG/buildx`, variables: `DOCKER_*`,
		sockets: `$DOCKER_HOST /var/run/docker.sock $XDG_RUNTIME_DIR/docker.sock ~/.docker/run/docker.sock`},
	{name: "aws", hosts: `*.amazonaws.com *.amazonaws.com.cn *.api.aws`,
		read:  `~/.aws $AWS_CONFIG_FILE $AWS_SHARED_CREDENTIALS_FILE $AWS_WEB_IDENTITY_TOKEN_FILE`,
		write: `~/.aws/sso/cache ~/.aws/cli/cache`, variables: `AWS_*`},
	{name: "gcloud", hosts: `*.googleapis.com accounts.google.com`,
		read:  `$CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS`,
		write: `$CLOUDSDK_CONFIG/logs $CLOUDSDK_CONFIG/access_tokens.db $CLOUDSDK_CONFIG/credentials.db`, variables: `CLOUDSDK_* GOOGLE_APPLICATION_CREDENTIALS`},
	{name: "azure", hosts: `*.azure.com *.azure.net *.windows.net *.microsoftonline.com graph.microsoft.com`,
		read: `$AZURE_CONFIG_DIR`, write: `$AZURE_CONFIG_DIR/logs $AZURE_CONFIG_DIR/commands`, variables: `AZURE_* ARM_*`},
	{name: "kube", read: `~/.kube $KUBECONFIG`, write: `~/.kube/cache`},
	{name: "npm", proxied: true, read: `~/.npmrc ~/.yarnrc.yml $NPM_CONFIG_USERCONFIG`, variables: `NPM_TOKEN NODE_AUTH_TOKEN NPM_CONFIG_* npm_config_* YARN_NPM_*`},
	{name: "pypi", proxied: true, read: `~/.pypirc $PIP_CONFIG_FILE $XDG_CONFIG_HOME/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf $XDG_CONFIG_HOME/uv/uv.toml`,
		variables: `TWINE_* UV_PUBLISH_* UV_INDEX_* POETRY_PYPI_* POETRY_HTTP_BASIC_*`},
	{name: "cargo", proxied: true, read: `$CARGO_HOME/credentials $CARGO_HOME/credentials.toml $CARGO_HOME/config.toml`, variables: `CARGO_REGISTRY_* CARGO_REGISTRIES_*`},
	{name: "maven", read: `~/.m2/settings.xml ~/.m2/settings-security.xml $GRADLE_USER_HOME/gradle.properties`, variables: `MAVEN_* ORG_GRADLE_PROJECT_*`},
	{name: "netrc", read: `~/.netrc $NETRC`},
}
