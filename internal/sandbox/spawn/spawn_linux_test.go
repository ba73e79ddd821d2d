package spawn

import (
	"slices"
	"syscall"
	"testing"
)

func TestIdentityMap(t *testing.T) {
	for text, want := range map[string][]syscall.SysProcIDMap{
		"":                                   nil,
		"         0          0 4294967295\n": {{Size: 4294967295}},
		"         0       1000          1\n         1     100000      65536\n": {{Size: 1}, {ContainerID: 1, HostID: 1, Size: 65536}},
	} {
		if got := identityMap([]byte(text)); !slices.Equal(got, want) {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}
