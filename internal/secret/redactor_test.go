package secret

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const token = `tk-9fQ2/x"7Lm+41zz`

func TestEncodings(t *testing.T) {
	r := NewRedactor()
	r.Add(token)
	quoted, _ := json.Marshal(token)
	texts := []string{token, string(quoted), url.QueryEscape(token), hex.EncodeToString([]byte(token))}
	for _, lead := range []string{"", "K", "K="} {
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(lead+token+"\n")))
	}
	for _, text := range texts {
		if got := r.String("a " + text + " b"); !strings.Contains(got, Mark) || !strings.HasPrefix(got, "a ") || !strings.HasSuffix(got, " b") {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestOverlappingValuesLeaveNoPart(t *testing.T) {
	r := NewRedactor()
	r.Add("first-half-SHARED", "SHARED-second-half", "first-half")
	if got := r.String("<first-half-SHARED-second-half> <first-half->"); got != "<"+Mark+"> <"+Mark+"->" {
		t.Error(got)
	}
}

func TestNilRedactor(t *testing.T) {
	var r *Redactor
	r.Add(token)
	r.AddFile(".env", Always, []byte("KEY="+token))
	s := r.Stream()
	if r.String(token) != token || string(r.JSON([]byte(`"a"`))) != `"a"` || s.Write(token)+s.Flush() != token {
		t.Error("a nil Redactor changed text")
	}
}

func TestSecretKey(t *testing.T) {
	for name := range strings.FieldsSeq("API_KEY GH_TOKEN PGPASSWORD DB_PASS MYSQL_PWD aws_secret_access_key npm_config__authToken apiKey COOKIE GOOGLE_APPLICATION_CREDENTIALS KEY2") {
		if !secretKey(name) {
			t.Errorf("%s is not secret", name)
		}
	}
	for name := range strings.FieldsSeq("PATH PWD OLDPWD KEYBOARD MONKEY TOKENIZERS_PARALLELISM GIT_AUTHOR_NAME XAUTHORITY PASSENGER_ENV GIT_ASKPASS") {
		if secretKey(name) {
			t.Errorf("%s is secret", name)
		}
	}
}

func TestFiles(t *testing.T) {
	for _, c := range []struct{ name, text, gone, kept string }{
		{".env", "export API_KEY='s3cr3t-value' # live\nPORT=3000\nDEBUG=true\nNODE_ENV=production\nDB_PASSWORD=postgres\nURL=http://localhost:3000/v1\nMODEL=some-model-4-20250514",
			"s3cr3t-value", "3000 true production postgres http://localhost:3000/v1 some-model-4-20250514"},
		{".env", "\ufeffA_TOKEN=with-bom-1234\r\n# OLD_KEY=retired-key-77\r\nDB=pg://me:p%40ss-word1@db/x\r\nX=a81bc07f3e29d4", "with-bom-1234 retired-key-77 p@ss-word1 a81bc07f3e29d4", "pg://me"},
		{".env", "\xff\xfeK\x00E\x00Y\x00=\x00w\x00i\x00d\x00e\x00-\x001\x002\x003\x004\x00", "wide-1234", "KEY"},
		{".netrc", "machine example.com login somebody password net-rc-pass1", "net-rc-pass1", "example.com somebody"},
		{".pgpass", "localhost:5432:*:app:pg:pass-word", "pg:pass-word", "localhost"},
		{"hosts.yml", "github.com:\n  oauth_token: gho_madeUp123\n  user: somebody\n", "gho_madeUp123", "github.com somebody"},
		{"credentials.json", `{"type":"service_account","private_key":"-----BEGIN PRIVATE KEY-----\nMIIEmadeUpLine01\n-----END PRIVATE KEY-----\n"}`, "MIIEmadeUpLine01", "service_account"},
		{"a.pem", "-----BEGIN CERTIFICATE-----\nMIIpublicPart001\n-----END CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----\nMIIprivatePart01\n-----END EC PRIVATE KEY-----\n", "MIIprivatePart01", "MIIpublicPart001"},
		{"credentials", "bare-token-on-a-line\n", "bare-token-on-a-line", "token"},
	} {
		r := NewRedactor()
		r.AddFile(c.name, Always, []byte(c.text))
		for value := range strings.FieldsSeq(c.gone) {
			if got := r.String(value); got != Mark {
				t.Errorf("%s: %q became %q", c.name, value, got)
			}
		}
		if got := r.String(c.kept); got != c.kept {
			t.Errorf("%s: ordinary text became %q", c.name, got)
		}
	}
}

func TestEnvironment(t *testing.T) {
	r := NewRedactor()
	r.AddEnv([]string{"MINE=named-by-settings", "X_TOKEN=looks-secret-1", "HTTPS_PROXY=http://u:proxy-pass-1@p:1", "EDITOR=some-editor-9",
		"SSH_AUTH_SOCK=/tmp/ssh-x/agent.1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_1=Authorization: Bearer in-a-header-12"}, []string{"MINE"})
	const kept = "some-editor-9 /tmp/ssh-x/agent.1 safe.directory"
	if got := r.String("named-by-settings looks-secret-1 proxy-pass-1 in-a-header-12 " + kept); got != strings.Repeat(Mark+" ", 4)+kept {
		t.Error(got)
	}
}

func TestJSONStaysValid(t *testing.T) {
	r := NewRedactor()
	r.Add(token, "123456789012345")
	got := r.JSON([]byte(`{"a": "x\u0074k-9fQ2\/x\"7Lm+41zz\n", "n": 123456789012345, "b": "<\u00e9>"}`))
	if want := `{"a": "x` + Mark + `\n", "n": 123456789012345, "b": "<\u00e9>"}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestStreamAgreesWithStringHoweverItIsCut(t *testing.T) {
	r := NewRedactor()
	r.Add("abc-12-abc", "abc-12-abc-34", "12-abc-xyz")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"abc", "-12-", "-34", "-xyz", " ", "abc-12-abc"})).Draw(t, "parts"), "")
		s, got := r.Stream(), ""
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, min(len(rest), 12)).Draw(t, "n")
			got, rest = got+s.Write(rest[:n]), rest[n:]
		}
		if got += s.Flush(); got != r.String(text) {
			t.Fatalf("%q: stream %q, whole %q", text, got, r.String(text))
		}
	})
	if got := r.Stream().Write("plain text, abc"); got != "plain text, " {
		t.Errorf("released %q", got)
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("KEY=\"abc-123-xyz\"\n-----BEGIN PRIVATE KEY-----\\nx", `{"a":"abc-123-xyz\n"}`)
	f.Fuzz(func(t *testing.T, file, text string) {
		r := NewRedactor()
		r.AddFile(".env", Always, []byte(file))
		if out := r.JSON([]byte(text)); json.Valid([]byte(text)) && !json.Valid(out) {
			t.Errorf("%q became %q", text, out)
		}
		r.Add(token)
		if strings.Contains(r.String(text+token+text), token) {
			t.Error("the value survived")
		}
	})
}

func BenchmarkString(b *testing.B) {
	r := NewRedactor()
	r.Add(token, "another-value-1234")
	text := strings.Repeat("func main() { fmt.Println(\"hello, world\") }\n", 1<<10)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		r.String(text)
	}
}
