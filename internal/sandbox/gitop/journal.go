package gitop

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// Operations are those of one session. They are safe for concurrent use.
type Operations struct {
	// Temp is where the journals keep content, out of commands' reach.
	Temp string

	mu   sync.Mutex
	open map[process]*Operation
}

// An Operation is a running git command.
type Operation struct {
	// Verb is git's subcommand.
	Verb string

	mu      sync.Mutex
	temp    string
	entries []entry
	seen    map[string]bool
	content *os.File // has no name
	size    int64
	lost    error // why the journal is not whole
}

// An entry is what was at a path. Its mode is that of an irregular file if there was none.
type entry struct {
	path         string
	mode         fs.FileMode
	target       string // of a link, or where a directory is moved to
	offset, size int64
}

// Of returns the operation that a thread works for, or nil. "git clean" is none: what it
// cannot remove stays, and that leaves nothing half done.
func (o *Operations) Of(thread int) *Operation {
	processes := chain(thread)
	if processes == nil {
		return nil
	}
	outermost := processes[len(processes)-1]
	o.mu.Lock()
	defer o.mu.Unlock()
	op, known := o.open[outermost]
	if known {
		return op
	}
	o.sweep()
	if verb := outermost.verb(); verb != "clean" {
		op = &Operation{Verb: verb, temp: o.Temp, seen: map[string]bool{}}
	}
	if o.open == nil {
		o.open = map[process]*Operation{}
	}
	o.open[outermost] = op
	return op
}

// Sweep frees the journals of the operations that have ended.
func (o *Operations) Sweep() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sweep()
}

func (o *Operations) sweep() {
	for p, op := range o.open {
		if p.alive() {
			continue
		}
		if delete(o.open, p); op != nil {
			op.mu.Lock()
			op.content.Close()
			op.mu.Unlock()
		}
	}
}

// IsGit reports whether a thread is git's.
func IsGit(thread int) bool { return isGit(thread) }

// Stop ends the git processes of a thread that waits for the broker.
func Stop(thread int) {
	for _, p := range slices.Backward(chain(thread)) {
		_ = syscall.Kill(p.id, syscall.SIGKILL) // it may have just ended
	}
}

// Record saves what is at path, which is about to change or to be moved to the path to.
// inGit says that it lies in a git directory.
func (op *Operation) Record(path, to string, inGit bool) {
	op.mu.Lock()
	defer op.mu.Unlock()
	// Objects are only added. A lock that is there already is not this operation's to put back.
	if op.seen[path] || inGit && strings.Contains(path, "/objects/") && !strings.Contains(path, "/refs/") {
		return
	}
	op.seen[path] = true
	e := entry{path: path, mode: fs.ModeIrregular}
	info, err := os.Lstat(path)
	switch {
	case safefile.Gone(err):
		err = nil
	case err != nil:
	case inGit && strings.HasSuffix(path, ".lock"):
		delete(op.seen, path)
		return
	case info.IsDir():
		e.mode, e.target = info.Mode(), to
	case info.Mode()&fs.ModeSymlink != 0:
		e.mode = info.Mode()
		e.target, err = os.Readlink(path)
	default:
		e.mode, e.offset = info.Mode(), op.size
		e.size, err = op.save(path)
	}
	if err != nil {
		op.lost = err
		return
	}
	op.entries = append(op.entries, e)
}

func (op *Operation) save(path string) (size int64, err error) {
	if op.content == nil {
		if op.content, err = os.CreateTemp(op.temp, "git-journal-"); err != nil {
			return 0, err
		}
		_ = os.Remove(op.content.Name()) // or it goes with the session's files
	}
	file, err := safefile.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	size, err = io.Copy(op.content, file.File)
	op.size += size
	return size, err
}

// TakeBack makes each recorded path what it was. It leaves alone those that the
// command itself could not change any more, as refuses tells.
func (op *Operation) TakeBack(refuses func(path string) bool) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	errs := []error{op.lost}
	for _, e := range slices.Backward(op.entries) {
		if !refuses(e.path) && (!e.mode.IsDir() || e.target == "" || !refuses(e.target)) {
			errs = append(errs, op.restore(e))
		}
	}
	op.entries = nil
	clear(op.seen)
	return errors.Join(errs...)
}

func (op *Operation) restore(e entry) error {
	if e.mode&fs.ModeIrregular == 0 {
		if err := makeParents(e.path); err != nil {
			return err
		}
	}
	err := safefile.InParent(e.path, func(dir safefile.Dir, name string) error {
		st, err := dir.Lstat(name)
		isDir := err == nil && st.Mode&syscall.S_IFMT == syscall.S_IFDIR
		switch {
		case isDir && e.mode.IsDir():
			return nil
		case isDir:
			err = dir.Rmdir(name)
		case err == nil:
			err = dir.Unlink(name)
		}
		switch {
		case e.mode&fs.ModeIrregular != 0 && isDir:
			return nil // it holds new objects, or what another program has put there
		case err != nil && !safefile.Gone(err):
			return err
		case e.mode&fs.ModeIrregular != 0:
			return nil
		case e.mode.IsDir():
			return moveBack(e, dir, name)
		case e.mode&fs.ModeSymlink != 0:
			return dir.Symlink(e.target, name)
		}
		return dir.Stage(name, 0o600, safefile.WithMode(e.mode.Perm(), func(f *os.File) error {
			_, err := io.Copy(f, io.NewSectionReader(op.content, e.offset, e.size))
			return err
		}))
	})
	if err == nil || e.mode&fs.ModeIrregular != 0 && safefile.Gone(err) {
		return nil
	}
	return &fs.PathError{Op: "restore", Path: e.path, Err: err}
}

func moveBack(e entry, dir safefile.Dir, name string) error {
	if e.target == "" {
		return dir.Mkdir(name, uint32(e.mode.Perm()))
	}
	return safefile.InParent(e.target, func(from safefile.Dir, moved string) error {
		return unix.Renameat(int(from), moved, int(dir), name)
	})
}

// makeParents follows no link.
func makeParents(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Lstat(parent); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := makeParents(parent); err != nil {
		return err
	}
	return safefile.InParent(parent, func(dir safefile.Dir, name string) error { return dir.Mkdir(name, 0o777) })
}
