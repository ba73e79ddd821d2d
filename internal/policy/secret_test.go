package policy

import (
	"crypto/ed25519"
	"crypto/x509"
	"slices"
	"strings"
	"syscall"
	"testing"

	"belay/internal/testenv"
)

func TestSecretNames(t *testing.T) {
	m := newMachine(t)
	m.SecretAllow, m.SecretDeny = []string{".env.public", "testdata/**"}, []string{"*.tfstate", "vault/", "deploy/*.yml", "ws"}
	m.top = m.Dir
	m.want(m.policy(),
		"secret .env .ENV a/b/.env.local .env~ .envrc .netrc .pgpass .pypirc .git-credentials credentials credentials.json service-account-1.json",
		"secret id_rsa a.P12 a.pfx a.jks a.keystore .kube/config .docker/config.json gh/hosts.yml .cargo/credentials.toml node_modules/x/.env",
		"secret a/x.tfstate a/vault/b/c deploy/prod.yml",
		"rw .env.example .env.local.sample .env.template environment id_rsa.pub config hosts.yml credentials.go .env/bin/python credentials/a.go",
		"rw .env.public testdata/a/.env a/deploy/prod.yml")
}

func TestSecretContents(t *testing.T) {
	m := newMachine(t)
	public, private, err := ed25519.GenerateKey(nil)
	m.must(err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	m.must(err)
	publicDER, err := x509.MarshalPKIXPublicKey(public)
	m.must(err)
	const cert, key = "-----BEGIN CERTIFICATE-----\nx\n", "-----BEGIN OPENSSH PRIVATE KEY-----\nx\n"
	secret := map[string]string{"a.pem": cert + key, "id_work": key, "der.key": string(der), ".npmrc": "//r/:_authToken=abc\n"}
	plain := map[string]string{"ca.pem": cert, "id_map.go": "package x", "public.key": string(publicDER), "a/.npmrc": "//r/:_authToken=${T}\nfund=false\n",
		".env/pyvenv.cfg": ""}
	testenv.Write(t, m.Dir, secret)
	testenv.Write(t, m.Dir, plain)
	m.must(syscall.Mkfifo(m.Dir+"/pipe.pem", 0o600))
	plain["pipe.pem"], plain[".env"] = "", ""
	p := m.policy()
	for name := range secret {
		if !p.IsSecret(name) {
			t.Errorf("%s is not secret", name)
		}
	}
	for name := range plain {
		if p.IsSecret(name) {
			t.Errorf("%s is secret", name)
		}
	}
}

func TestEnviron(t *testing.T) {
	m := newMachine(t)
	kept := []string{"KEYBOARD=us", "HTTPS_PROXY=http://u:pw@p", "PIP_INDEX_URL=https://u:pw@i", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "MY_TOKEN=x", "SITE=https://h/a@b"}
	m.Env = append([]string{"GIT_CONFIG_VALUE_0=Authorization: x", "LLM=0123456789abcdef", "COPY=0123456789abcdef", "GH_TOKEN=x", "DB=pg://u:pw@h", "SSH_AUTH_SOCK=/s", "TMPDIR=/x"}, kept...)
	m.KeyVars, m.PassEnv = []string{"LLM"}, []string{"MY_*", "L*"}
	p := m.policy().WithTemp(m.top, true)
	if got, want := p.Environ(), slices.Concat([]string{"GIT_CONFIG_VALUE_0="}, kept, []string{"TMPDIR=/tmp", "CHROME_CONFIG_HOME=/tmp"}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := strings.Join(p.HeldBack(), " "); got != "COPY DB GH_TOKEN LLM SSH_AUTH_SOCK" {
		t.Errorf("held back %s", got)
	}
	m.Mode = FullAccess
	if p := m.policy(); !slices.Equal(p.HeldBack(), []string{"LLM"}) || len(p.Confined().HeldBack()) != 5 {
		t.Errorf("full access holds back %v, and %v when confined", p.HeldBack(), p.Confined().HeldBack())
	}
}
