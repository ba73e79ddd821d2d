package broker

import "golang.org/x/sys/unix"

// oldAliases lists the calls that take no directory. Newer architectures lack them.
func oldAliases() []alias {
	here, noFollow := fixed(unix.AT_FDCWD), fixed(unix.AT_SYMLINK_NOFOLLOW)
	return []alias{
		{unix.SYS_OPEN, unix.SYS_OPENAT, []argument{here, arg(0), arg(1), arg(2)}},
		{unix.SYS_CREAT, unix.SYS_OPENAT, []argument{here, arg(0), fixed(unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC), arg(1)}},
		{unix.SYS_MKDIR, unix.SYS_MKDIRAT, []argument{here, arg(0), arg(1)}},
		{unix.SYS_MKNOD, unix.SYS_MKNODAT, []argument{here, arg(0), arg(1)}},
		{unix.SYS_SYMLINK, unix.SYS_SYMLINKAT, []argument{arg(0), here, arg(1)}},
		{unix.SYS_LINK, unix.SYS_LINKAT, []argument{here, arg(0), here, arg(1)}},
		{unix.SYS_UNLINK, unix.SYS_UNLINKAT, []argument{here, arg(0)}},
		{unix.SYS_RMDIR, unix.SYS_UNLINKAT, []argument{here, arg(0), fixed(unix.AT_REMOVEDIR)}},
		{unix.SYS_RENAME, unix.SYS_RENAMEAT2, []argument{here, arg(0), here, arg(1)}},
		{unix.SYS_CHMOD, unix.SYS_FCHMODAT2, []argument{here, arg(0), arg(1)}},
		{unix.SYS_CHOWN, unix.SYS_FCHOWNAT, []argument{here, arg(0), arg(1), arg(2)}},
		{unix.SYS_LCHOWN, unix.SYS_FCHOWNAT, []argument{here, arg(0), arg(1), arg(2), noFollow}},
		{unix.SYS_ACCESS, unix.SYS_FACCESSAT2, []argument{here, arg(0), arg(1)}},
		{unix.SYS_READLINK, unix.SYS_READLINKAT, []argument{here, arg(0), arg(1), arg(2)}},
		{unix.SYS_STAT, unix.SYS_NEWFSTATAT, []argument{here, arg(0), arg(1)}},
		{unix.SYS_LSTAT, unix.SYS_NEWFSTATAT, []argument{here, arg(0), arg(1), noFollow}},
	}
}

func oldTimeCalls() []uintptr { return []uintptr{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT} }

// readOldTimes returns the arguments of a call that counts in seconds or in microseconds.
func (c *call) readOldTimes() (dirfd int, path uint64, times []unix.Timespec, err error) {
	dirfd, path, address := unix.AT_FDCWD, c.args[0], c.args[1]
	if c.number == unix.SYS_FUTIMESAT {
		dirfd, path, address = c.int(0), c.args[1], c.args[2]
	}
	switch {
	case address == 0:
	case c.number == unix.SYS_UTIME:
		var t unix.Utimbuf
		err = c.read(address, bytesOf(&t))
		times = []unix.Timespec{{Sec: t.Actime}, {Sec: t.Modtime}}
	default:
		var t [2]unix.Timeval
		err = c.read(address, bytesOf(&t))
		times = []unix.Timespec{{Sec: t[0].Sec, Nsec: t[0].Usec * 1000}, {Sec: t[1].Sec, Nsec: t[1].Usec * 1000}}
	}
	return dirfd, path, times, err
}
