package guard

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// maxSecrets bounds the descriptors and mounts that secrets cost. Past it, Plan refuses.
const maxSecrets = 2000

// A secretName is one name of a secret file.
type secretName struct {
	stamp stamp
	kind  secret.Kind
}

// An inode stays secret under any name for as long as it exists.
type inode struct {
	held   *os.File // keeps the number from being reused
	origin string   // the name that made it secret
	kind   secret.Kind
	astray uint64 // how many of its names the last search did not find
}

func (in *inode) close() {
	if in.held != nil {
		in.held.Close()
	}
}

// candidate reports from names alone whether a file needs a closer look.
func (g *Guard) candidate(path, name string) bool {
	return g.kind(path) != secret.Ordinary || g.secrets[path] != nil || g.memory.names[name]
}

func (g *Guard) kind(path string) secret.Kind {
	kind := g.p.SecretKind(path)
	if kind == secret.Ordinary && git.IsConfig(path) {
		return secret.Settings
	}
	return kind
}

// judge decides whether the file at path would be secret if it were called name.
func (g *Guard) judge(name, path string) (bool, secret.Kind) {
	kind := g.kind(name)
	if !kind.NeedsContent() {
		return kind == secret.Always, kind
	}
	content, err := safefile.ReadHeadFollow(path, secret.MaxFile)
	if err != nil {
		return os.IsPermission(err), secret.Always // its owner could make it readable
	}
	return kind.IsSecret(content), kind
}

// examine brings what is known of one path up to date.
func (g *Guard) examine(path string) {
	info, err := os.Lstat(path)
	old := g.secrets[path]
	if err == nil && old != nil && old.stamp == stampOf(info) {
		return
	}
	if old != nil {
		delete(g.secrets, path)
		g.stale = true
	}
	switch {
	case err != nil || info.IsDir():
	case info.Mode()&fs.ModeSymlink != 0:
		g.examineLink(path)
	default:
		g.examineFile(path, path, info)
	}
}

// examineLink makes the target of a link such as .env -> config/local secret.
func (g *Guard) examineLink(path string) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !safefile.WithinAny(target, g.roots) || safefile.WithinAny(target, g.skipped) || g.p.IsControl(target) || secret.IsTemplate(target) {
		return
	}
	if info, err := os.Lstat(target); err == nil && !info.IsDir() && g.secrets[target] == nil {
		g.examineFile(path, target, info)
	}
}

func (g *Guard) examineFile(name, path string, info fs.FileInfo) {
	id := idOf(info)
	in := g.inodes[id]
	isSecret, kind := g.judge(name, path)
	if !isSecret && in == nil {
		if was, ok := g.memory.recall(path, info); ok {
			name = was.Origin
			if isSecret, kind = g.judge(name, path); was.Settings {
				isSecret, kind = true, secret.Settings
			}
		}
	}
	switch {
	case isSecret && in == nil:
		in = &inode{origin: name, kind: kind}
		if len(g.inodes) <= maxSecrets {
			in.held, _ = os.OpenFile(path, holdFlags|syscall.O_NOFOLLOW, 0) // it is masked by name all the same
		}
		g.inodes[id] = in
	case isSecret:
	case in == nil:
		return
	case in.origin == path && name == path: // rewritten, and no longer holds a secret
		in.close()
		delete(g.inodes, id)
		return
	}
	g.secrets[path] = &secretName{stamp: stampOf(info), kind: in.kind}
	g.stale, g.moved = true, true
	g.learn(in.origin, path, in.kind)
	if info.Size() > secret.MaxFile {
		g.notifyOnce(fmt.Sprintf("%s is a secret file of over %d MiB: values past that point are not redacted, so keep them in a smaller file",
			g.short(path), secret.MaxFile>>20))
	}
}

func (g *Guard) learn(name, path string, kind secret.Kind) {
	if g.o.Redactor == nil {
		return
	}
	data, _ := safefile.ReadHeadFollow(path, secret.MaxFile) // what belay cannot read, it cannot redact
	g.o.Redactor.AddFile(name, kind, data)
}

// Learn gives the redactor the values in the credential files that p's integrations let in.
func (g *Guard) Learn(p *policy.Policy) {
	for _, grant := range p.Grants() {
		if !p.Lent(grant.Path) {
			continue
		}
		paths := []string{grant.Path}
		entries, _ := os.ReadDir(grant.Path + "/.") // most are single files
		for _, e := range entries {
			paths = append(paths, filepath.Join(grant.Path, e.Name()))
		}
		for _, path := range paths {
			if p.IsSecret(path) {
				g.learn(path, path, p.SecretKind(path))
			}
		}
	}
}

// follow drops the names that are gone, and finds secret inodes under their new or further names.
func (g *Guard) follow() {
	for dir := range g.opaque {
		if !couldOpen(dir) {
			g.setOpaque(dir, false)
		}
	}
	for path := range g.secrets {
		if real, err := filepath.EvalSymlinks(path); err != nil || real != path {
			delete(g.secrets, path)
			g.stale = true
		} else {
			g.examine(path)
		}
	}
	// The kernel knows where an open file has gone. Only further hard links take a search.
	for in, astray := range g.astray() {
		if astray == 0 {
			continue
		}
		if path := pathOf(in.held); safefile.WithinAny(path, g.roots) && !safefile.WithinAny(path, g.skipped) {
			g.examine(path)
		}
	}
	for in, astray := range g.astray() {
		if astray > in.astray || astray > 0 && !g.watcher.Active() {
			g.walkAll(true)
			break
		}
	}
	for in, astray := range g.astray() {
		in.astray = astray
	}
}

// astray counts, for each secret inode, the names that it has but that are not known. It forgets deleted ones.
func (g *Guard) astray() map[*inode]uint64 {
	known := map[fileID]uint64{}
	for _, s := range g.secrets {
		known[s.stamp.id]++
	}
	astray := map[*inode]uint64{}
	for id, in := range g.inodes {
		names := known[id]
		if info, err := in.held.Stat(); err == nil {
			names = uint64(sysOf(info).Nlink) //nolint:unconvert // Nlink is narrower on some systems
		}
		if names == 0 && known[id] == 0 {
			in.close()
			delete(g.inodes, id)
		} else {
			astray[in] = names - min(names, known[id])
		}
	}
	return astray
}
