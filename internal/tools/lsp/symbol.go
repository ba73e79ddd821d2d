package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/tool"
)

const (
	lookupLimit  = 30 * time.Second
	maxLocations = 100
)

type symbolArgs struct {
	Find     string
	FilePath string `json:"file_path"`
	Name     string
	Line     int
}

// A location is either of the protocol's two forms.
type location struct {
	URI, TargetURI              string
	Range, TargetSelectionRange span
}

func (s *Set) symbolTool() tool.Tool {
	spec := llm.ToolSpec{
		Name:        "Symbol",
		Description: "Find the definition of a name, or all references to it, with a language server. Give a file and a line where the name appears.",
		Schema: json.RawMessage(`{"type":"object","properties":{"find":{"type":"string","enum":["definition","references"]},` +
			`"file_path":{"type":"string"},"name":{"type":"string"},"line":{"type":"integer"}},"required":["find","file_path","name"]}`),
	}
	return tool.Tool{ToolSpec: spec, Parallel: true, Plan: tool.Planner(func(_ tool.Call, a symbolArgs) (tool.Action, error) {
		p, err := s.Workspace.ForRead(a.FilePath)
		return tool.Action{
			Effect: tool.Effect{Summary: a.Find + " of " + a.Name, Reads: p.Names()},
			Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
				found, err := s.lookUp(ctx, p.Real(), a)
				return tool.Result{Text: found}, err
			},
		}, err
	})}
}

func (s *Set) lookUp(ctx context.Context, path string, a symbolArgs) (string, error) {
	source := s.read(path)
	if !source.exists {
		return "", fmt.Errorf("%s is not a source file that you can read", a.FilePath)
	}
	at, err := locate(source.text, a.Name, a.Line)
	if err != nil {
		return "", fmt.Errorf("%s: %w", a.FilePath, err)
	}
	srv := s.serverFor(path)
	if srv == nil {
		return "", fmt.Errorf("no language server runs for %s; use Grep", a.FilePath)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	found, err := srv.ask(ctx, path, "textDocument/"+a.Find, object{
		"textDocument": object{"uri": uriOf(path)}, "position": object{"line": at.Line, "character": at.Character},
		"context": object{"includeDeclaration": true},
	})
	if err != nil {
		return "", fmt.Errorf("%s gave no answer (%s); use Grep", srv.name(), text.Shorten(s.Workspace.Redact(err.Error()), 400))
	}
	return cmp.Or(s.list(found), fmt.Sprintf("%s found no %s of %s.", srv.name(), a.Find, a.Name)), nil
}

// ask brings the server up to date, and sends a request about the file at path.
func (s *server) ask(ctx context.Context, path, method string, params object) (found []location, err error) {
	ready := make(chan struct{})
	s.set.work.Go(func() { s.alone(ctx, func() { s.catchUp(path); close(ready) }) })
	select {
	case <-ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.life.Done():
		return nil, context.Cause(s.life)
	}
	var reply json.RawMessage
	if err := s.conn.Call(ctx, method, params, &reply); err != nil {
		return nil, err
	}
	if len(reply) > 0 && reply[0] == '{' {
		reply = slices.Concat([]byte("["), reply, []byte("]"))
	}
	err = json.Unmarshal(reply, &found)
	return found, err
}

// locate finds name as a whole word, on the given line or, for 0, on any. Of a dotted
// name it gives the last part.
func locate(source, name string, line int) (position, error) {
	word, err := regexp.Compile(`(?:^|[^\pL\pN_])(` + regexp.QuoteMeta(name) + `)(?:$|[^\pL\pN_])`)
	if name == "" || err != nil {
		return position{}, errors.New("give the name to look up")
	}
	for i, l := range strings.Split(source, "\n") {
		if line != 0 && line != i+1 {
			continue
		}
		if m := word.FindStringSubmatchIndex(l); m != nil {
			start := m[2] + strings.LastIndexAny(name, ".:") + 1
			return position{i, len(utf16.Encode([]rune(l[:start])))}, nil
		}
	}
	if line != 0 {
		return position{}, fmt.Errorf("line %d does not hold %.100q; read the file again", line, name)
	}
	return position{}, fmt.Errorf("it does not hold %.100q", name)
}

// list shows the locations that are in files the model may read, each with its line.
func (s *Set) list(found []location) string {
	var lines []string
	sources := map[string][]string{}
	for i, l := range found {
		found[i].URI, found[i].Range.Start.Line = pathOf(cmp.Or(l.URI, l.TargetURI)), cmp.Or(l.Range.Start.Line, l.TargetSelectionRange.Start.Line)
	}
	slices.SortFunc(found, func(a, b location) int {
		return cmp.Or(cmp.Compare(a.URI, b.URI), cmp.Compare(a.Range.Start.Line, b.Range.Start.Line))
	})
	for _, l := range found {
		path, n := l.URI, l.Range.Start.Line
		if len(lines) >= maxLocations {
			lines = append(lines, "") // only counted
			continue
		}
		if _, ok := sources[path]; !ok {
			sources[path] = slices.Collect(strings.Lines(s.read(path).text))
		}
		if 0 <= n && n < len(sources[path]) {
			shown := text.Shorten(s.Workspace.Redact(strings.TrimSpace(sources[path][n])), 200)
			lines = append(lines, fmt.Sprintf("%s:%d: %s", s.Workspace.Rel(path), n+1, shown))
		}
	}
	return firstOf(lines, maxLocations)
}
