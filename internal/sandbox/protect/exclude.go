package protect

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
func (pl *planner) exclude(untracked []string) []string {
	var patterns []string
	for _, path := range untracked {
		if !pl.p.Writable(path) || pl.auditor.copies[path] != nil || git.IsConfig(path) {
			continue
		}
		if repo := pl.worktreeOf(path); repo != "" {
			patterns = append(patterns, git.EscapePattern(path[len(repo):]))
			continue
		}
		// The command may be about to run `git init` in any directory above.
		for dir := filepath.Dir(path); dir != "/" && safefile.WithinAny(dir, pl.roots); dir = filepath.Dir(dir) {
			patterns = append(patterns, git.EscapePattern(path[len(dir):]))
		}
	}
	if pl.excludes = ""; len(patterns) == 0 || pl.p.TempDir() == "" {
		return nil
	}
	// git takes only one such file, so this one has to stand in for the user's.
	if users, err := filepath.EvalSymlinks(pl.p.GitExcludes()); err == nil && pl.p.CheckRead(users) == nil && !pl.secrets.Has(users) {
		data, _, _ := safefile.ReadHead(users, 1<<20) // git would ignore an unreadable one too
		pl.excludes = string(data) + "\n"
	}
	slices.Sort(patterns)
	pl.excludes += strings.Join(slices.Compact(patterns), "\n") + "\n"
	n := 0
	for _, entry := range pl.p.Environ() {
		if count, ok := strings.CutPrefix(entry, "GIT_CONFIG_COUNT="); ok {
			n, _ = strconv.Atoi(count) // git reads an empty count as zero
		}
	}
	return []string{
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=core.excludesFile", n),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s/%s", n, pl.p.TempDir(), excludesName),
	}
}

// writeExcludes checks the file before each command, since the last one may have emptied /tmp.
func (pl *planner) writeExcludes() error {
	if pl.excludes == "" {
		return nil
	}
	dir := pl.p.HostPath(pl.p.TempDir())
	if data, _ := safefile.ReadHeadFollow(filepath.Join(dir, excludesName), int64(len(pl.excludes))+1); string(data) == pl.excludes {
		return nil
	}
	if err := replaceOwn(filepath.Join(dir, excludesName), pl.excludes); err != nil {
		return fmt.Errorf("keep git from adding the hidden files: %w", err)
	}
	return nil
}
