package testenv

import (
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen at once.
// It is generous because the machine may be loaded.
const Patience = 150 * time.Second

// Poll reports whether ready became true within Patience.
func Poll(ready func() bool) bool {
	for deadline := time.Now().Add(Patience); !ready(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Eventually ends the test unless ready becomes true within Patience.
func Eventually(t testing.TB, what string, ready func() bool) {
	t.Helper()
	if !Poll(ready) {
		t.Fatalf("gave up waiting for %s", what)
	}
}
