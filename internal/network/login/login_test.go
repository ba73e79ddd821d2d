package login

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const token = "made-up-7c1f9e2aB04d58f3a1"

func TestDisguiseBindsEachSecretToItsOwnHost(t *testing.T) {
	for name, c := range map[string]struct {
		tool  string
		files map[string]string
		env   []string
		want  string // the hosts of the token, then "plain" or the name that a person binds
	}{
		"git's store":      {"git-credentials", map[string]string{"c": "https://u:TOKEN@a.test\nhttps://u:other-password@b.test\n"}, nil, "a.test"},
		"a port, and http": {"git-credentials", map[string]string{"c": "http://u:TOKEN@127.0.0.1%3a81\n"}, nil, "127.0.0.1:81 plain"},
		"a token as user":  {"git-credentials", map[string]string{"c": "[url \"https://TOKEN@a.test/\"]\n\tinsteadOf = https://b.test/\n"}, nil, "a.test"},
		"an extra header":  {"git-credentials", map[string]string{"c": "[http \"https://a.test/\"]\n\textraheader = AUTHORIZATION: basic TOKEN\n"}, nil, "a.test"},
		"git's variables": {"git-credentials", nil,
			[]string{"GIT_CONFIG_KEY_0=http.https://a.test/.extraheader", "GIT_CONFIG_VALUE_0=Authorization: Bearer TOKEN"}, "a.test"},
		"netrc": {"git-credentials", map[string]string{".netrc": "# password TOKEN\nmachine b.test login password password x\nmachine a.test\n login u\n password TOKEN\ndefault login u password TOKEN\n"},
			nil, "a.test"},
		"gh's file": {"gh", map[string]string{"hosts.yml": "b.test:\n    oauth_token: other-password\na.test:\n    users:\n        u:\n            oauth_token: TOKEN\n"},
			nil, "a.test api.a.test uploads.a.test"},
		"gh's variable":      {"gh", nil, []string{"GH_TOKEN=TOKEN"}, "github.com api.github.com uploads.github.com"},
		"npmrc":              {"npm", map[string]string{"c": "registry=https://b.test/\r\n//a.test/x/:_authToken=TOKEN\r\n"}, nil, "a.test"},
		"npmrc over http":    {"npm", map[string]string{"c": "registry=http://a.test:81/\n//a.test:81/:_authToken=TOKEN\n"}, nil, "a.test:81 plain"},
		"npm's password":     {"npm", map[string]string{"c": "//a.test/:_password=" + base64.StdEncoding.EncodeToString([]byte(token)) + "\n"}, nil, "a.test"},
		"npmrc's variable":   {"npm", map[string]string{"c": "//a.test/:_authToken=${NPM_TOKEN}\n"}, []string{"NPM_TOKEN=TOKEN"}, "a.test"},
		"a variable alone":   {"npm", nil, []string{"NPM_TOKEN=TOKEN"}, "npm"},
		"a scope of Yarn":    {"npm", map[string]string{"c": "npmRegistryServer: https://b.test\nnpmScopes:\n  s:\n    npmAuthToken: TOKEN\n    npmRegistryServer: \"https://a.test\"\n"}, nil, "a.test"},
		"a registry of Yarn": {"npm", map[string]string{"c": "npmRegistries:\n  \"//b.test\":\n    npmAlwaysAuth: true\n  //a.test:\n    npmAuthToken: TOKEN\n"}, nil, "a.test"},
		"pypirc":             {"pypi", map[string]string{"c": "[b]\nrepository = https://b.test\n[a]\npassword = TOKEN\nrepository = https://a.test/legacy/\n"}, nil, "a.test"},
		"pypirc, no host":    {"pypi", map[string]string{"c": "[b]\nrepository = https://b.test\n[pypi]\npassword = TOKEN\n"}, nil, "pypi"},
		"twine's variables":  {"pypi", nil, []string{"TWINE_PASSWORD=TOKEN", "TWINE_REPOSITORY_URL=https://a.test/legacy/"}, "a.test"},
		"cargo": {"cargo", map[string]string{"credentials": "[registries.a]\ntoken = \"TOKEN\" # mine\n",
			"config": "[registries.b]\nindex = \"sparse+https://b.test/\"\n[registries.a]\nindex = \"sparse+https://a.test/\"\n"}, nil, "a.test"},
	} {
		t.Run(name, func(t *testing.T) {
			for path, text := range c.files {
				c.files[path] = strings.NewReplacer("_TOKEN", "_TOKEN", "TOKEN", token).Replace(text)
			}
			for i, entry := range c.env {
				if head, ok := strings.CutSuffix(entry, "TOKEN"); ok {
					c.env[i] = head + token
				}
			}
			set := Disguise(c.tool, c.files, c.env)
			shown := fmt.Sprint(set.Files, set.Env)
			if strings.Contains(shown, token) || strings.Contains(shown, base64.StdEncoding.EncodeToString([]byte(token))) {
				t.Errorf("a command would see the token in %s", shown)
			}
			var got []string
			for _, found := range set.Credentials {
				if found.Value != token {
					continue
				}
				if got = append(append(got, found.Hosts...), strings.Fields(found.Name)...); found.Plain {
					got = append(got, "plain")
				}
				if !strings.Contains(shown, found.Dummy) && !strings.Contains(shown, base64.StdEncoding.EncodeToString([]byte(found.Dummy))) {
					t.Errorf("the dummy is not in %s", shown)
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("bound to %q, want %q", got, c.want)
			}
		})
	}
}

func TestDummy(t *testing.T) {
	const value = "ghp_0123456789abcdefghijABCDEFGHIJ012345"
	if dummy := Dummy(value); len(dummy) != len(value) || !strings.HasPrefix(dummy, "ghp_") || dummy[4:12] == value[4:12] || dummy == Dummy(value) {
		t.Errorf("the dummy is %q", dummy)
	}
	if dummy := Dummy("open-sesame"); len(dummy) < 20 || strings.Contains(dummy, "open") {
		t.Errorf("a short password's dummy is %q", dummy)
	}
}

func TestHosts(t *testing.T) {
	got := Hosts(`registry=https://u:p@A.test/npm/
; registry=https://comment.test
index-url = http://b.test:8081/simple
<settings xmlns="http://schema.test/1"><!-- <url>http://comment.test</url>
--><url>http://c.test/maven</url><host>proxy.test</host>
<port>3128</port>
machine d.test login u`)
	if want := []string{"a.test:443", "b.test:8081", "c.test:80", "d.test:443", "proxy.test:3128"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzDisguise(f *testing.F) {
	f.Add("//r.test/:_authToken=made-up-token-1\n")
	f.Add("[own]\nrepository = https://me:made-up@r.test/\npassword = \"made-up\"\n")
	f.Add("r.test:\n  users:\n    me:\n      oauth_token: made-up-token-1\n")
	f.Add("machine r.test login me password \"made up\"\ndefault password x")
	f.Fuzz(func(t *testing.T, text string) {
		files := map[string]string{"/settings": text, "/.netrc": text, "/known_hosts": text}
		_, _, _ = Hosts(text), CAFiles(text), SSHHosts(files)
		for _, c := range Disguise("npm", files, []string{"NPM_TOKEN=" + text}).Credentials {
			if len(c.Dummy) < 20 || len(c.Hosts) == 0 && c.Name == "" {
				t.Errorf("%+v could be sent by chance, or never", c)
			}
		}
	})
}
