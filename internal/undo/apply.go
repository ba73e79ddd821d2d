package undo

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// manyFiles is the number from which one sync of the volume beats one a file.
const manyFiles = 32

// An applier carries out steps. Each file appears by a rename, so it is always
// whole, and the work can be taken up again after a kill at any point.
type applier struct {
	*tracker
	cursor cursor
	steps  []step
	// skip marks the steps that are done, failed or no longer right.
	skip   []bool
	failed []error
	// stripped are the settings files that came back without their credentials.
	stripped []string
	sources  map[name]bool
	broken   map[string]bool // the databases of which a file has failed, so that the others stay too
	settings map[name][]byte // the present content of files that hold credentials
}

// temp names a step's file until it is renamed into place.
func temp(i int) string { return fmt.Sprintf(".belay-undo-%d", i) }

func (tr *tracker) newApplier(steps []step) *applier {
	a := &applier{tracker: tr, steps: steps, skip: make([]bool, len(steps)), sources: map[name]bool{}, broken: map[string]bool{}, settings: map[name][]byte{}}
	for _, s := range steps {
		if s.Source != "" {
			a.sources[s.Source] = true
		}
	}
	return a
}

// run takes the steps, which are sorted so that a directory precedes its content.
func (a *applier) run() {
	defer a.cursor.Close()
	a.eachFound(a.prepare)
	a.each(a.makeDirectory)
	a.each(a.move)
	a.each(a.stage)
	if !slices.ContainsFunc(a.failed, diskFull) {
		a.syncVolumes()
		a.backward(a.remove)
		a.each(a.publish)
		a.each(a.fetchSecret)
	}
	a.dropTemps()
	a.syncDirectories()
	a.backward(a.restoreMode)
}

type action func(i int, s step, dir safefile.Dir, base string) error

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
	if a.skip[i] || s.Member && (same(s.From, s.To) || a.broken[databaseOf(string(s.Path))]) {
		return
	}
	err := a.cursor.InParent(string(s.Path), func(dir safefile.Dir, base string) error { return act(i, s, dir, base) })
	if err != nil && (s.To.Kind != absent || !safefile.Gone(err)) {
		a.skip[i], a.failed = true, append(a.failed, fmt.Errorf("%s: %w", a.layout.show(string(s.Path)), err))
		a.broken[databaseOf(string(s.Path))] = true
	}
}

// prepare makes a directory writable, or removes a file that is to be absent. It
// runs first because the turn may have filled the disk.
func (a *applier) prepare(_ int, s step, dir safefile.Dir, base string) error {
	switch now := stateAt(dir, base); {
	case s.From.Scrubbed:
		a.settings[s.Path], _ = a.cursor.read(string(s.Path), looseSize)
	case now.Kind == directory && s.From.Gap == covered && now.Mode&0o700 != 0o700 && int(now.UID) == os.Geteuid():
		return dir.Chmod(base, now.Mode|0o700)
	case now.Kind == regular && s.To.Kind == absent && !a.sources[s.Path] && !s.Member:
		return dir.Unlink(base)
	}
	return nil
}

func (a *applier) makeDirectory(_ int, s step, dir safefile.Dir, base string) error {
	now := stateAt(dir, base)
	if !s.To.listed() || now.Kind == directory {
		return nil
	}
	if now.Kind != absent {
		if a.sources[s.Path] {
			return unix.EEXIST
		}
		if err := dir.Unlink(base); err != nil {
			return err
		}
	}
	if err := dir.Mkdir(base, 0o700); err != nil {
		return err
	}
	setOwner(dir, base, s.To)
	return nil
}

// setOwner gives a new file its old owner, where that is allowed.
func setOwner(dir safefile.Dir, base string, s state) {
	_ = unix.Fchownat(int(dir), base, int(s.UID), int(s.GID), unix.AT_SYMLINK_NOFOLLOW)
}

// move renames content that is not stored back to where it was.
func (a *applier) move(_ int, s step, dir safefile.Dir, base string) error {
	if s.Source == "" {
		return nil
	}
	if now := stateAt(dir, base); now.identity() != s.To.identity() {
		if now.Kind != absent && a.sources[s.Path] {
			return unix.EEXIST // it would overwrite what has yet to move
		}
		if err := safefile.InParent(string(s.Source), func(from safefile.Dir, old string) error { return unix.Renameat(int(from), old, int(dir), base) }); err != nil {
			return err
		}
	}
	if stateAt(dir, base).Mode == s.To.Mode {
		return nil
	}
	return dir.Chmod(base, s.To.Mode)
}

