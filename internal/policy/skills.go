package policy

import (
	"io/fs"
	"os"
	"path/filepath"
)

// skills lets the model read the user's skills, and so run their scripts. They are searched for secrets
// like any directory that the user grants.
func (b *builder) skills() {
	const maxLinks = 256 // followed per directory
	grant := func(at place) {
		g := Grant{Why: "skills"}
		switch {
		case !at.mode.IsDir() || b.covered(at.path) || b.viaWritableLink(at):
			return
		case filepath.Dir(at.path) == b.opts.ConfigDir && !b.isOwn(at.path, false):
			b.add(at, g)
		case !b.offer(at, g):
			return
		}
		b.searched = append(b.searched, at.path)
	}
	for _, dir := range b.opts.Skills {
		at := b.fs.resolve(dir)
		if !at.mode.IsDir() || b.Writable(at.path) || b.viaWritableLink(at) {
			continue
		}
		grant(at)
		b.addLinks(at)
		entries, _ := os.ReadDir(at.path) // a directory that cannot be listed has no links to follow
		links := 0
		for _, e := range entries {
			if e.Type()&fs.ModeSymlink == 0 || links == maxLinks {
				continue
			}
			links++
			if skill := b.fs.resolve(filepath.Join(at.path, e.Name())); b.fs.resolve(skill.path + "/SKILL.md").mode.IsRegular() {
				grant(skill)
			}
		}
	}
}
