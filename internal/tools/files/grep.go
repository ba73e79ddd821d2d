package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"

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
	maxContext     = 200
)

// A Match is a line that Grep found. A long line is cut around the match.
type Match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

type grepArgs struct {
	Pattern, Path, Glob, Type string
	Mode                      string `json:"output_mode"`
	IgnoreCase                bool   `json:"ignore_case"`
	OnlyMatching              bool   `json:"only_matching"`
	Multiline                 bool
	Context, Offset           int
	Before, After, Limit      *int
}

func (t *toolset) planGrep(c tool.Call, a grepArgs) (tool.Action, error) {
	pattern := a.Pattern
	if a.IgnoreCase {
		pattern = "(?i)" + pattern
	}
	if a.Multiline {
		pattern = "(?ms)" + pattern
	}
	q, err := compileQuery(pattern)
	if err != nil {
		return tool.Action{}, err
	}
	before, after := *cmp.Or(a.Before, &a.Context), *cmp.Or(a.After, &a.Context)
	if min(before, after, a.Offset, *cmp.Or(a.Limit, new(0))) < 0 || max(before, after) > maxContext {
		return tool.Action{}, fmt.Errorf("offset and limit cannot be negative, and context is from 0 to %d lines", maxContext)
	}
	files, err := newFilter(a.Glob, a.Type)
	if err != nil {
		return tool.Action{}, err
	}
	root, err := t.w.ForRead(cmp.Or(a.Path, "."))
	if err != nil {
		return tool.Action{}, err
	}
	return tool.Action{
		Effect: tool.Effect{Summary: summary(a.Pattern, a.Path+" "+a.Glob), Reads: root.Names()},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			g := &grep{w: t.w, args: a, before: before, after: after, filter: files, matches: []Match{}, counts: map[string]int{}}
			g.searchers.New = func() any { return newSearcher(q) }
			if err := g.run(ctx, root); err != nil {
				return tool.Result{}, t.suggest(ctx, root, err)
			}
			return g.result(room(c) / 2), nil
		},
	}, nil
}

// A grep is one run of the tool.
type grep struct {
	w             *workspace.Workspace
	args          grepArgs
	before, after int
	filter        filter
	searchers     sync.Pool
	left          skipped
	picked        atomic.Int64
	unread        atomic.Int64

	mu      sync.Mutex
	matches []Match        // if lines are shown
	counts  map[string]int // of each file's matching lines, if they are not
}

func (g *grep) showsLines() bool { return g.args.Mode == "" || g.args.Mode == "content" }

func (g *grep) run(ctx context.Context, root workspace.Path) error {
	if root.IsDir() {
		return g.tree(ctx, root)
	}
	f, err := g.w.OpenFile(root)
	if err != nil {
		return err
	}
	g.picked.Add(1)
	switch err := g.file(ctx, f); {
	case errors.Is(err, errBinary):
		return fmt.Errorf("%s was not searched: %w; use Bash", g.w.Rel(root.Real()), err)
	case !errors.Is(err, fs.SkipAll):
		return err
	}
	return nil
}

func (g *grep) tree(ctx context.Context, root workspace.Path) error {
	name := func(rel string) string { return g.w.Rel(path.Join(root.Real(), rel)) }
	unread, err := g.w.Walk(ctx, root, workspace.Visitor{
		Enter: func(rel string) bool { return !g.filter.excludes(rel, name(rel)) },
		Skip: func(rel string, dir, ignored bool) {
			if dir && !g.filter.excludes(rel, name(rel)) || g.filter.picks(rel, name(rel)) {
				g.left.entry(name(rel), dir, ignored)
			}
		},
		File: func(e workspace.Entry) error {
			switch picked := g.filter.picks(e.Rel, g.w.Rel(e.Path)); {
			case picked && e.Regular:
				return g.entry(ctx, e)
			case picked:
				g.left.add(skipLink, g.w.Rel(e.Path))
			case !e.Regular:
				g.left.link(g.w, e)
			}
			return nil
		},
	})
	g.unread.Add(int64(unread))
	return cmp.Or(ctx.Err(), err)
}

func (g *grep) entry(ctx context.Context, e workspace.Entry) error {
	g.picked.Add(1)
	f, err := e.Open()
	if err == nil {
		err = g.file(ctx, f)
	}
	switch _, secret := errors.AsType[*policy.Denial](err); {
	case err == nil || errors.Is(err, fs.SkipAll) || ctx.Err() != nil:
		return err
	case secret:
		g.left.hide()
	case errors.Is(err, errBinary):
		g.left.add(skipBinary, g.w.Rel(e.Path))
	case errors.Is(err, safefile.ErrTooLarge):
		g.left.add(skipLarge, g.w.Rel(e.Path))
	default:
		g.unread.Add(1)
	}
	return nil
}

// file searches and closes f. It returns fs.SkipAll when enough has been found.
func (g *grep) file(ctx context.Context, f *safefile.File) (err error) {
	defer f.Close()
	s := g.searchers.Get().(*searcher)
	defer g.searchers.Put(s)
	name, count, full := g.w.Rel(f.Name()), 0, false
	found := func(number int, line []byte) bool {
		if count++; !g.showsLines() {
			return g.args.Mode == "count"
		}
		excerpts := g.excerpts(s.query, string(line))
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, excerpt := range excerpts {
			if full = len(g.matches) == maxMatches; !full {
				g.matches = append(g.matches, Match{name, number, excerpt})
			}
		}
		return !full
	}
	if g.args.Multiline {
		err = searchWhole(s.query, f, found)
	} else {
		err = s.search(ctx, f, found)
	}
	if count > 0 {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.counts[name] = count
	}
	if full {
		return fs.SkipAll
	}
	return err
}

// searchWhole calls found with each line that a match, which may span lines, touches.
func searchWhole(q *query, f *safefile.File, found func(number int, line []byte) bool) error {
	data, err := f.ReadAll(maxWholeBytes)
	if err != nil {
		return err
	}
	content, err := decode(data)
	if err != nil {
		return err
	}
	data = []byte(toLF(content))
	hits := q.re.FindAllIndex(data, maxMatches)
	number, start := 0, 0
	for line := range bytes.Lines(data) {
		for len(hits) > 0 && max(hits[0][1], hits[0][0]+1) <= start {
			hits = hits[1:]
		}
		number, start = number+1, start+len(line)
		if len(hits) == 0 || hits[0][0] < start && !found(number, bytes.TrimSuffix(line, []byte("\n"))) {
			break
		}
	}
	return nil
}

// excerpts returns what is shown of a line: all of it, the part of a long one around the match, or each match.
func (g *grep) excerpts(q *query, line string) []string {
	// The redactor would not know a part of a value.
	if g.args.OnlyMatching {
		line = g.w.RedactAround(line, 0, len(line))
	} else if len(line) > maxMatchLength {
		at := append(q.re.FindStringIndex(line), 0)[0]
		line = g.w.RedactAround(line, at-maxMatchLength, at+maxMatchLength)
	}
	if g.args.OnlyMatching && !g.args.Multiline {
		parts := q.re.FindAllString(line, maxMatches)
		for i := range parts {
			parts[i] = text.Valid(text.Shorten(parts[i], maxMatchLength))
		}
		return parts
	}
	if len(line) > maxMatchLength {
		if at := q.re.FindStringIndex(line); at != nil && at[0] > maxMatchLength/2 {
			line = "…" + line[text.RuneStart(line, at[0]-maxMatchLength/4):]
		}
	}
	return []string{text.Valid(text.Shorten(line, maxMatchLength))}
}
