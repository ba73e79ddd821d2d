package undo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"belay/internal/safefile"
)

// A checkoutID tells a checkout's directory from another that is later made at the same path, and finds it when it has moved.
type checkoutID struct {
	Root name   `json:"root"`
	Ino  uint64 `json:"ino,omitempty"`
	// Birth is 0 where the file system does not keep it. History then goes by the path alone.
	Birth int64 `json:"birth,omitempty"`
}

func checkoutAt(root string) checkoutID {
	return checkoutID{name(root), lstat(root).Ino, safefile.Born(root)}
}

func (c checkoutID) is(other checkoutID) bool {
	return c.Birth != 0 && c.Birth == other.Birth && c.Ino == other.Ino
}

func (c checkoutID) isNot(other checkoutID) bool {
	return c.Birth != 0 && other.Birth != 0 && c.Birth != other.Birth
}

// checkout returns the checkout that an archive belongs to. Version 1 did not say.
func (a archive) checkout() (c checkoutID) {
	if text, err := os.ReadFile(a.file("checkout")); err != nil || json.Unmarshal(text, &c) != nil {
		return checkoutID{}
	}
	return c
}

// noteCheckout is called again at the end of a turn, which may have removed the directory or made it anew.
func (a archive) noteCheckout(root string) {
	if now := checkoutAt(root); a.checkout() != now {
		text, _ := json.Marshal(now)
		_ = os.WriteFile(a.file("checkout"), text, 0o600) // without it, history goes by the path alone
	}
}

// followCheckout puts aside the history of an earlier directory at the checkout's path, and fetches its own from an earlier path.
func (s *Store) followCheckout() error {
	now := checkoutAt(s.root)
	had := s.archive.checkout()
	if turns, _ := s.archive.list(); had.Root == now.Root && !had.isNot(now) || had.Root == "" && len(turns) > 0 || now.Birth == 0 {
		return nil
	}
	if had.isNot(now) { // it may have moved, and be asked for from there
		if err := s.archive.moveTo(archiveFor(s.dir, fmt.Sprint(had))); err != nil {
			return err
		}
	}
	for _, a := range allArchives(s.dir) {
		was := a.checkout()
		// One directory can be at two paths at once, through a bind mount. Each then has its own history.
		if !was.is(now) || was.Root != now.Root && checkoutAt(string(was.Root)).is(now) || a.busy(0) {
			continue
		}
		if err := a.moveTo(s.archive); err != nil {
			return err
		}
		return s.archive.relocate(was.Root, now.Root)
	}
	return nil
}

func (a archive) moveTo(to archive) error {
	if a == to {
		return nil
	}
	lock, err := lockStore(parentOf(parentOf(string(a))))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if turns, _ := to.list(); len(turns) > 0 { // another belay was first
		return nil
	}
	if err := cmp.Or(os.RemoveAll(string(to)), os.Rename(string(a), string(to))); !safefile.Gone(err) {
		return err
	}
	return nil
}

// relocate rewrites the paths in an archive. If it is cut off, the next Open goes on with it.
func (a archive) relocate(from, to name) error {
	lock, err := a.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	turns, _ := a.list()
	for _, n := range turns {
		if err := relocateLog(a.log(n), to); err != nil {
			return err
		}
	}
	if tree := loadTree(a.file("tree")); tree != nil && from != to && tree.find(string(from)) != nil {
		top := tree.find(string(from))
		tree.set(string(from), state{})
		dir, base := split(string(to))
		top.base = base
		tree.ensure(dir).put(base, top)
		if err := saveTree(a.file("tree"), tree); err != nil {
			return err
		}
	}
	a.noteCheckout(string(to))
	return nil
}

func relocateLog(path string, to name) error {
	var from name
	moved := func(paths ...*name) {
		for _, p := range paths {
			if safefile.Within(string(*p), string(from)) {
				*p = to + (*p)[len(from):]
			}
		}
	}
	return safefile.Replace(path, 0o600, func(file *os.File) error {
		out := json.NewEncoder(file)
		_, err := safefile.ReadJournal(path, func(line []byte) error {
			var r record
			if err := json.Unmarshal(line, &r); err != nil {
				return fmt.Errorf("%s is damaged (%w): remove it to go on", path, err)
			}
			l := r.Layout
			if r.Header != nil {
				from, l = r.Header.Layout.Root, &r.Header.Layout
			}
			if l != nil {
				moved(&l.Root, &l.GitDir, &l.CommonDir)
				for i := range l.Scopes {
					moved(&l.Scopes[i])
				}
			}
			for i := range cmp.Or(r.Acting, &acting{}).Paths {
				moved(&r.Acting.Paths[i])
			}
			for i := range r.Changes {
				moved(&r.Changes[i].Path)
			}
			for i := range r.Refs {
				moved(&r.Refs[i].Repo)
			}
			for i := range r.Steps {
				moved(&r.Steps[i].Path, &r.Steps[i].Source)
			}
			return out.Encode(r)
		})
		return err
	})
}
