package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
)

// projectControls can name a program that belay, an editor or another agent runs when it opens a directory.
const projectControls = `.belay .mcp.json .vscode/tasks.json .vscode/launch.json .vscode/mcp.json .zed/tasks.json .idea/runConfigurations
	.claude/settings.json .claude/settings.local.json .claude/hooks .codex .gemini .cursor/mcp.json .cursor/hooks.json
	opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc .opencode/plugin .opencode/plugins .opencode/tool .opencode/tools`

func (b *builder) controlFiles() {
	dirs := []string{b.root}
	for dir := b.opts.Dir; dir != b.root; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	for _, dir := range b.searched {
		if b.Writable(dir) && b.fs.resolve(dir).mode.IsDir() && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		for name := range strings.FieldsSeq(projectControls) {
			b.control(filepath.Join(dir, name))
		}
	}
	for _, path := range b.opts.Protected {
		b.control(b.userPath(b.opts.Dir, path))
	}
}

// control records a control file, and each link on the way to it, where the model could otherwise write.
func (b *builder) control(path string) place {
	at := b.fs.resolve(path)
	paths := []string{at.path}
	for _, l := range at.via {
		paths = append(paths, l.Path)
	}
	for _, path := range paths {
		if b.Writable(path) && !safefile.Within(b.opts.Dir, path) && !slices.Contains(b.controls, path) {
			b.controls = append(b.controls, path)
		}
	}
	return at
}

// Controls returns this checkout's control files and directories inside the writable grants, present or not.
// One may be a symbolic link, whose target is then listed too.
func (p *Policy) Controls() []string { return outermost(p.controls) }

// IsControl reports whether the host would later run or obey path: one of Controls or something inside one, or
// the configuration or a hook of any other repository. Letter case is ignored, as some file systems ignore it.
func (p *Policy) IsControl(path string) bool {
	path = absolute(p.opts.Dir, path)
	lower := strings.ToLower(path)
	return slices.ContainsFunc(p.controls, func(c string) bool { return safefile.Within(lower, strings.ToLower(c)) }) ||
		git.IsControl(path, p.git.CommonDir, func(dir string) bool { return git.IsDir(p.HostPath(dir)) })
}
