package broker

import (
	"cmp"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// pnpm and uv install a file as a hard link to their store, so that a change to it would reach
// the host's cache and the user's other projects. No call tells where a file's other names
// are. So a file stays linked only if commands made all its links, and any other becomes a
// copy before it changes.

// A birth tells a file from a later one that has its inode.
type birth struct {
	fileID
	time unix.StatxTimestamp
}

func birthOf(t *target) birth {
	var st unix.Statx_t
	_ = unix.Statx(t.file, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &st)
	return birth{idOf(&t.stat), st.Btime}
}

// hasOtherNames reports whether t has a name besides the one by which it was reached.
func (c *call) hasOtherNames(t *target) bool {
	if t.dir < 0 && t.stat.Nlink == 1 {
		path, _ := readLink(c.descriptors, strconv.Itoa(t.file))
		return strings.HasSuffix(path, " (deleted)")
	}
	return t.stat.Nlink > 1
}

// linking notes that a command is about to give t another name.
func (c *call) linking(t *target) {
	if t.is(unix.S_IFREG) && !c.hasOtherNames(t) {
		c.linked.Store(birthOf(t), true)
	}
}

// separate makes t a copy that has no other name, unless commands gave it those.
func (c *call) separate(t *target) error {
	if !t.is(unix.S_IFREG) || !c.hasOtherNames(t) {
		return nil
	}
	var mount unix.Statfs_t
	if _, theirs := c.linked.Load(birthOf(t)); theirs || unix.Fstatfs(t.file, &mount) == nil && mount.Flags&unix.ST_RDONLY != 0 {
		return nil
	}
	if t.dir < 0 || int(t.stat.Uid) != os.Geteuid() {
		return unix.EACCES
	}
	if c.writer != nil {
		return c.act(t.replaceByCopy)
	}
	return t.replaceByCopy()
}

func (t *target) replaceByCopy() error {
	from, err := os.Open(t.handle())
	if err != nil {
		return err
	}
	defer from.Close()
	temp := safefile.TempName()
	fd, err := unix.Openat(t.dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	to := os.NewFile(uintptr(fd), temp)
	defer to.Close()
	held, err := unix.Open(handleOf(fd), pathOnly, 0)
	if err == nil {
		_, err = io.Copy(to, from)
	}
	err = cmp.Or(err, unix.Fchmod(fd, t.stat.Mode&0o777), unix.UtimesNano(handleOf(fd), []unix.Timespec{t.stat.Atim, t.stat.Mtim}))
	if err == nil {
		err = unix.Renameat(t.dir, temp, t.dir, t.name)
	}
	if err != nil {
		_ = unix.Unlinkat(t.dir, temp, 0)
		unix.Close(held)
		return err
	}
	unix.Close(t.file)
	t.file = held
	return unix.Fstat(held, &t.stat)
}