// stage writes a file or link beside its place.
func (a *applier) stage(i int, s step, dir safefile.Dir, _ string) error {
	switch {
	case s.To.Kind == symlink && s.Source == "":
		_ = dir.Unlink(temp(i))
		err := dir.Symlink(string(s.To.Text), temp(i))
		setOwner(dir, temp(i), s.To)
		return err
	case s.To.stored() && s.To.Scrubbed:
		data, err := a.blobs.read(s.To)
		if err != nil {
			return err
		}
		return a.write(i, s, dir, safefile.Bytes(a.withCredentials(s, data)))
	case s.To.stored():
		return a.write(i, s, dir, func(f *os.File) error { return a.blobs.copyTo(f, s.To) })
	}
	return nil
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

func (a *applier) write(i int, s step, dir safefile.Dir, fill safefile.Fill) error {
	_ = dir.Unlink(temp(i)) // a kill may have left one
	whole := func(file *os.File) error {
		if err := fill(file); err != nil {
			return err
		}
		mode := s.To.Mode
		if file.Chown(int(s.To.UID), int(s.To.GID)) != nil {
			mode &^= unix.S_ISUID | unix.S_ISGID
		}
		if _, base := split(string(s.Path)); s.From.Kind == regular {
			if old, err := dir.OpenFile(base, base); err == nil {
				safefile.SetAttributes(file, safefile.Attributes(old.File))
				old.Close()
			}
		}
		// Other files get the present time, so that builds notice them. But git trusts
		// an index entry that is older than the index, and must not trust more of them.
		if at := unix.NsecToTimeval(s.To.Mtime); a.layout.isIndex(string(s.Path)) {
			_ = unix.Futimes(int(file.Fd()), []unix.Timeval{at, at}) // not every file system can
		}
		return unix.Fchmod(int(file.Fd()), mode)
	}
	if len(a.steps) < manyFiles {
		whole = safefile.Durably(whole)
	}
	return dir.Stage(temp(i), 0o600, whole)
}

// remove deletes what is to be absent, and the directories that stand where a
// file is to be.
func (a *applier) remove(_ int, s step, dir safefile.Dir, base string) error {
	now := stateAt(dir, base)
	switch {
	case now.Kind == absent || s.Source != "":
		return nil
	case a.sources[s.Path]:
		return errors.New("it could not be moved back")
	case now.Kind == directory && s.To.Kind != directory:
		return dir.Rmdir(base)
	case s.To.Kind == absent:
		return dir.Unlink(base)
	}
	return nil
}

func (a *applier) publish(i int, s step, dir safefile.Dir, base string) error {
	if s.Source == "" && (s.To.stored() || s.To.Kind == symlink) {
		return dir.Rename(temp(i), base)
	}
	return nil
}

// fetchSecret comes last, since the objects that it reads may only now be back.
func (a *applier) fetchSecret(i int, s step, dir safefile.Dir, base string) error {
	if !s.To.committed() {
		return nil
	}
	var other cursor
	defer other.Close()
	data, err := a.committedContent(&other, string(s.Path), string(s.To.Text))
	if err == nil {
		err = a.write(i, s, dir, safefile.Bytes(data))
	}
	if err != nil {
		return err
	}
	return dir.Rename(temp(i), base)
}

func (a *applier) dropTemps() {
	for i, s := range a.steps {
		if (a.skip[i] || len(a.failed) > 0) && s.To.Kind != absent {
			_ = a.cursor.InParent(string(s.Path), func(dir safefile.Dir, _ string) error { return dir.Unlink(temp(i)) }) // most have none
		}
	}
}

// restoreMode gives a directory its mode. One that could not be removed keeps its own.
func (a *applier) restoreMode(_ int, s step, dir safefile.Dir, base string) error {
	now, mode := stateAt(dir, base), s.To.Mode
	if !s.To.listed() {
		mode = s.From.Mode
	}
	if now.Kind != directory || !s.To.listed() && !s.From.listed() || now.Mode == mode || s.Source != "" {
		return nil
	}
	return dir.Chmod(base, mode)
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
			a.syncDirectory(dir, safefile.Dir.Sync)
		}
	}
}

// syncDirectory passes over one that is gone or that its file system cannot sync.
func (a *applier) syncDirectory(path string, sync func(safefile.Dir) error) {
	dir, err := a.cursor.Dir(path)
	if err != nil {
		return
	}
	if err := sync(dir); errors.Is(err, unix.EIO) || errors.Is(err, unix.ENOSPC) {
		a.failed = append(a.failed, fmt.Errorf("%s: %w", a.layout.show(path), err))
	}
}
