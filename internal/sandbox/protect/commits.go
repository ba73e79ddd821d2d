package protect

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// maxGrepped is the size of the largest tree in all of whose commit public values are looked for. In a larger one
// only the top and the secret file's own directory are searched, since the first result waits for the answer.
const maxGrepped = 5000

// commits tells the tracker what the person has committed.
type commits struct {
	*scope
	secrets *secret.Tracker
	head    map[string]headFile
	stale   bool // a secret or a HEAD has changed
}

// A headFile is what HEAD holds at a secret's path. The zero value means untracked.
type headFile struct {
	repo, object string
	mode         fs.FileMode
	content      []byte // nil until needed
}

// movesHead reports whether a change to a path in a git directory can change the commit that HEAD names.
func movesHead(path string) bool {
	return slices.Contains([]string{"HEAD", ".git", "packed-refs", "tables.list"}, filepath.Base(path)) ||
		strings.Contains(path, "/refs/heads/") && !strings.HasSuffix(path, ".lock")
}

// worktreeOf returns the top of the checkout that holds path, or "".
func (s *scope) worktreeOf(path string) string {
	return git.WorktreeOf(path, func(dir string) bool { return safefile.WithinAny(dir, s.roots) })
}

// settle frees the secrets that equal what HEAD holds at their paths, and finds the public values of the others.
func (c *commits) settle(ctx context.Context) error {
	if !c.stale || c.o.Git == nil {
		return nil
	}
	hidden := slices.DeleteFunc(c.secrets.Files(), func(f secret.File) bool { return f.Open || git.IsConfig(f.Path) })
	if err := c.lookUp(ctx, hidden); err != nil {
		return err
	}
	var same [][]byte
	for _, f := range hidden {
		if object := c.head[f.Path].object; object != "" {
			actual, _, err := safefile.ReadHead(f.Path, secret.MaxFile)
			if err == nil && (git.IsBlob(actual, object) || git.IsBlob(withLF(actual), object)) {
				same = append(same, actual)
			}
		}
	}
	c.secrets.Committed(same)
	byRepo := map[string][]secret.File{}
	for _, f := range c.secrets.Files() {
		if len(c.secrets.Unchecked(f)) > 0 {
			repo := c.worktreeOf(f.Path)
			byRepo[repo] = append(byRepo[repo], f)
		}
	}
	for repo, files := range byRepo {
		if found, err := c.grep(ctx, repo, files); err == nil {
			c.secrets.Checked(files, found)
		}
	}
	c.stale = ctx.Err() != nil
	return ctx.Err()
}

// withLF returns content as git stores it where it converts line ends.
func withLF(content []byte) []byte { return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")) }

func (c *commits) save() error {
	if !c.o.Mounted {
		return nil
	}
	return c.secrets.Save(func(path string) bool { return c.p.Writable(path) && filepath.Dir(path) != c.p.Root() })
}

// lookUp asks each repository what its HEAD holds at the paths and origins that are not yet known.
func (c *commits) lookUp(ctx context.Context, files []secret.File) error {
	const perCall = 1000
	asks := map[string][]string{}
	for _, f := range files {
		for _, path := range slices.Compact([]string{f.Path, f.Origin}) {
			if _, known := c.head[path]; known {
				continue
			}
			if repo := c.worktreeOf(path); repo != "" {
				asks[repo] = append(asks[repo], path[len(repo)+1:])
			}
		}
	}
	for repo, all := range asks {
		for names := range slices.Chunk(all, perCall) {
			// It fails where there is no commit yet. Whatever the cause, untracked is the answer that shows least.
			out, _ := c.o.Git(ctx, git.Command{Args: append([]string{"-C", repo, "--literal-pathspecs", "ls-tree", "-z", "HEAD", "--"}, names...)})
			if ctx.Err() != nil {
				return ctx.Err()
			}
			for _, name := range names {
				c.head[repo+"/"+name] = headFile{}
			}
			for record := range strings.SplitSeq(out.Stdout, "\x00") {
				head, name, _ := strings.Cut(record, "\t")
				if f := strings.Fields(head); len(f) == 3 && (f[0] == "100644" || f[0] == "100755") {
					found := headFile{repo: repo, object: f[2], mode: 0o644}
					if f[0] == "100755" {
						found.mode = 0o755
					}
					c.head[repo+"/"+name] = found
				}
			}
		}
	}
	return nil
}

// grep returns those of the files' unchecked texts that HEAD holds in a file that is no secret.
func (c *commits) grep(ctx context.Context, repo string, files []secret.File) (found []string, err error) {
	const maxTexts = 2000 // git tries them one by one
	if repo == "" {
		return nil, nil
	}
	var texts []string
	near := []string{":(glob)*"}
	for _, f := range files {
		texts = append(texts, c.secrets.Unchecked(f)...)
		if dir := filepath.Dir(f.Path); dir != repo && len(texts) <= maxTexts {
			near = append(near, ":(glob)"+git.EscapePattern(dir[len(repo)+1:])+"/*")
		}
	}
	texts = texts[:min(len(texts), maxTexts)]
	args := []string{"-C", repo, "grep", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "-IFowz", "-f", "-", "HEAD", "--"}
	if c.size*max(1, len(texts)/20) > maxGrepped {
		args = append(args, slices.Compact(near)...)
	}
	// Through a pipe, since other commands can see arguments.
	stdin, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	go func() {
		_, _ = feed.WriteString(strings.Join(texts, "\n") + "\n") // git may have failed first
		feed.Close()
	}()
	out, err := c.o.Git(ctx, git.Command{Args: args, Stdin: stdin})
	for rest := out.Stdout; rest != ""; {
		var name, match string
		name, rest, _ = strings.Cut(rest, "\x00")
		match, rest, _ = strings.Cut(rest, "\n")
		path := join(repo, strings.TrimPrefix(name, "HEAD:"))
		if !slices.Contains(found, match) && c.p.NamedKind(path) == secret.Ordinary && !c.secrets.Has(path) {
			found = append(found, match)
		}
	}
	return found, err
}

// content returns what HEAD holds at path, or nil if git cannot say.
func (c *commits) content(ctx context.Context, path string, kind secret.Kind) []byte {
	f := c.head[path]
	if f.content == nil {
		out, err := c.o.Git(ctx, git.Command{Args: []string{"-C", f.repo, "cat-file", "blob", f.object}})
		if err != nil || out.Code != 0 || out.Cut {
			return nil
		}
		f.content = append([]byte{}, out.Stdout...)
		c.head[path] = f
		if kind != secret.Found {
			c.o.Redactor.AddFile(path, kind, f.content)
		}
	}
	return f.content
}
