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
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const (
	// maxMatches is how many lines are found, and shownMatches how many the model reads.
	maxMatches     = 20_000
	shownMatches   = 250
	maxMatchLength = 400
)

// A Match is a line that Grep found. A long line is cut around the match.
type Match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

func (t *toolset) planGrep(_ tool.Call, a searchArgs) (tool.Action, error) {
	q, err := compileQuery(a.Pattern)
	if err != nil {
		return tool.Action{}, err
	}
	if a.Glob != "" {
		if err := checkGlob(a.Glob); err != nil {
			return tool.Action{}, err
		}
	}
	root, err := t.w.ForRead(cmp.Or(a.Path, "."))
	if err != nil {
		return tool.Action{}, err
	}
	return tool.Action{
		Effect: tool.Effect{Summary: summary(a), Reads: root.Names()},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			g := &grep{w: t.w, matches: []Match{}}
			g.searchers.New = func() any { return newSearcher(q) }
			return g.run(ctx, root, a.Glob)
		},
	}, nil
}

// A grep is one run of the tool.
type grep struct {
	w         *workspace.Workspace
	searchers sync.Pool
	mu        sync.Mutex
	matches   []Match
}

func (g *grep) run(ctx context.Context, root workspace.Path, glob string) (tool.Result, error) {
	var unread int
	var err error
	if root.IsDir() {
		unread, err = g.tree(ctx, root, glob)
	} else if f, failed := g.w.OpenFile(root); failed != nil {
		err = failed
	} else if err = g.file(ctx, f); errors.Is(err, errBinary) {
		err = fmt.Errorf("%s was not searched: %w; use Bash", g.w.Rel(root.Real()), err)
	}
	if err != nil && !errors.Is(err, fs.SkipAll) {
		return tool.Result{}, err
	}
	slices.SortFunc(g.matches, func(a, b Match) int { return cmp.Or(cmp.Compare(a.Path, b.Path), a.Line-b.Line) })
	var lines []string
	for _, m := range g.matches[:min(len(g.matches), shownMatches)] {
		lines = append(lines, fmt.Sprintf("%s:%d:%s", m.Path, m.Line, m.Text))
	}
	text := cmp.Or(listing(lines, len(g.matches), len(g.matches) == maxMatches, "matches"), "No matches.\n")
	return tool.Result{Text: text + unreadNote(unread), Data: g.matches}, nil
}

func (g *grep) tree(ctx context.Context, root workspace.Path, glob string) (unread int, err error) {
	glob, negated := strings.CutPrefix(glob, "!")
	anywhere := !strings.Contains(glob, "/")
	glob = strings.TrimPrefix(glob, "./")
	picks := func(rel string) bool {
		if anywhere {
			return doublestar.MatchUnvalidated(glob, path.Base(rel))
		}
		// Models write it from the path searched, and from the working directory.
		return doublestar.MatchUnvalidated(glob, rel) || doublestar.MatchUnvalidated(glob, g.w.Rel(path.Join(root.Real(), rel)))
	}
	var failed atomic.Int64
	unread, err = g.w.Walk(ctx, root, workspace.Visitor{
		Enter: func(rel string) bool { return !negated || !picks(rel) },
		File: func(e workspace.Entry) error {
			if !e.Regular || glob != "" && picks(e.Rel) == negated {
				return nil
			}
			f, err := e.Open()
			if err == nil {
				err = g.file(ctx, f)
			}
			if err == nil || errors.Is(err, fs.SkipAll) || ctx.Err() != nil {
				return err
			}
			if _, secret := errors.AsType[*policy.Denial](err); !secret && !errors.Is(err, errBinary) {
				failed.Add(1)
			}
			return nil
		},
	})
	return unread + int(failed.Load()), cmp.Or(ctx.Err(), err)
}

// file searches and closes f. It returns fs.SkipAll when enough has been found.
func (g *grep) file(ctx context.Context, f *safefile.File) error {
	defer f.Close()
	s := g.searchers.Get().(*searcher)
	defer g.searchers.Put(s)
	full := false
	err := s.search(ctx, f, func(number int, line []byte) bool {
		m := Match{g.w.Rel(f.Name()), number, g.excerpt(s.query, line)}
		g.mu.Lock()
		defer g.mu.Unlock()
		if full = len(g.matches) == maxMatches; !full {
			g.matches = append(g.matches, m)
		}
		return !full
	})
	if full {
		return fs.SkipAll
	}
	return err
}

// excerpt returns line, or the part of a long line around the match.
func (g *grep) excerpt(q *query, line []byte) string {
	content := string(line)
	if len(content) > maxMatchLength {
		content = g.w.Redact(content)
		if at := q.re.FindStringIndex(content); at != nil && at[0] > maxMatchLength/2 {
			content = "…" + content[text.RuneStart(content, at[0]-maxMatchLength/4):]
		}
		content = text.Shorten(content, maxMatchLength)
	}
	return text.Valid(content)
}
