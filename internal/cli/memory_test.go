package cli

import "testing"

func TestGCPercent(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 175, 4: 175, 10: 100, 20: 100, 40: 50, 64: 31, 75: 17, 80: 10, 800: 10} {
		if got := gcPercent(liveMiB << 20); got != want {
			t.Errorf("with %d MiB live: %d%%, want %d%%", liveMiB, got, want)
		}
	}
}
