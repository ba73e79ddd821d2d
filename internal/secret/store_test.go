package secret

import (
	"slices"
	"testing"
)

func TestStoreFixture(t *testing.T) {
	s := loadStore("testdata/secrets-v1.json")
	if !slices.Equal(s.Files, []storedFile{{Origin: "/project/.kube/config", Name: "config", Inode: 42, Modified: 1700000000000000000}}) {
		t.Errorf("version 1 loaded as %v", s)
	}
	s = loadStore("testdata/secrets-v2.json")
	if len(s.Files) != 1 || !s.Files[0].Found || s.Files[0].Path != "/project/b/local.yml" || s.Sources["0a"] != own || s.Public["0b"][0] != "shop-api" {
		t.Errorf("version 2 loaded as %v", s)
	}
}
