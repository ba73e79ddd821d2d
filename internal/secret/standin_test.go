package secret

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/internal/text"
)

// Put together here, so that no scanner takes this file for a leak.
const (
	githubToken = "ghp" + "_R7kQ2mZx9LpW4vNc8TbY1sHd6FgJ3eAu5oXi"
	stripeKey   = "sk_" + "live_4eC39HqLyjWDarjtT1zdp7dc"
)

func standIn(name string, kind Kind, content string, public ...string) string {
	return text.FromBytes(StandIn(File{Path: name, Origin: name, Kind: kind, Public: public}, []byte(content), new(Dummies)))
}

func TestADotenvKeepsWhatIsHarmless(t *testing.T) {
	for _, line := range []string{
		"PORT=4311", "export NODE_ENV=production", `API_URL="http://localhost:4311/api?v=2"`, "AUTH_ENABLED=true", "TOKEN_TTL=15m", "JWT_ALGORITHM=HS256",
		"NEXTAUTH_URL=http://localhost:3000", "AUTH_USER_MODEL=accounts.User", "REGION = us-east-1", "MODEL=some-model-4-20250514", "EMPTY=", "API_KEY=",
		"MAIL_FROM='Shop <shop@example.com>'", "KEY_FILE=./certs/dev.pem", "PASSWORD=${DB_PASSWORD}", "DB=postgres://app:${DB_PASSWORD}@db:5432/app",
		"CHARSET=utf8mb4", "ORIGINS=http://localhost:3000,http://localhost:4000", "DB=file:./dev.db", "DB=sqlite:///db.sqlite3",
		"DB_CLIENT=mysql2", "APP_NAME=MyShop", "DB=postgres://db/app?charset=latin1", "FLAVOR=vanilla", "PROXY_BYPASS=localhost", "API=v2",
	} {
		if got := standIn(".env", Always, line+"\n"); got != line+signature {
			t.Errorf("%q became %q", line, got)
		}
	}
}

func TestADotenvWithholdsTheRest(t *testing.T) {
	for form, value := range map[string]string{
		"DB_PASSWORD=%s": "postgres", "DB_PW=%s": "hunter", "PIN=%s": "4821", "X=%s": "Summer2024", "X=%s # note": "a81bc07f3e29d4", "X='%s'": "p@ss!word",
		"FOO=%s": "hunter2", "DB_ROOT='%s'": "CorrectHorse", "DBPASS=%s": "letmein", "ROOTPW=%s": "letmein", "SIGNKEY=%s": "letmein", "DBPWD=%s": "letmein",
		"WALLET=\"%s\"": strings.Repeat("apple pear ", 6) + "plum", "# it was %s": "hunter", "A=1 # %s": "hunter", "A=1 B_KEY=%s": "hunter", "%s": "bareword",
		"DB=postgres://app:%s@db/app": "root", "DB=postgres://app:a/%s@b@db/app": "hunter", "DB=root:%s@tcp(db)/app": "hunter", "DB=Server=x;Pwd=%s": "hunter",
		"HOOK_URL=https://hooks.example/services/%s": "xKpQzWmNbVcRtYuIoPaSdFgH", "U=https://api.example/v1?key=%s": "hunter", "DSN=https://%s@o1.example/2": "9f27c1b4aa03",
		"K=\"-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\"": "MIIEvQIBAD", "K=-----BEGIN PRIVATE KEY-----\n%s=\n-----END PRIVATE KEY-----": "MIIEVQIBAD",
		"A=\"open\nB_KEY=\"%s\"": "hunter", "A=\"x\"%s": "hunter", "X=$(echo %s)": "hunter", "X={\"password\":\"%s\"}": "hunter",
	} {
		if got := standIn(".env", Always, dotenv(form, value)); strings.Contains(got, value) || !strings.HasPrefix(got, "PORT=3000\n") {
			t.Errorf("%q became %q", form, got)
		}
	}
	for _, form := range assignments {
		for i, save := range savings {
			if got := standIn(".env", Always, save(dotenv(form, "hunter"))); strings.Contains(got, "hunter") || i < 6 && !strings.Contains(got, "PORT=3000") {
				t.Errorf("%q, saved in way %d, became %q", form, i, got)
			}
		}
	}
	saved := wide("\ufeffA=1\r\nKEY=hunter\r\n", binary.LittleEndian)
	if got := StandIn(File{Origin: ".env", Kind: Always}, []byte(saved), new(Dummies)); string(got[:12]) != saved[:12] {
		t.Errorf("the encoding changed: %q", got)
	}
}

func TestWhatIsPublicStays(t *testing.T) {
	got := standIn(".env", Always, "A_KEY=shop-api\nPASSWORD=root\nOTHER_PASSWORD=root\n", "shop-api", "PASSWORD=root")
	if !strings.HasPrefix(got, "A_KEY=shop-api\nPASSWORD=root\nOTHER_PASSWORD=dummy") {
		t.Error(got)
	}
}

