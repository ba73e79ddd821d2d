package confine

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/testenv"
)

func TestFilter(t *testing.T) {
	// getppid ignores its arguments, so only the filter can make it fail.
	filter := Filter{Default: Allow, Rules: []Rule{
		{unix.SYS_GETPPID, []Cond{ArgIs(0, 1), ArgHasAny(1, 0b110)}, Errno(unix.EDOM)},
		{unix.SYS_GETPPID, ArgIsNull(2), Allow},
		{unix.SYS_GETPPID, []Cond{ArgMasked(0, 0xf0, 0x20).Not()}, Errno(unix.ERANGE)},
	}}
	err := OnThread(func() error {
		if err := filter.Install(); err != nil {
			return err
		}
		for _, row := range []struct {
			a, b, c uintptr
			want    unix.Errno
		}{
			{1, 4, 0, unix.EDOM},
			{1<<32 | 1, 2, 0, unix.EDOM},
			{1, 1, 0, 0},
			{2, 4, 0, 0},
			{2, 0, 1 << 32, unix.ERANGE},
			{0x2f, 0, 1, 0},
		} {
			if _, _, errno := unix.Syscall(unix.SYS_GETPPID, row.a, row.b, row.c); errno != row.want {
				t.Errorf("%+v: got errno %d", row, errno)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_GETPPID, 1, 4, 0); errno != 0 {
		t.Errorf("the filter reached another thread: %v", errno)
	}
}

func TestRuleset(t *testing.T) {
	if ABI() == 0 {
		testenv.Skip(t, ErrNoLandlock.Error())
	}
	if _, err := NewRuleset(0, 0); !errors.Is(err, ErrNoLandlock) {
		t.Errorf("ABI 0: %v", err)
	}
	dir := testenv.Dir(t)
	testenv.Write(t, dir, map[string]string{"granted": "a", "sibling": "b"})
	for abi := 1; abi <= ABI(); abi++ {
		rules, err := NewRuleset(abi, Signals)
		if err != nil {
			t.Fatal(err)
		}
		if err := rules.Allow(dir+"/missing", Read); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing path: %v", err)
		}
		err = OnThread(func() error {
			if err := errors.Join(rules.Allow(dir+"/granted", Read), DropPrivileges(), rules.Restrict()); err != nil {
				return err
			}
			_, sibling := os.ReadFile(dir + "/sibling")
			if write := os.WriteFile(dir+"/granted", nil, 0); !errors.Is(sibling, fs.ErrPermission) || !errors.Is(write, fs.ErrPermission) {
				t.Errorf("ABI %d: reading a sibling: %v; writing: %v", abi, sibling, write)
			}
			_, err := os.ReadFile(dir + "/granted")
			return err
		})
		if err := errors.Join(err, rules.Close()); err != nil {
			t.Errorf("ABI %d: %v", abi, err)
		}
	}
	if _, err := os.ReadFile(dir + "/sibling"); err != nil {
		t.Errorf("the ruleset reached another thread: %v", err)
	}
}
