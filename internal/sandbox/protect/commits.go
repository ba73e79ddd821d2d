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

// maxTexts bounds what one search of a commit looks for, since git tries the texts one by one.
const maxTexts = 2000

// commits tells the tracker what the person has committed.
type commits struct {
	*scope
	secrets  *secret.Tracker
	head     map[string]headFile
	compared map[string]safefile.Stamp // the files that have been looked for at other paths
	stale    bool                      // a secret or a HEAD has changed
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

// settle frees the secrets that equal a file in HEAD, and finds the public values of the others.
func (c *commits) settle(ctx context.Context) error {
	if !c.stale || c.o.Git == nil {
		return nil
	}
	hidden := slices.DeleteFunc(c.secrets.Files(), func(f secret.File) bool { return f.Open || git.IsConfig(f.Path) })
	if err := c.lookUp(ctx, hidden); err != nil {
		return err
	}
	var same [][]byte
	copies := map[string][]copied{}
	for _, f := range hidden {
		object, repo := c.head[f.Path].object, c.worktreeOf(f.Path)
		if repo == "" || object == "" && c.compared[f.Path] == f.Stamp {
			continue
		}
		actual, _, err := safefile.ReadHead(f.Path, secret.MaxFile)
		switch {
		case err != nil:
		case object != "" && (git.IsBlob(actual, object) || git.IsBlob(withLF(actual), object)):
			same = append(same, actual)
		case c.compared[f.Path] != f.Stamp:
			copies[repo] = append(copies[repo], copied{f.Path, git.BlobIDs(actual)})
		}
		c.compared[f.Path] = f.Stamp
	}
	for repo, files := range copies {
		same = append(same, c.committedElsewhere(ctx, repo, files)...)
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
		if found, err := c.publicIn(ctx, repo, files); err == nil {
			c.secrets.Checked(files, found)
		}
	}
	c.stale = ctx.Err() != nil
	return ctx.Err()
}

// A copied is a secret file that may be a copy of a committed one, with the ids that git would give it.
type copied struct {
	path string
	ids  []string
}

// committedElsewhere returns the contents of those files that HEAD holds at another path, as a build's copy of a
// fixture. A .env that is still a copy of its template is not among them: it is about to get its real values.
func (c *commits) committedElsewhere(ctx context.Context, repo string, files []copied) (contents [][]byte) {
	var ids []string
	for _, f := range files {
		ids = append(ids, f.ids...)
	}
	// Hardly any secret is among the objects, and to list a commit takes long.
	if out, _ := c.ask(ctx, ids, "-C", repo, "cat-file", "--batch-check"); !strings.Contains(out.Stdout, " blob ") {
		return nil
	}
	out, _ := c.o.Git(ctx, git.Command{Args: []string{"-C", repo, "ls-tree", "-rz", "HEAD"}})
	names := map[string]string{}
	for record := range strings.SplitSeq(out.Stdout, "\x00") {
		head, name, _ := strings.Cut(record, "\t")
		if id := head[strings.LastIndexByte(head, ' ')+1:]; !secret.IsTemplate(name) && !secret.IsDotenv(names[id]) {
			names[id] = name
		}
	}
	for _, f := range files {
		for _, id := range f.ids {
			if name := names[id]; name == "" || secret.IsDotenv(f.path) && !secret.IsDotenv(name) {
				continue
			}
			if actual, _, err := safefile.ReadHead(f.path, secret.MaxFile); err == nil && git.IsBlob(actual, id) {
				contents = append(contents, actual)
			}
		}
	}
	return contents
}

// ask runs git with lines as its input. Other commands could see arguments.
func (c *commits) ask(ctx context.Context, lines []string, args ...string) (git.Output, error) {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return git.Output{}, err
	}
	defer stdin.Close()
	go func() {
		_, _ = feed.WriteString(strings.Join(lines, "\n") + "\n") // git may have failed first
		feed.Close()
	}()
	return c.o.Git(ctx, git.Command{Args: args, Stdin: stdin})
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

// publicIn returns those of the files' unchecked texts that are public.
func (c *commits) publicIn(ctx context.Context, repo string, files []secret.File) ([]string, error) {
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
	if c.size*max(1, min(len(texts), maxTexts)/20) <= maxGrepped {
		near = nil
	}
	matches, err := c.grep(ctx, repo, texts, slices.Compact(near))
	return c.publicOf(repo, matches), err
}

// grep returns git's list of where HEAD holds the texts, under the pathspecs if there are any. It needs no lock.
func (c *commits) grep(ctx context.Context, repo string, texts, pathspecs []string) (matches string, err error) {
	args := []string{"-C", repo, "grep", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "-IFowz", "-f", "-", "HEAD", "--"}
	out, err := c.ask(ctx, texts[:min(len(texts), maxTexts)], append(args, pathspecs...)...)
	return out.Stdout, err
}

// publicOf returns the texts that grep found in a file that is no secret.
func (c *commits) publicOf(repo, matches string) (found []string) {
	for rest := matches; rest != ""; {
		var name, match string
		name, rest, _ = strings.Cut(rest, "\x00")
		match, rest, _ = strings.Cut(rest, "\n")
		path := join(repo, strings.TrimPrefix(name, "HEAD:"))
		if !slices.Contains(found, match) && c.p.NamedKind(path) == secret.Ordinary && !c.secrets.Has(path) {
			found = append(found, match)
		}
	}
	return found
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
