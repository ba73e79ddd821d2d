package protect

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"belay/internal/safefile"
	"belay/internal/secret"
)

// A privateConfig is the copy of a git configuration that commands read and write in place of the real one.
type privateConfig struct {
	path       string
	given      string // what belay last wrote to the copy
	real, copy fileState
}

func (a *auditor) privateCopy(path string) (string, error) {
	c := a.copies[path]
	if c == nil {
		c = &privateConfig{path: filepath.Join(a.o.StateDir, "git-"+strconv.Itoa(len(a.copies)), "config")}
		if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
			return "", err
		}
		a.copies[path] = c
	}
	return c.path, a.syncConfig(path, c, false)
}

// syncConfigs passes a person's changes on to the copies and, when thorough, commands' changes back.
func (a *auditor) syncConfigs(thorough bool) {
	for path, c := range a.copies {
		if err := a.syncConfig(path, c, thorough); err != nil {
			a.note(fmt.Sprintf("changes to %s were not kept: %v", a.short(path), err))
		}
	}
}

func (a *auditor) syncConfig(path string, c *privateConfig, thorough bool) error {
	real := readState(path, c.real)
	if !real.regular() || !thorough && c.real.exists() && real.same(c.real) {
		return nil
	}
	c.real, c.copy = real, readState(c.path, c.copy)
	if !real.whole {
		return fmt.Errorf("%s is unreadable, or larger than %d MiB", path, maxControl>>20)
	}
	var failed error
	if c.copy.regular() && c.copy.whole && c.copy.content != c.given {
		failed = a.carryBack(path, c)
	}
	clean, _ := secret.Scrub(c.real.content)
	if c.given = clean; c.copy.regular() && c.copy.whole && c.copy.content == clean {
		return failed
	}
	_ = os.Chmod(filepath.Dir(c.path), 0o700) // a command may have changed it; the next step reports a failure
	return errors.Join(failed, replaceOwn(c.path, clean))
}

func (a *auditor) carryBack(path string, c *privateConfig) error {
	text, dropped, err := a.merge(filepath.Dir(path), c.real.content, c.given, c.copy.content)
	if err != nil {
		return err
	}
	if len(dropped) > 0 {
		a.noteDropped(path, dropped, "")
	}
	if text == c.real.content {
		return nil
	}
	if _, err := a.writableGrant(path); err != nil {
		return err
	}
	// In place: a rename would detach the mount in every running command.
	var fd int
	err = safefile.InParent(path, func(dir safefile.Dir, name string) (err error) {
		fd, err = dir.Open(name, os.O_WRONLY, 0)
		return err
	})
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), path)
	defer f.Close()
	if _, err = f.WriteAt([]byte(text), 0); err != nil {
		text = c.real.content // the disk is full, but these blocks are there already
		_, _ = f.WriteAt([]byte(text), 0)
	}
	err = errors.Join(err, f.Truncate(int64(len(text))))
	c.real = readState(path, fileState{})
	return err
}
