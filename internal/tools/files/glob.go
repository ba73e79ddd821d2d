package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"belay/internal/gate/shell"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const (
	// maxPaths is how many paths are found, and shownPaths how many the model reads.
	maxPaths   = 100_000
	shownPaths = 500
)

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

// brackets matches a class of characters, which may also be a name such as [id] or [[...slug]].
var brackets = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\.|\[+[^\]/{},\\]+\]+`) })

// compileGlob checks a pattern, and makes its brackets match themselves too.
func compileGlob(pattern string) (string, error) {
	if err := shell.BoundGlob(pattern); err != nil {
		return "", err
	}
	if pattern == "" || !doublestar.ValidatePattern(pattern) {
		return "", fmt.Errorf(`%q is not a valid glob; close each [ and {, or escape it with \`, pattern)
	}
	either := brackets().ReplaceAllStringFunc(norm.NFC.String(pattern), func(class string) string {
		if class[0] == '\\' {
			return class
		}
		return "{" + class + "," + strings.NewReplacer("[", `\[`, "]", `\]`).Replace(class) + "}"
	})
	if shell.BoundGlob(either) != nil || !doublestar.ValidatePattern(either) {
		return pattern, nil
	}
	return either, nil
}

// matches takes a letter with its accent, and the two apart, as the same.
func matches(glob, name string) bool { return doublestar.MatchUnvalidated(glob, norm.NFC.String(name)) }

func (t *toolset) planGlob(c tool.Call, a globArgs) (tool.Action, error) {
	if _, err := compileGlob(a.Pattern); err != nil {
		return tool.Action{}, err
	}
	// The directories that the pattern spells out are where the walk starts.
	base, rest := doublestar.SplitPattern(a.Pattern)
	if !path.IsAbs(base) && a.Path != "" {
		base = a.Path + "/" + base
	}
	pattern, err := compileGlob(cmp.Or(rest, "*"))
	if err != nil {
		return tool.Action{}, err
	}
	root, err := t.w.ForRead(base)
	if err != nil {
		return tool.Action{}, err
	}
	return tool.Action{
		Effect: tool.Effect{Summary: summary(a.Pattern, a.Path), Reads: root.Names()},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			res, err := t.glob(ctx, root, pattern, room(c))
			if err = t.suggest(ctx, root, err); errors.Is(err, fs.ErrNotExist) && a.Path == "" {
				return tool.Result{Text: "No files match: " + err.Error(), Data: []string{}}, nil
			}
			return res, err
		},
	}, nil
}

func summary(pattern, where string) string {
	if where = strings.TrimSpace(where); where != "" {
		return pattern + " in " + where
	}
	return pattern
}

func (t *toolset) glob(ctx context.Context, root workspace.Path, pattern string, room int) (tool.Result, error) {
	var mu sync.Mutex
	var left skipped
	paths, dirs := []string{}, []string{}
	depth, deep := strings.Count(pattern, "/"), strings.Contains(pattern, "**")
	unread, err := t.w.Walk(ctx, root, workspace.Visitor{
		Enter: func(rel string) bool {
			if !deep && matches(pattern, rel) {
				mu.Lock()
				defer mu.Unlock()
				dirs = append(dirs, t.w.Rel(path.Join(root.Real(), rel))+"/")
			}
			return deep || strings.Count(rel, "/") < depth
		},
		Skip: func(rel string, dir, ignored bool) {
			if matches(pattern, rel) || dir && (deep || strings.Count(rel, "/") < depth) {
				left.entry(t.w.Rel(path.Join(root.Real(), rel)), dir, ignored)
			}
		},
		File: func(e workspace.Entry) error {
			if !matches(pattern, e.Rel) {
				if !e.Regular && (deep || strings.Count(e.Rel, "/") < depth) {
					left.link(t.w, e)
				}
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			if len(paths) == maxPaths {
				return fs.SkipAll
			}
			paths = append(paths, t.w.Rel(e.Path))
			return nil
		},
	})
	if err != nil {
		return tool.Result{}, err
	}
	slices.Sort(paths)
	// With the directories, "*" shows the model what is where.
	lines := slices.Concat(paths, dirs)
	slices.Sort(lines)
	content := listing(lines, len(lines), 0, shownPaths, room/2, "paths", -1)
	switch {
	case len(paths) == maxPaths:
		content += fmt.Sprintf("[The search stopped at %d paths.]\n", maxPaths)
	case len(lines) == 0 && deep:
		content = "No files match.\n"
	case len(lines) == 0:
		content = `No files match. Only "**/" reaches into subdirectories.` + "\n"
	}
	return tool.Result{Text: content + left.note(unread), Data: paths}, nil
}

// listing joins up to limit of items after the first skip, as many as fit in room, and says how
// many of total are left out. firstOffset is the tool's offset for the first item, or -1 if it has none.
func listing(items []string, total, skip, limit, room int, what string, firstOffset int) string {
	var b strings.Builder
	end := skip
	for ; end < len(items) && end-skip < limit && (end == skip || b.Len()+len(items[end]) < room); end++ {
		b.WriteString(strings.ToValidUTF8(items[end], "\ufffd") + "\n")
	}
	switch {
	case skip >= total && total > 0:
		fmt.Fprintf(&b, "[There are only %d %s, so the offset is past the end.]\n", total, what)
	case end < total && firstOffset < 0:
		fmt.Fprintf(&b, "[%d of %d %s are shown. Narrow the pattern or the path.]\n", end-skip, total, what)
	case end < total:
		fmt.Fprintf(&b, "[%d of %d %s are shown. Go on with offset %d.]\n", end-skip, total, what, end+firstOffset)
	}
	return b.String()
}
