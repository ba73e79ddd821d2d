package broker

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const maxRewrites = 256

// errNoRewrite is what the functions of this file return for a call that is not theirs to answer.
var errNoRewrite = errors.New("the call does not rewrite a control file")

// rewriting calls f, with the lock held, if t is a control file.
func (c *call) rewriting(op Op, t *target, f func(*Rewrites) error) error {
	if !t.is(unix.S_IFREG) || t.stat.Size > maxRewriteSize {
		return errNoRewrite
	}
	r := c.Rewrites(Change{Command: c.command(), Thread: c.tid, Op: op, Path: t.path})
	if r == nil {
		return errNoRewrite
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended || len(r.files) >= maxRewrites {
		return errNoRewrite
	}
	return f(r)
}

// rewriteOpen hands the caller a file in memory.
func (c *call) rewriteOpen(t *target, flags int) error {
	const exclusive = unix.O_CREAT | unix.O_EXCL
	return c.rewriting(Write, t, func(r *Rewrites) error {
		file, begun := r.files[t.path]
		switch {
		case flags&exclusive == exclusive && (!begun || file != nil):
			return unix.EEXIST
		case !begun && flags&unix.O_APPEND != 0:
			return errNoRewrite
		case file == nil:
			fd, err := unix.MemfdCreate("control", unix.MFD_CLOEXEC)
			if err != nil {
				return errNoRewrite
			}
			file = os.NewFile(uintptr(fd), t.path)
			r.set(t.path, file)
			if old, err := os.Open(t.handle()); err == nil {
				if !begun {
					_, _ = io.Copy(file, io.LimitReader(old, maxRewriteSize)) // a part of it counts as a change
				}
				old.Close()
			}
		}
		return c.handOpened(handleOf(int(file.Fd())), flags)
	})
}

// rewriteRemove lets a removal seem to succeed, since the file may be written again.
func (c *call) rewriteRemove(t *target) error {
	return c.rewriting(Remove, t, func(r *Rewrites) error {
		r.set(t.path, nil)
		return nil
	})
}

// rewriteRename completes a save by rename that changes nothing.
func (c *call) rewriteRename(from, to *target) error {
	return c.rewriting(Write, to, func(r *Rewrites) error {
		if !from.is(unix.S_IFREG) || from.dir < 0 || c.Refuses(from.path, true) {
			return errNoRewrite
		}
		file, err := os.Open(from.handle())
		if err != nil {
			return errNoRewrite
		}
		defer file.Close()
		if !holdsSame(to.path, file) {
			return errNoRewrite
		}
		if err := c.report(Remove, from, ""); err != nil {
			return err
		}
		r.files[to.path].Close()
		delete(r.files, to.path)
		remove := func() error { return unix.Unlinkat(from.dir, from.name, 0) }
		if c.Traps.Perform {
			return c.act(remove)
		}
		return remove() // the directory was reached through the caller's own mounts
	})
}

// rewriteMode answers a chmod that changes nothing.
func (c *call) rewriteMode(t *target, mode uint64) error {
	if t.stat.Mode&0o7777 != uint32(mode)&0o7777 {
		return errNoRewrite
	}
	return c.rewriting(Write, t, func(*Rewrites) error { return nil })
}

// set must be called with the lock held.
func (r *Rewrites) set(path string, file *os.File) {
	if r.files == nil {
		r.files = map[string]*os.File{}
	}
	r.files[path].Close()
	r.files[path] = file
}
