package protect

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
	"belay/internal/secret"
)

// A Plan lists the mounts for one command, to be made in the order of its fields. Paths are the host's, exist,
// and are free of links; each list has parents first. A Plan is shared: do not change it.
type Plan struct {
	Version    uint64   // grows when anything below changes, or a file that it names is replaced
	Fixed      []string // directories to bind onto themselves, so that they cannot be renamed
	ReadOnly   []string // control files and directories
	GitConfigs []Mask   // Path becomes a link to Source, which is alone in a directory that git may write
	Masks      []Mask   // Source is bound read-only over Path; both are files, or both directories
	Env        []string // added to the command's environment, with or without mounts
	StandIns   bool     // a file that commands could otherwise change has a stand-in

	// Refresh holds git commands, to be run under the mounts and able to write, before the first such command of
	// each Version. They show the index that a stand-in is unchanged; else `git reset --hard` tries to replace it.
	Refresh [][]string
}

// A Mask puts Source in the place of Path.
type Mask struct {
	Path, Source string
	Inode        uint64 // of the file that was at Path; if another is there now, the plan is out of date
}

// A planner makes the Plan, and makes it anew only when something that it depends on has changed.
type planner struct {
	*scope
	secrets *secret.Tracker
	commits *commits
	auditor *auditor
	changed chan struct{} // see Guard.Changed

	plan, next   Plan // next is the one being made
	stale        bool
	mountPoints  map[string]*mountPoint
	unsearchable map[string]bool // directories that commands must see as empty
	dummies      secret.Dummies
	blobs        sync.Map // the ids that git would give the stand-ins, each with its file's path
	excludes     string   // the content of the file excludesName
}

func newPlanner(s *scope, secrets *secret.Tracker, c *commits, a *auditor) *planner {
	return &planner{
		scope: s, secrets: secrets, commits: c, auditor: a, changed: make(chan struct{}, 1),
		mountPoints: map[string]*mountPoint{}, unsearchable: map[string]bool{},
	}
}

func (pl *planner) close() {
	for _, c := range pl.mountPoints {
		c.held.Close()
	}
}

func (pl *planner) current(ctx context.Context) (Plan, error) {
	pl.checkHidden()
	if pl.stale || pl.auditor.mountsStale {
		if err := pl.replan(ctx); err != nil {
			return Plan{}, fmt.Errorf("hide the secret files: %w", err)
		}
		pl.stale, pl.auditor.mountsStale = false, false
	}
	return pl.plan, pl.writeExcludes()
}

func (pl *planner) setUnsearchable(dir string, is bool) {
	if pl.unsearchable[dir] == is {
		return
	}
	pl.stale = true
	delete(pl.unsearchable, dir)
	if is {
		pl.unsearchable[dir] = true
	}
}

// checkHidden notices a hidden path that came or went. They lie in directories that are not watched.
func (pl *planner) checkHidden() {
	for _, path := range pl.p.Hidden() {
		info, err := os.Lstat(path)
		if c, was := pl.mountPoints[path]; was != (err == nil) || was && c.id != safefile.IDOf(info) {
			pl.stale = true
		}
	}
}

// A mountPoint is a file that a plan mounts something over.
type mountPoint struct {
	id       safefile.FileID
	held     *os.File // keeps a new file at the path from getting the same number
	replaced bool     // the path was created again; that ends its mount even if the inode is the same
	wanted   bool     // by the newest plan
}

func (pl *planner) hold(path string, id safefile.FileID) {
	c := pl.mountPoints[path]
	if c == nil {
		c = &mountPoint{}
		pl.mountPoints[path] = c
	}
	if c.wanted = true; c.id != id {
		c.held.Close()
		c.id = id
		if c.held = nil; len(pl.mountPoints) <= secret.MaxHeld {
			c.held = safefile.Hold(path) // without it, the watcher still reports a replacement
		}
	}
}

// checkMounts fires Changed when another file has taken a mounted one's place.
func (pl *planner) checkMounts() {
	for path, c := range pl.mountPoints {
		info, err := os.Lstat(path)
		if err != nil || safefile.IDOf(info) == c.id && !c.replaced {
			continue
		}
		pl.hold(path, safefile.IDOf(info))
		c.replaced, pl.stale = false, true
		pl.plan.Version++
		pl.announce()
	}
}

// covers reports whether a plan has had a mount at f's path, or on f itself, which follows it when it is moved.
func (pl *planner) covers(f secret.File) bool {
	for _, c := range pl.mountPoints {
		if c.id == f.Stamp.ID {
			return true
		}
	}
	return pl.mountPoints[f.Path] != nil
}

func (pl *planner) announce() {
	select {
	case pl.changed <- struct{}{}:
	default:
	}
}

