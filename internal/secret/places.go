package secret

import (
	"path/filepath"
	"strings"
)

// The well-known places of credentials, separated by white space. Package policy expands ~ and the variables.
const (
	// KeyDirs hold nothing but credentials. No automatic grant may touch one, and a wider grant of the user's hides it.
	KeyDirs = `~/.ssh $GNUPGHOME ~/.aws ~/.kube $CLOUDSDK_CONFIG $AZURE_CONFIG_DIR $GH_CONFIG_DIR ~/.password-store
		$XDG_DATA_HOME/keyrings ~/Library/Keychains`
	// FixedPaths are secrets in places that are granted, but not searched.
	FixedPaths = `/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/security/opasswd /etc/krb5.keytab /etc/ssl/private
		/etc/apt/auth.conf /etc/apt/auth.conf.d /etc/NetworkManager/system-connections /etc/wireguard /etc/kubernetes /etc/rancher
		$CARGO_HOME/credentials $CARGO_HOME/credentials.toml $DOCKER_CONFIG/config.json
		~/.claude/.credentials.json ~/.codex/auth.json ~/.gemini/oauth_creds.json ~/.qwen/oauth_creds.json $XDG_DATA_HOME/opencode/auth.json
		~/.config/github-copilot/hosts.json ~/.config/github-copilot/apps.json ~/.cache/huggingface/token ~/.cache/huggingface/stored_tokens`
)

// HomeFiles returns where tools keep their credentials in a home directory.
func HomeFiles(home string) (paths []string) {
	for name := range strings.FieldsSeq(`.netrc .pgpass .pypirc .git-credentials .aws/credentials .kube/config .docker/config.json
		.config/gh/hosts.yml .cargo/credentials .cargo/credentials.toml`) {
		paths = append(paths, filepath.Join(home, name))
	}
	return paths
}
