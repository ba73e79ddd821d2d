package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// manyFiles is the number from which one sync of the volume beats one a file.
const manyFiles = 32

// An applier carries out steps. Each file appears by a rename, so it is always
// whole, and the work can be taken up again after a kill at any point.
type applier struct {
	*view
	cursor cursor
	steps  []step
	// skip marks the steps that are done, failed or no longer right.
	skip   []bool
	failed []error
	// stripped are the settings files that came back without their credentials.
	stripped []string
	sources  map[name]bool
	settings map[name][]byte // the present content of files that hold credentials
}

// temp names a step's file until it is renamed into place.
func temp(i int) string { return fmt.Sprintf(".belay-undo-%d", i) }

func (v *view) newApplier(steps []step) *applier {
	a := &applier{view: v, steps: steps, skip: make([]bool, len(steps)), sources: map[name]bool{}, settings: map[name][]byte{}}
	for _, s := range steps {
		if s.Source != "" {
			a.sources[s.Source] = true
		}
	}
	return a
}

// run takes the steps, which are sorted so that a directory precedes its content.
func (a *applier) run() {
	defer a.cursor.close()
	a.eachFound(a.openUp)
	a.each(a.makeDirectory)
	a.each(a.move)
	a.each(a.stage)
	if !slices.ContainsFunc(a.failed, func(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }) {
		a.syncVolumes()
		a.backward(a.remove)
		a.each(a.publish)
		a.each(a.fetchSecret)
	}
	a.dropTemps()
	a.syncDirectories()
	a.backward(a.shut)
}

type action func(i int, s step, dir int, base string) error

func (a *applier) each(act action) {
	for i := range a.steps {
		a.do(i, act)
	}
}

// eachFound leaves out the paths that were absent, whose directories may be too.
func (a *applier) eachFound(act action) {
	for i, s := range a.steps {
		if s.From.Kind != absent {
			a.do(i, act)
		}
	}
}

func (a *applier) backward(act action) {
	for i := range slices.Backward(a.steps) {
		a.do(i, act)
	}
}

func (a *applier) do(i int, act action) {
	s := a.steps[i]
	if a.skip[i] {
		return
	}
	err := a.cursor.at(string(s.Path), func(dir int, base string) error { return act(i, s, dir, base) })
	if err != nil && (s.To.Kind != absent || !gone(err)) {
		a.skip[i], a.failed = true, append(a.failed, fmt.Errorf("%s: %w", a.layout.show(string(s.Path)), err))
	}
}

func kindAt(dir int, base string) state {
	var st unix.Stat_t
	if lstatat(dir, base, &st) != nil {
		return state{}
	}
	return stateOf(&st)
}

// openUp makes a directory writable, or removes a file that is to be absent. That
// comes first because the turn may have filled the disk.
func (a *applier) openUp(_ int, s step, dir int, base string) error {
	switch now := kindAt(dir, base); {
	case s.From.Scrubbed:
		a.settings[s.Path], _ = a.cursor.read(string(s.Path), looseSize)
	case now.Kind == directory && s.From.Gap == covered && now.Mode&0o700 != 0o700 && int(now.UID) == os.Geteuid():
		return chmodat(dir, base, now.Mode|0o700)
	case now.Kind == regular && s.To.Kind == absent && !a.sources[s.Path]:
		return unix.Unlinkat(dir, base, 0)
	}
	return nil
}

func (a *applier) makeDirectory(_ int, s step, dir int, base string) error {
	now := kindAt(dir, base)
	if !s.To.listed() || now.Kind == directory {
		return nil
	}
	if now.Kind != absent {
		if a.sources[s.Path] {
			return unix.EEXIST
		}
		if err := unix.Unlinkat(dir, base, 0); err != nil {
			return err
		}
	}
	if err := unix.Mkdirat(dir, base, 0o700); err != nil {
		return err
	}
	own(dir, base, s.To)
	return nil
}

// own gives a new file its old owner, where that is allowed.
func own(dir int, base string, s state) {
	_ = unix.Fchownat(dir, base, int(s.UID), int(s.GID), unix.AT_SYMLINK_NOFOLLOW)
}

// move renames content that is not stored back to where it was.
func (a *applier) move(_ int, s step, dir int, base string) error {
	if s.Source == "" {
		return nil
	}
	if now := kindAt(dir, base); now.identity() != s.To.identity() {
		if now.Kind != absent && a.sources[s.Path] {
			return unix.EEXIST // it would overwrite what has yet to move
		}
		var other cursor
		defer other.close()
		if err := other.at(string(s.Source), func(from int, old string) error { return unix.Renameat(from, old, dir, base) }); err != nil {
			return err
		}
	}
	if kindAt(dir, base).Mode == s.To.Mode {
		return nil
	}
	return chmodat(dir, base, s.To.Mode)
}

// stage writes a file or link beside its place.
func (a *applier) stage(i int, s step, dir int, _ string) error {
	switch {
	case s.To.Kind == symlink && s.Source == "":
		_ = unix.Unlinkat(dir, temp(i), 0)
		err := unix.Symlinkat(string(s.To.Text), dir, temp(i))
		own(dir, temp(i), s.To)
		return err
	case s.To.stored() && s.To.Scrubbed:
		data, err := a.blobs.read(s.To)
		if err != nil {
			return err
		}
		return a.write(i, s, dir, content(a.withCredentials(s, data)))
	case s.To.stored():
		return a.write(i, s, dir, func(f *os.File) error { return a.blobs.copyTo(f, s.To) })
	}
	return nil
}

