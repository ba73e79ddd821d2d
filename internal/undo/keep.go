package undo

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
	"belay/internal/sandbox/broker"
	"belay/internal/secret"
	"belay/internal/text"
)

// cacheShare is the part of the cap that one turn may spend on files that their tool can make again.
const cacheShare = 16

// A NotKeptError refuses a change that undo could not take back.
type NotKeptError struct {
	Path, Why string
	Size      int64
}

func (e *NotKeptError) Error() string {
	return fmt.Sprintf("%s (%s) was left as it is, because undo cannot keep a copy: %s. The user can make room, or let it go with `belay waive %s`",
		e.Path, text.Size(e.Size), e.Why, e.Path)
}

// Unwrap gives the errno that the command sees.
func (e *NotKeptError) Unwrap() error { return unix.EDQUOT }

// A keptContent gives the content of the states with one identity that were logged without it.
type keptContent struct {
	Ino   uint64 `json:"ino"`
	Size  int64  `json:"size"`
	Mtime int64  `json:"mtime"`
	Sum   sum    `json:"sum"`
	// Grown is what was added to the file before it was read.
	Grown int64 `json:"grown,omitempty"`
}

func (k keptContent) identity() identity { return identity{k.Ino, k.Size, k.Mtime} }

// keepThreatened stores the content that a change would destroy, where the snapshot has not.
func (t *Turn) keepThreatened(op broker.Op, from, to found) error {
	if len(t.unkept) == 0 || op == broker.Make {
		return nil
	}
	var needed, beside []found
	switch {
	case op == broker.Write:
		for path := range t.related(from.path, from.state) {
			needed = append(needed, lstat(path))
		}
		needed = append(needed, from)
	case op == broker.Remove:
		// Its neighbours are likely to go next, and one batch is much cheaper than many.
		if needed = []found{from}; t.isUnkept(from) {
			beside = slices.DeleteFunc(t.listFound(parentOf(from.path)), func(f found) bool { return f.Size >= looseSize })
		}
	case !t.covers(to.path):
		needed = t.filesUnder(from)
	case op == broker.Swap && !t.covers(from.path):
		needed = t.filesUnder(to)
	default:
		// What is renamed is known by its inode, and kept if a command threatens it later. A copy
		// now, where that is cheap, also serves if a person replaces it in its new place.
		if beside = t.filesUnder(from); totalSize(beside) > largeFile {
			beside = nil
		}
		if op == broker.Rename {
			needed = []found{to}
		}
	}
	return t.keep(needed, beside)
}

func totalSize(files []found) (size int64) {
	for _, f := range files {
		size += f.Size
	}
	return size
}

func (t *Turn) isUnkept(f found) bool {
	_, ok := t.unkept[f.identity()]
	return ok && f.Kind == regular
}

func (t *Turn) listFound(dir string) (list []found) {
	var c cursor
	defer c.Close()
	names, _ := c.list(dir)
	for _, base := range names {
		list = append(list, lstat(join(dir, base)))
	}
	return list
}

func (t *Turn) filesUnder(f found) (files []found) {
	if f.Kind != directory {
		return []found{f}
	}
	for _, child := range t.listFound(f.path) {
		files = append(files, t.filesUnder(child)...)
	}
	return files
}

// keep stores those of the files that are not stored yet. It is an error if one that is needed cannot be.
func (t *Turn) keep(needed, beside []found) error {
	s := t.newScan(context.Background())
	defer s.close()
	nodes := map[identity]*node{}
	var queued []found
	for _, f := range slices.Concat(needed, beside) {
		if !t.isUnkept(f) || nodes[f.identity()] != nil {
			continue
		}
		if t.policy.SecretKind(f.path) == secret.Always { // it has turned out to be one since the snapshot
			delete(t.unkept, f.identity())
			continue
		}
		if t.unkept[f.identity()] == regenerable {
			if t.cached+f.Size > t.MaxBytes/cacheShare {
				continue
			}
			t.cached += f.Size
		}
		if t.gaps[f.Ino].Gap != secretFile {
			delete(t.gaps, f.Ino) // there may be room by now
		}
		nodes[f.identity()], queued = &node{state: f.state}, append(queued, f)
		s.queue(f.path, job{node: nodes[f.identity()], linked: f.linked})
	}
	if len(queued) == 0 {
		return nil
	}
	err := s.capture()
	large := false
	for _, f := range queued {
		if n := nodes[f.identity()]; n.Gap == secretFile || n.Scrubbed {
			delete(t.unkept, f.identity()) // never stored; the sandbox protects it
		} else if n.stored() {
			t.kept, large = append(t.kept, keptContent{f.Ino, f.Size, f.Mtime, n.Sum, n.Size - f.Size}), large || n.Size >= looseSize
			if known := t.tree.find(f.path); known != nil && known.identity() == f.identity() && n.Size == f.Size {
				known.Gap, known.Sum, t.dirty = covered, n.Sum, true
			}
		}
	}
	if failed := t.logKept(large); failed != nil {
		err = failed
	}
	for _, f := range needed {
		if !t.isUnkept(f) || t.unkept[f.identity()] == regenerable || safefile.WithinAny(f.path, t.Waived()) {
			continue
		}
		why := nodes[f.identity()].Gap.String()
		if err != nil {
			why = explain(err).Error()
		}
		return &NotKeptError{t.layout.show(f.path), why, f.Size}
	}
	return nil
}

// logKept logs the content that was stored after its state was. Only then does it count as kept.
func (r *recorder) logKept(durably bool) error {
	kept := r.kept
	r.kept = nil
	for some := range slices.Chunk(kept, recordChanges) {
		if err := r.log.add(record{Type: recordKept, Kept: some}); err != nil {
			return err
		}
	}
	if durably {
		if err := r.log.file.Sync(); err != nil {
			return err
		}
	}
	for _, k := range kept {
		delete(r.unkept, k.identity())
	}
	return nil
}