func TestDummiesHaveTheShapeAndNothingElse(t *testing.T) {
	key := base64.StdEncoding.EncodeToString([]byte("thirty-two bytes of made-up key!"))
	for value, shape := range map[string]string{
		githubToken: `ghp_[A-Za-z0-9]{36}`, stripeKey: `sk_live_[A-Za-z0-9]{24}`, "4821": `[1-9]{4}`, "9f27c1b4aa03e5d8": `[0-9a-f]{16}`, "p@ss": `dummy\w{7}`,
		"3f2b8c1e-7a4d-4e9b-a1c6-5d0e8f7a2b3c": `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}`, "base64:" + key: `base64:\w{42}A=`,
	} {
		if got := new(Dummies).For("K", value); got == value || !regexp.MustCompile("^"+shape+"$").MatchString(got) {
			t.Errorf("%q became %q", value, got)
		}
	}
	var d Dummies
	first := d.For("K", "made-up-value-1")
	if first != new(Dummies).For("K", "another-value-2") || d.For("L", "made-up-value-1") != first {
		t.Error("a dummy depends on its value, or a value has two")
	}
	seen := map[string]bool{}
	for n := range 100 {
		seen[d.For("PIN", fmt.Sprint(n))] = true
	}
	if len(seen) != 100 || !slices.Equal(d.Named("L"), []Pair{{first, "made-up-value-1"}}) {
		t.Errorf("%d dummies for 100 values; L has %v", len(seen), d.Named("L"))
	}
}

func TestCredentialsAreFoundByContent(t *testing.T) {
	for _, c := range []struct{ name, form, value string }{
		{"notes.txt", "use %s for the release\n", githubToken},
		{"terraform.tfvars", "region = \"eu-west-1\"\ndb_password = \"%s\"\n", "hunter"},
		{"database.yml", "test:\n  password: %s\n", "four words"},
		{"secrets.toml", "[llm]\nvendor = \"%s\"\n", "9f27c1b4aa03e5d8c7"},
		{"local.json", `{"port": 80, "db": "postgres://app:%s@db/app", "auth": {"apiKey": "a81bc07f3e29d4"}}`, "hunter"},
		{"local_settings.py", "DEBUG = True\nSECRET_KEY = '%s'\n", "x!7made-up(key)"},
		{"wp-config.php", "define( 'DB_PASSWORD', '%s' );\n", "made-up!pw"},
		{"api_key", "%s\n", "9f27c1b4aa03e5d8c7"},
		{"sa.json", `{"private_key": "-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\n"}`, "MIIEvQIBADANBgkqhkiG"},
		{"long.log", strings.Repeat("x ", 4090) + "%s\n", stripeKey},
	} {
		content := fmt.Sprintf(c.form, c.value)
		for _, save := range savings[:6] {
			if !HoldsCredential(c.name, []byte(save(content))) {
				t.Errorf("%s: nothing found in %.80q", c.name, save(content))
			}
		}
		got := standIn(c.name, Found, content)
		if words := strings.Fields(c.value); strings.Contains(got, words[len(words)-1]) || got[:1] != content[:1] && c.name != "api_key" || json.Valid([]byte(got)) != json.Valid([]byte(content)) {
			t.Errorf("%s became %.200q", c.name, got)
		}
	}
	for name, content := range map[string]string{
		"cache.json":     `{"key": "9f27c1b4aa03e5d8c7", "cacheKey": "9f27c1b4aa03e5d8c7", "commit": "52396d7a0c1e4f6b8d9e2a3c5b7d9f1e3a5c7b9d"}`,
		"local.yml":      "password: ${DB_PASSWORD}\ntoken_ttl: 3600\nauth: none\nkey_file: ./dev.pem\n",
		"scratch.py":     "password = request.form.get(name)\ntoken = next_token\n",
		"test.log":       `Parameters: {"authenticity_token"=>"9f27c1b4aa03e5d8c7"}`,
		"BUILD_ID":       "9f27c1b4aa03e5d8c7\n",
		"messages.json":  `{"password": "Enter your password"}`,
		"workspace.xml":  `<entry key="RunOnceActivity.ShowReadme" value="true"/>`,
		"compiled.cache": "\x00" + githubToken,
	} {
		if HoldsCredential(name, []byte(content)) {
			t.Errorf("%s holds a credential", name)
		}
	}
}

func TestEveryRuleCompiles(t *testing.T) {
	if len(rules()) < 150 {
		t.Errorf("%d rules", len(rules()))
	}
	for _, r := range rules() {
		if pattern, err := r.compiled(); err != nil || len(r.Keywords) == 0 || r.SecretGroup > pattern.NumSubexp() {
			t.Errorf("%s: %v", r.ID, err)
		}
	}
}

func TestATokenInAVariableOfAnyName(t *testing.T) {
	r := NewRedactor()
	r.AddEnv([]string{"DEPLOY=" + githubToken}, nil)
	if !IsVariable("DEPLOY", githubToken) || r.String(githubToken) != Mark || IsVariable("GITHUB_SHA", "52396d7a0c1e4f6b8d9e2a3c5b7d9f1e3a5c7b9d") {
		t.Error("a token passes, or a commit is held back")
	}
}

func FuzzStandIn(f *testing.F) {
	f.Add("A=\"open\nU=a://b:c@d/e?f=g", uint8(0))
	f.Add(`{"a": "b\"", 'KEY_ID', c://@`, uint8(1))
	f.Fuzz(func(t *testing.T, before string, kind uint8) {
		name := []string{"prod.env", "local.yml", "notes.txt"}[kind%3]
		if got := standIn(name, Found, "A=1\n"+before+"\nAPI_KEY="+githubToken+"\n"); strings.Contains(got, githubToken) && !strings.Contains(before, githubToken) {
			t.Errorf("after %q: %q", before, got)
		}
	})
}

func TestNamesWithNoSeparator(t *testing.T) {
	for name, want := range map[string]bool{
		"SSHPASS": true, "DBPWD": true, "MASTERKEY": true, "TS_AUTHKEY": true,
		"GIT_ASKPASS": false, "PROXY_BYPASS": false, "PWD": false, "OLDPWD": false, "HOTKEY": false, "PGPASSFILE": false,
	} {
		if got := secretKey(name); got != want {
			t.Errorf("secretKey(%q) = %v", name, got)
		}
	}
}
