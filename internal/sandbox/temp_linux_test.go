package sandbox

import (
	"os"
	"testing"

	"belay/internal/testenv"
)

func TestOnlyTheSessionsOwnTempEntriesAreRemoved(t *testing.T) {
	f := newFixture(t, Basic)
	dir, err := os.MkdirTemp("/tmp", "belay-test-")
	testenv.Must(t, err)
	own, granted := dir+"-own", dir+"-granted"
	t.Cleanup(func() {
		for _, path := range []string{dir, own, granted} {
			_ = os.RemoveAll(path)
		}
	})
	f.policy.Writable = []string{granted}
	testenv.Must(t, os.Mkdir(granted, 0o700))
	f.open()
	for _, path := range []string{dir, own, granted} {
		if reaches := f.box.ReachesTemp(path + "/file"); reaches != (path == own) {
			t.Errorf("%s is reached: %t", path, reaches)
		}
		testenv.Write(t, path, map[string]string{"file": "x"})
		f.box.AdoptTemp(path + "/file")
	}
	testenv.Must(t, f.box.Close())
	for path, want := range map[string]string{dir: "x", own: "", granted: "x"} {
		if got := f.read(path + "/file"); got != want {
			t.Errorf("%s holds %q", path, got)
		}
	}
}
