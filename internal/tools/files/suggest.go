package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"belay/internal/workspace"
)

const (
	maxSuggestions = 5
	// suggestTime bounds the search of the workspace for a file of the same name.
	suggestTime = 500 * time.Millisecond
)

// suggest adds the nearest names to err, if it says that p does not exist.
func (t *toolset) suggest(ctx context.Context, p workspace.Path, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	near := t.neighbours(p.Real())
	for _, name := range t.namesakes(ctx, filepath.Base(p.Real())) {
		if !slices.Contains(near, name) {
			near = append(near, name)
		}
	}
	if near = near[:min(len(near), maxSuggestions)]; len(near) == 0 {
		return err
	}
	for i, name := range near {
		// With escapes, since the difference may be one that does not show.
		near[i] = strconv.QuoteToASCII(t.w.Rel(name))
	}
	return fmt.Errorf("%w. The nearest names: %s", err, strings.Join(near, ", "))
}

// neighbours returns path with its first missing part replaced by each name that is like it.
func (t *toolset) neighbours(path string) (near []string) {
	for rest := ""; path != "/"; path, rest = filepath.Dir(path), "/"+filepath.Base(path)+rest {
		dir, err := t.w.ForRead(filepath.Dir(path))
		if err != nil || !dir.IsDir() {
			continue
		}
		entries, _, _ := t.w.Entries(dir) // then there is nothing to suggest
		want := fold(filepath.Base(path))
		var pairs pairSet
		pairs.fill(want)
		for _, e := range entries {
			name, full := fold(e.Name()), filepath.Join(dir.Real(), e.Name())+rest
			switch {
			case rest != "" && !e.IsDir():
			case name == want:
				near = slices.Insert(near, 0, full)
			case stem(name) != "" && stem(name) == stem(want), pairs.likeness(want, name) >= 0.6:
				near = append(near, full)
			}
		}
		break
	}
	return near
}

// namesakes returns the files of the workspace that are called name.
func (t *toolset) namesakes(ctx context.Context, name string) (paths []string) {
	root, err := t.w.ForRead(".")
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, suggestTime)
	defer cancel()
	var mu sync.Mutex
	name = fold(name)
	_, _ = t.w.Walk(ctx, root, workspace.Visitor{File: func(e workspace.Entry) error { // what it has found by then still helps
		if fold(filepath.Base(e.Rel)) == name {
			mu.Lock()
			defer mu.Unlock()
			paths = append(paths, e.Path)
		}
		return nil
	}})
	slices.Sort(paths)
	return paths
}

func stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

// fold drops what names that look alike differ in: case, accents, spaces, dashes and quotes.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || unicode.In(r, unicode.Letter, unicode.Number, unicode.Symbol) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKD.String(name))
}
