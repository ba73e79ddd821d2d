package trust

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/testenv"
)

func sample(t *testing.T) *httptest.Server {
	server := httptest.NewTLSServer(nil)
	t.Cleanup(server.Close)
	return server
}

func TestReadTakesOnlyCertificates(t *testing.T) {
	dir, want := t.TempDir(), Roots{sample(t).Certificate().Raw}
	store, err := want.JKS()
	testenv.Must(t, err)
	testenv.Write(t, dir, map[string]string{
		"both.pem": "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n" + strings.Repeat(string(want.PEM()), 2), "cacerts": string(store),
	})
	for _, name := range []string{"both.pem", "cacerts"} {
		if got := Read(filepath.Join(dir, name), filepath.Join(dir, "missing")); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s gave %d certificates, or the wrong one", name, len(got))
		}
	}
}

func TestNSSReadsTheDatabase(t *testing.T) {
	testenv.Need(t, "certutil")
	dir := t.TempDir()
	db, err := NSS(sample(t).Certificate())
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "cert9.db"), db, 0o600))
	out, err := exec.Command("certutil", "-L", "-X", "-d", "sql:"+dir).CombinedOutput()
	if !strings.Contains(strings.Join(strings.Fields(string(out)), " "), "belay C,,") {
		t.Errorf("certutil: %v\n%s", err, out)
	}
}
