//go:build linux && !amd64

package broker

import "golang.org/x/sys/unix"

func oldAliases() []alias { return nil }

func oldTimeCalls() []uintptr { return nil }

func (*call) readOldTimes() (int, uint64, []unix.Timespec, error) { return 0, 0, nil, unix.ENOSYS }
