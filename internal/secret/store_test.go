package secret

import (
	"slices"
	"testing"
)

func TestStoreFixture(t *testing.T) {
	s := loadStore("testdata/secrets-v1.json")
	if !slices.Equal(s.Files, []storedFile{{"/project/.kube/config", "config", 42, 1700000000000000000, false}}) || !s.names["config"] {
		t.Errorf("loaded %v", s)
	}
}
