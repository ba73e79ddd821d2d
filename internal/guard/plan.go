package guard

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
	"belay/internal/secret"
)

// A Plan lists the mounts for one command, to be made in the order of its fields. Paths are the host's, exist,
// and are free of links; each list has parents first. A Plan is shared: do not change it.
type Plan struct {
	Version    uint64   // grows when anything below changes, or a file that it names is replaced
	Pins       []string // directories to bind onto themselves, so that they cannot be renamed
	ReadOnly   []string // control files and directories
	GitConfigs []Mask   // Path becomes a link to Source, which is alone in a directory that git may write
	Masks      []Mask   // Source is bound read-only over Path; both are files, or both directories
	Env        []string // added to the command's environment, with or without mounts

	// Refresh holds git commands, to be run under the mounts and able to write, before the first such command of
	// each Version. They show the index that a stand-in is unchanged; else `git reset --hard` tries to replace it.
	Refresh [][]string
}

// A Mask puts Source in the place of Path.
type Mask struct {
	Path, Source string
	Inode        uint64 // of the file that was at Path; if another is there now, the plan is out of date
}

// Plan returns the mounts for a command that is about to start. If it fails, the command must not run.
func (g *Guard) Plan(ctx context.Context) (Plan, error) {
	if err := g.wait(ctx); err != nil {
		return Plan{}, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refresh(false)
	g.examineUnwatched()
	if len(g.secrets) > maxSecrets {
		return Plan{}, fmt.Errorf("the grants hold more than %d secret files, too many to hide: "+
			"narrow the grants, or list test fixtures in `allow` under [secrets]", maxSecrets)
	}
	g.checkHidden()
	if g.stale {
		if err := g.replan(ctx); err != nil {
			return Plan{}, fmt.Errorf("hide the secret files: %w", err)
		}
		g.stale = false
	}
	return g.plan, g.writeExcludes()
}

// checkHidden notices a hidden path that came or went. They lie in directories that are not watched.
func (g *Guard) checkHidden() {
	for _, path := range g.p.Hidden() {
		info, err := os.Lstat(path)
		if c, was := g.mounted[path]; was != (err == nil) || was && c.id != idOf(info) {
			g.stale = true
		}
	}
}

// A covered is the file that a plan mounts something over.
type covered struct {
	id       fileID
	held     *os.File // keeps a new file at the path from getting the same number
	replaced bool     // the path was made anew, perhaps for the same inode, which ends its mount too
	wanted   bool     // by the newest plan
}

func (g *Guard) hold(path string, id fileID) {
	c := g.mounted[path]
	if c == nil {
		c = &covered{}
		g.mounted[path] = c
	}
	if c.wanted = true; c.id != id {
		c.held.Close()
		c.id = id
		c.held, _ = os.OpenFile(path, holdFlags|unix.O_NOFOLLOW, 0) // without it, the watcher still tells
	}
}

// checkMounts fires Changed when another file has taken a mounted one's place.
func (g *Guard) checkMounts() {
	for path, c := range g.mounted {
		info, err := os.Lstat(path)
		if err != nil || idOf(info) == c.id && !c.replaced {
			continue
		}
		g.hold(path, idOf(info))
		c.replaced, g.stale = false, true
		g.plan.Version++
		select {
		case g.changed <- struct{}{}:
		default:
		}
	}
}

type planner struct {
	*Guard
	next Plan
}

func (g *Guard) replan(ctx context.Context) error {
	for _, c := range g.mounted {
		c.wanted = false
	}
	b := planner{Guard: g}
	if err := b.protect(); err != nil {
		return err
	}
	if err := b.hide(); err != nil {
		return err
	}
	untracked, err := b.maskSecrets(ctx)
	if err != nil {
		return err
	}
	if g.o.Mounted {
		if err := g.remember(); err != nil {
			return err
		}
	}
	slices.Sort(b.next.Pins)
	b.next.Pins = slices.Compact(b.next.Pins)
	b.next.Env = g.exclude(untracked)
	if b.next.Version = g.plan.Version; b.next.Version == 0 || !reflect.DeepEqual(b.next, g.plan) {
		b.next.Version++
	}
	g.plan = b.next
	for path, c := range g.mounted {
		// While a command lives, a path that is away for a moment must be known when it returns.
		if !c.wanted && g.live == 0 {
			c.held.Close()
			delete(g.mounted, path)
		}
	}
	return nil
}

// cover records the file that a mount is for. It returns nil if there is none, or only a link.
func (b *planner) cover(path string) os.FileInfo {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&os.ModeSymlink != 0 {
		return nil
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err != nil || dir != filepath.Dir(path) {
		return nil
	}
	b.hold(path, idOf(info))
	return info
}

// pin holds each directory from dir up to its grant in place.
func (b *planner) pin(dir string) {
	for ; dir != "/" && b.p.Writable(filepath.Dir(dir)); dir = filepath.Dir(dir) {
		b.next.Pins = append(b.next.Pins, dir)
	}
}

func (b *planner) protect() error {
	if dir := b.p.Git().Dir; dir != "" && b.cover(dir) != nil {
		b.pin(dir)
	}
	for _, c := range b.controls {
		// What appeared under a live command is the audit's to judge, and must not look as if it had been protected.
		if c.mounted = false; !c.present {
			continue
		}
		info := b.cover(c.path)
		if info == nil || safefile.WithinAny(c.path, b.skipped) {
			continue
		}
		// A pin makes renames across it fail, which is too much for the directories around a submodule.
		if c.mounted = b.o.Mounted; filepath.Base(c.path) != ".git" {
			b.pin(filepath.Dir(c.path))
		}
		if !c.config || !info.Mode().IsRegular() || !b.o.Mounted {
			b.next.ReadOnly = append(b.next.ReadOnly, c.path)
			continue
		}
		source, err := b.privateCopy(c.path)
		if err != nil {
			return err
		}
		b.next.GitConfigs = append(b.next.GitConfigs, Mask{c.path, source, idOf(info).ino})
	}
	return nil
}

// hide masks belay's own directories, the fixed secrets, and directories that could not be searched.
func (b *planner) hide() error {
	hidden := b.p.Hidden()
	if data := b.p.DataDir(); slices.Contains(hidden, data) {
		if err := os.MkdirAll(data, 0o700); err != nil { // or it would appear later, unmasked
			return err
		}
	}
	for _, path := range append(hidden, slices.Sorted(maps.Keys(b.opaque))...) {
		info := b.cover(path)
		if info == nil || !b.opaque[path] && !owned(info) && !info.IsDir() && unix.Access(path, unix.R_OK) != nil {
			continue
		}
		source := filepath.Join(b.o.StateDir, "empty")
		err := os.MkdirAll(source, 0o700)
		if !info.IsDir() {
			source, err = b.standIn(secret.Placeholder(path), 0o644)
		}
		if err != nil {
			return err
		}
		if b.opaque[path] {
			b.notifyOnce(fmt.Sprintf("%q cannot be searched for secrets, so commands see it as empty: make it readable, or its path shorter", path))
		} else {
			b.pin(filepath.Dir(path))
		}
		b.next.Masks = append(b.next.Masks, Mask{path, source, idOf(info).ino})
	}
	return nil
}

func (b *planner) masked(path string) bool {
	return slices.ContainsFunc(b.next.Masks, func(m Mask) bool { return safefile.Within(path, m.Path) }) ||
		slices.ContainsFunc(b.next.GitConfigs, func(m Mask) bool { return m.Path == path })
}
