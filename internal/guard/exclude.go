package guard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
)

// excludesName is a file in the session's temporary directory: the project gets no trace of it.
const excludesName = ".belay-git-excludes"

// exclude makes git in the sandbox ignore the untracked secrets, so that `add -A` does not commit a stand-in and
// `stash -u` does not try to remove one. It returns the variables that do so.
func (g *Guard) exclude(untracked []string) []string {
	var patterns []string
	for _, path := range untracked {
		if !g.p.Writable(path) || g.copies[path] != nil || git.IsConfig(path) {
			continue
		}
		if repo := g.worktreeOf(path); repo != "" {
			patterns = append(patterns, git.EscapePattern(path[len(repo):]))
			continue
		}
		// The command may be about to run `git init` in any directory above.
		for dir := filepath.Dir(path); dir != "/" && safefile.WithinAny(dir, g.roots); dir = filepath.Dir(dir) {
			patterns = append(patterns, git.EscapePattern(path[len(dir):]))
		}
	}
	if g.excludes = ""; len(patterns) == 0 || g.p.TempDir() == "" {
		return nil
	}
	// git takes only one such file, so this one has to stand in for the user's.
	if users, err := filepath.EvalSymlinks(g.p.GitExcludes()); err == nil && g.p.CheckRead(users) == nil && g.secrets[users] == nil {
		data, _, _ := safefile.ReadHead(users, 1<<20) // git would ignore an unreadable one too
		g.excludes = string(data) + "\n"
	}
	slices.Sort(patterns)
	g.excludes += strings.Join(slices.Compact(patterns), "\n") + "\n"
	n := 0
	for _, entry := range g.p.Environ() {
		if count, ok := strings.CutPrefix(entry, "GIT_CONFIG_COUNT="); ok {
			n, _ = strconv.Atoi(count) // git reads an empty count as zero
		}
	}
	return []string{
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=core.excludesFile", n),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s/%s", n, g.p.TempDir(), excludesName),
	}
}

// writeExcludes checks the file before each command, since the last one may have emptied /tmp.
func (g *Guard) writeExcludes() error {
	if g.excludes == "" {
		return nil
	}
	dir := g.p.HostPath(g.p.TempDir())
	if data, _ := safefile.ReadHeadFollow(filepath.Join(dir, excludesName), int64(len(g.excludes))+1); string(data) == g.excludes {
		return nil
	}
	if err := replaceOwn(filepath.Join(dir, excludesName), g.excludes); err != nil {
		return fmt.Errorf("keep git from adding the hidden files: %w", err)
	}
	return nil
}
