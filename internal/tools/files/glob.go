package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"belay/internal/gate/shell"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const (
	// maxPaths is how many paths are found, and shownPaths how many the model reads.
	maxPaths   = 100_000
	shownPaths = 500
)

type searchArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Glob    string `json:"glob"`
}

func checkGlob(pattern string) error {
	if err := shell.BoundGlob(pattern); err != nil {
		return err
	}
	if pattern == "" || !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf(`%q is not a valid glob; close each [ and {, or escape it with \`, pattern)
	}
	return nil
}

func (t *toolset) planGlob(_ tool.Call, a searchArgs) (tool.Action, error) {
	if err := checkGlob(a.Pattern); err != nil {
		return tool.Action{}, err
	}
	// The directories that the pattern spells out are where the walk starts.
	base, pattern := doublestar.SplitPattern(a.Pattern)
	if !path.IsAbs(base) && a.Path != "" {
		base = a.Path + "/" + base
	}
	root, err := t.w.ForRead(base)
	if err != nil {
		return tool.Action{}, err
	}
	return tool.Action{
		Effect: tool.Effect{Summary: summary(a), Reads: root.Names()},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			res, err := t.glob(ctx, root, cmp.Or(pattern, "*"))
			if errors.Is(err, fs.ErrNotExist) && a.Path == "" {
				return tool.Result{Text: "No files match: " + base + " does not exist.", Data: []string{}}, nil
			}
			return res, err
		},
	}, nil
}

func summary(a searchArgs) string {
	if where := strings.TrimSpace(a.Path + " " + a.Glob); where != "" {
		return a.Pattern + " in " + where
	}
	return a.Pattern
}

func (t *toolset) glob(ctx context.Context, root workspace.Path, pattern string) (tool.Result, error) {
	var mu sync.Mutex
	paths, dirs := []string{}, []string{}
	depth, deep := strings.Count(pattern, "/"), strings.Contains(pattern, "**")
	unread, err := t.w.Walk(ctx, root, workspace.Visitor{
		Enter: func(rel string) bool {
			if !deep && doublestar.MatchUnvalidated(pattern, rel) {
				mu.Lock()
				defer mu.Unlock()
				dirs = append(dirs, t.w.Rel(path.Join(root.Real(), rel))+"/")
			}
			return deep || strings.Count(rel, "/") < depth
		},
		File: func(e workspace.Entry) error {
			if !doublestar.MatchUnvalidated(pattern, e.Rel) {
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
	text := listing(lines[:min(len(lines), shownPaths)], len(lines), len(paths) == maxPaths, "paths")
	if len(lines) == 0 {
		text = "No files match. Ignored files are left out"
		if !deep {
			text += `, and only "**/" reaches into subdirectories`
		}
		text += ".\n"
	}
	return tool.Result{Text: text + unreadNote(unread), Data: paths}, nil
}

// listing joins as many of lines as fit, and says how many of total are left out.
func listing(lines []string, total int, stopped bool, what string) string {
	var b strings.Builder
	shown := 0
	for ; shown < len(lines) && b.Len()+len(lines[shown]) < maxTextBytes/2; shown++ {
		b.WriteString(strings.ToValidUTF8(lines[shown], "\ufffd") + "\n")
	}
	if stopped {
		fmt.Fprintf(&b, "[The search stopped at %d %s, and %d are shown. Narrow the pattern or the path.]\n", total, what, shown)
	} else if shown < total {
		fmt.Fprintf(&b, "[%d of %d %s are shown. Narrow the pattern or the path.]\n", shown, total, what)
	}
	return b.String()
}

func unreadNote(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("[%s could not be read.]\n", text.Count(n, "path"))
}