func content(data []byte) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}
}

// withCredentials takes them from the file that is replaced, or else from one of
// the same name that is being removed, as after a rename.
func (a *applier) withCredentials(s step, clean []byte) []byte {
	sources := [][]byte{a.settings[s.Path]}
	_, base := split(string(s.Path))
	for _, other := range a.steps {
		if _, b := split(string(other.Path)); !s.From.Scrubbed && b == base && other.To.Kind == absent && other.From.Sum == s.To.Sum {
			sources = append(sources, a.settings[other.Path])
		}
	}
	data, found := unscrub(clean, sources)
	if !found {
		a.stripped = append(a.stripped, string(s.Path))
	}
	return data
}

func (a *applier) write(i int, s step, dir int, fill func(*os.File) error) error {
	_ = unix.Unlinkat(dir, temp(i), 0)
	fd, err := openat(dir, temp(i), unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "")
	defer file.Close()
	if err = fill(file); err == nil {
		mode := s.To.Mode
		if file.Chown(int(s.To.UID), int(s.To.GID)) != nil {
			mode &^= unix.S_ISUID | unix.S_ISGID
		}
		err = unix.Fchmod(fd, mode)
	}
	// Other files get the present time, so that builds notice them. But git trusts
	// an index entry that is older than the index, and must not trust more of them.
	if at := unix.NsecToTimeval(s.To.Mtime); err == nil && a.layout.isIndex(string(s.Path)) {
		_ = unix.Futimes(fd, []unix.Timeval{at, at}) // not every file system can
	}
	if err == nil && len(a.steps) < manyFiles {
		err = file.Sync()
	}
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return failure.Err
	}
	return err
}

// remove deletes what is to be absent, and the directories that stand where a
// file is to be.
func (a *applier) remove(_ int, s step, dir int, base string) error {
	now := kindAt(dir, base)
	switch {
	case now.Kind == absent || s.Source != "":
		return nil
	case a.sources[s.Path]:
		return errors.New("it could not be moved back")
	case now.Kind == directory && s.To.Kind != directory:
		return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR)
	case s.To.Kind == absent:
		return unix.Unlinkat(dir, base, 0)
	}
	return nil
}

func (a *applier) publish(i int, s step, dir int, base string) error {
	if s.Source == "" && (s.To.stored() || s.To.Kind == symlink) {
		return unix.Renameat(dir, temp(i), dir, base)
	}
	return nil
}

// fetchSecret comes last, since the objects that it reads may only now be back.
func (a *applier) fetchSecret(i int, s step, dir int, base string) error {
	if !s.To.committed() {
		return nil
	}
	var other cursor
	defer other.close()
	data, err := a.committedContent(&other, string(s.Path), string(s.To.Text))
	if err == nil {
		err = a.write(i, s, dir, content(data))
	}
	if err != nil {
		return err
	}
	return unix.Renameat(dir, temp(i), dir, base)
}

func (a *applier) dropTemps() {
	for i, s := range a.steps {
		if (a.skip[i] || len(a.failed) > 0) && s.To.Kind != absent {
			_ = a.cursor.at(string(s.Path), func(dir int, _ string) error { return unix.Unlinkat(dir, temp(i), 0) }) // most have none
		}
	}
}

// shut gives a directory its mode. One that could not be removed keeps its own.
func (a *applier) shut(_ int, s step, dir int, base string) error {
	now, mode := kindAt(dir, base), s.To.Mode
	if !s.To.listed() {
		mode = s.From.Mode
	}
	if now.Kind != directory || !s.To.listed() && !s.From.listed() || now.Mode == mode || s.Source != "" {
		return nil
	}
	return chmodat(dir, base, mode)
}

func (a *applier) syncVolumes() {
	if len(a.steps) >= manyFiles {
		for _, scope := range a.layout.Scopes {
			a.syncDirectory(string(scope), syncVolume)
		}
	}
}

func (a *applier) syncDirectories() {
	if a.syncVolumes(); len(a.steps) >= manyFiles {
		return
	}
	synced := map[string]bool{}
	for _, s := range a.steps {
		if dir := parentOf(string(s.Path)); !synced[dir] {
			synced[dir] = true
			a.syncDirectory(dir, unix.Fsync)
		}
	}
}

// syncDirectory passes over one that is gone or that its file system cannot sync.
func (a *applier) syncDirectory(path string, sync func(int) error) {
	dir, err := a.cursor.dir(path)
	if err != nil {
		return
	}
	if dir, err = openat(dir, ".", unix.O_RDONLY, 0); err != nil {
		return
	}
	defer unix.Close(dir)
	if err := sync(dir); errors.Is(err, unix.EIO) || errors.Is(err, unix.ENOSPC) {
		a.failed = append(a.failed, fmt.Errorf("%s: %w", a.layout.show(path), err))
	}
}
