package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"belay/internal/policy"
)

// excludesName is a file in the session's temporary directory: the project gets no trace of it.
const excludesName = ".belay-git-excludes"

// exclude makes git in the sandbox ignore the untracked secrets, so that `add -A` does not commit a stand-in and
// `stash -u` does not try to remove one. It returns the variables that do so.
func (g *Guard) exclude(untracked []string) []string {
	var patterns []string
	for _, path := range untracked {
		if !g.p.Writable(path) || g.copies[path] != nil || isConfigName(filepath.Base(path)) && gitShaped(filepath.Dir(path)) {
			continue
		}
		if repo := g.worktreeOf(path); repo != "" {
			patterns = append(patterns, ignorePattern(path[len(repo):]))
			continue
		}
		// The command may be about to run `git init` in any directory above.
		for dir := filepath.Dir(path); dir != "/" && withinAny(dir, g.roots); dir = filepath.Dir(dir) {
			patterns = append(patterns, ignorePattern(path[len(dir):]))
		}
	}
	if g.excludes = ""; len(patterns) == 0 || g.p.TempDir() == "" {
		return nil
	}
	// git takes only one such file, so this one has to stand in for the user's.
	if users, err := filepath.EvalSymlinks(g.p.GitExcludes()); err == nil && g.p.CheckRead(users) == nil && g.secrets[users] == nil {
		data, _ := policy.ReadHead(users, 1<<20) // git would ignore an unreadable one too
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

func ignorePattern(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?").Replace(path)
}

// writeExcludes checks the file before each command, since the last one may have emptied /tmp.
func (g *Guard) writeExcludes() error {
	if g.excludes == "" {
		return nil
	}
	dir := g.p.HostPath(g.p.TempDir())
	if data, _ := policy.ReadHead(filepath.Join(dir, excludesName), int64(len(g.excludes))+1); string(data) == g.excludes {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err == nil {
		defer root.Close()
		err = replaceFile(root, excludesName, g.excludes, 0o600)
	}
	if err != nil {
		return fmt.Errorf("keep git from adding the hidden files: %w", err)
	}
	return nil
}

// replaceFile puts a new file in the place of whatever a command left at name.
func replaceFile(root *os.Root, name, content string, mode os.FileMode) error {
	temp := name + ".belay"
	if err := root.RemoveAll(temp); err != nil {
		return err
	}
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err = f.WriteString(content); err == nil {
		err = f.Chmod(mode)
	}
	if info, statErr := root.Lstat(name); err == nil && statErr == nil && info.IsDir() {
		err = root.RemoveAll(name)
	}
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp) // the first error is the one to report
	}
	return err
}