func (pl *planner) replan(ctx context.Context) error {
	for _, c := range pl.mountPoints {
		c.wanted = false
	}
	pl.next = Plan{}
	if err := pl.protect(); err != nil {
		return err
	}
	if err := pl.hide(); err != nil {
		return err
	}
	untracked, err := pl.maskSecrets(ctx)
	if err != nil {
		return err
	}
	if err := pl.commits.save(); err != nil {
		return err
	}
	slices.Sort(pl.next.Fixed)
	pl.next.Fixed = slices.Compact(pl.next.Fixed)
	pl.next.Env = pl.exclude(untracked)
	if pl.next.Version = pl.plan.Version; pl.next.Version == 0 || !reflect.DeepEqual(pl.next, pl.plan) {
		pl.next.Version++
	}
	pl.plan = pl.next
	for path, c := range pl.mountPoints {
		// While a command is live, a file that is gone for a moment needs its mount again when it returns.
		if !c.wanted && pl.auditor.live == 0 {
			c.held.Close()
			delete(pl.mountPoints, path)
		}
	}
	return nil
}

// addMountPoint records the file at path as a mount point. It returns nil if there is none, or only a link.
func (pl *planner) addMountPoint(path string) os.FileInfo {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&os.ModeSymlink != 0 {
		return nil
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err != nil || dir != filepath.Dir(path) {
		return nil
	}
	pl.hold(path, safefile.IDOf(info))
	return info
}

// fixInPlace keeps commands from renaming dir, and each directory above it up to its grant.
func (pl *planner) fixInPlace(dir string) {
	for ; dir != "/" && pl.p.Writable(filepath.Dir(dir)); dir = filepath.Dir(dir) {
		pl.next.Fixed = append(pl.next.Fixed, dir)
	}
}

// protect makes the checkout's control files read-only, and gives its git configuration a private copy.
func (pl *planner) protect() error {
	if dir := pl.p.Git().Dir; dir != "" && pl.addMountPoint(dir) != nil {
		pl.fixInPlace(dir)
	}
	for _, c := range pl.auditor.controls {
		// A file that appeared while a command was live is left to the audit. Mounted, it would count as a person's.
		if c.mounted = false; !c.present {
			continue
		}
		info := pl.addMountPoint(c.path)
		if info == nil || safefile.WithinAny(c.path, pl.skipped) {
			continue
		}
		// No file can be renamed out of a bound directory, which would hinder too much around a submodule.
		if c.mounted = pl.o.Mounted; filepath.Base(c.path) != ".git" {
			pl.fixInPlace(filepath.Dir(c.path))
		}
		if !c.config || !info.Mode().IsRegular() || !pl.o.Mounted {
			pl.next.ReadOnly = append(pl.next.ReadOnly, c.path)
			continue
		}
		source, err := pl.auditor.privateCopy(c.path)
		if err != nil {
			return err
		}
		pl.next.GitConfigs = append(pl.next.GitConfigs, Mask{c.path, source, safefile.IDOf(info).Ino})
	}
	return nil
}

// hide masks belay's own directories, the fixed secrets, and directories that could not be searched.
func (pl *planner) hide() error {
	hidden := pl.p.Hidden()
	if data := pl.p.DataDir(); slices.Contains(hidden, data) {
		if err := os.MkdirAll(data, 0o700); err != nil { // or it would appear later, unmasked
			return err
		}
	}
	for _, path := range append(hidden, slices.Sorted(maps.Keys(pl.unsearchable))...) {
		info := pl.addMountPoint(path)
		if info == nil || !pl.unsearchable[path] && !safefile.Owned(info) && !info.IsDir() && unix.Access(path, unix.R_OK) != nil {
			continue
		}
		source := filepath.Join(pl.o.StateDir, "empty")
		err := os.MkdirAll(source, 0o700)
		if !info.IsDir() {
			source, err = pl.standIn(secret.Placeholder(path), 0o644)
		}
		if err != nil {
			return err
		}
		if pl.unsearchable[path] {
			pl.notifyOnce(fmt.Sprintf("%q cannot be searched for secrets, so commands see it as empty: make it readable, or its path shorter", path))
		} else {
			pl.fixInPlace(filepath.Dir(path))
		}
		pl.next.Masks = append(pl.next.Masks, Mask{path, source, safefile.IDOf(info).Ino})
	}
	return nil
}

func (pl *planner) masked(path string) bool {
	return slices.ContainsFunc(pl.next.Masks, func(m Mask) bool { return safefile.Within(path, m.Path) }) ||
		slices.ContainsFunc(pl.next.GitConfigs, func(m Mask) bool { return m.Path == path })
}
