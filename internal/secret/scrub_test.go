package secret

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
)

func TestScrub(t *testing.T) {
	for text, want := range map[string]string{
		"registry=https://r/\n//r/:_authToken=HIDE\n_password = \"HIDE\"\nalways-auth=true\n": "registry=https://r/\nalways-auth=true\n",
		"[remote \"o\"]\n\turl = https://me:HIDE@h/x\n\tpushurl = ssh://git@h/x\n":            "[remote \"o\"]\n\turl = https://h/x\n\tpushurl = ssh://git@h/x\n",
		"[http \"https://h/\"] extraheader = AUTHORIZATION: basic HIDE\n\tsslVerify = true\n": "[http \"https://h/\"]\n\tsslVerify = true\n",
		"[url \"https://x:HIDE@h/\"]\n\tinsteadOf = h:\n[user]\n\tsigningkey = ABC\n":         "[url \"https://h/\"]\n\tinsteadOf = h:\n[user]\n\tsigningkey = ABC\n",
		"[credential]\n\thelper = store\n\thelper = \"!f() { echo password=HIDE; }; f\"\n":    "[credential]\n\thelper = store\n",
		"npmAuthToken: HIDE\nnodeLinker: pnp\n":                                               "nodeLinker: pnp\n",
		"<id>a</id><password>HIDE</password>\n":                                               "<id>a</id><password></password>\n",
	} {
		if got, credentials := Scrub(text); got != want || !slices.Contains(credentials, "HIDE") {
			t.Errorf("%q became %q with %q", text, got, credentials)
		}
	}
}

func TestContentDecidesInAnyEncoding(t *testing.T) {
	const token = "made-up-token-77"
	for i, save := range savings {
		settings, key := []byte(save("fund=false\n//r/:_authToken="+token+"\n")), []byte(save("-----BEGIN PRIVATE KEY-----\nx\n"))
		if !Settings.IsSecret(settings) || !KeyFile.IsSecret(key) {
			t.Errorf("saving %d: the settings are secret: %v, the key: %v", i, Settings.IsSecret(settings), KeyFile.IsSecret(key))
		}
		if Settings.IsSecret([]byte(save("fund=false\n"))) || KeyFile.IsSecret([]byte(save("-----BEGIN CERTIFICATE-----\nx\n"))) {
			t.Errorf("saving %d: a harmless file is secret", i)
		}
		r := NewRedactor()
		r.AddFile(".npmrc", Settings, settings)
		if got := r.String(token); got != Mark {
			t.Errorf("saving %d: the token is redacted to %q", i, got)
		}
		if standIn := string(StandIn(File{Origin: ".npmrc", Kind: Settings}, settings, nil)); strings.Contains(standIn, token) || strings.Contains(standIn, wide(token[:8], binary.LittleEndian)) {
			t.Errorf("saving %d: the stand-in is %q", i, standIn)
		}
	}
}

func FuzzScrub(f *testing.F) {
	f.Add("[x] token = a://b:c@d <password>x</password>")
	f.Fuzz(func(t *testing.T, text string) {
		if clean, _ := Scrub(text); len(clean) > len(text)+1 {
			t.Errorf("%q grew to %q", text, clean)
		}
		HoldsPrivateKey([]byte(text))
	})
}
