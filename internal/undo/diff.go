package undo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"belay/internal/event"
	"belay/internal/secret"
	"belay/internal/text"
)

// The sizes past which a diff names a file and does not show it.
const (
	maxDiffFile  = 1 << 20
	maxDiffTotal = 16 << 20
)

// Diff returns the changes of the turn that Undo would take back.
func (s *Store) Diff() (d event.Diff, err error) {
	err = s.read(func(tr *tracker) error {
		h, goals, err := tr.toUndo(false)
		if errors.Is(err, ErrNothingToUndo) {
			return nil
		} else if err != nil {
			return err
		}
		redactor := tr.redactor()
		b := &strings.Builder{}
		for _, w := range goals {
			if !h.Layout.inGit(w.path) {
				tr.diff(b, text.SafeLine(h.Layout.show(w.path)), w, redactor)
			} else if kind := max(w.expect.Kind, w.target.Kind); kind != directory && objectRepo(w.path, kind) == "" {
				d.Git = append(d.Git, h.Layout.show(w.path))
			}
		}
		d.Turn, d.Unified = new(h.stored()), b.String()
		return nil
	})
	return d, err
}

// redactor knows the workspace's secrets, in case a turn copied one elsewhere.
func (tr *tracker) redactor() *secret.Redactor {
	r := cmp.Or(tr.Redactor, secret.NewRedactor())
	var c cursor
	defer c.Close()
	tr.tree.eachPath("/", func(n *node) bool { return n.Gap == secretFile || n.Scrubbed }, func(path string, n *node) {
		data, _ := c.read(path, secret.MaxFile)
		r.AddFile(path, tr.Policy.SecretKind(path), data)
	})
	return r
}

func (tr *tracker) diff(b *strings.Builder, shown string, w goal, r *secret.Redactor) {
	sides := []state{w.target, w.expect}
	if max(w.target.Kind, w.expect.Kind) == directory && min(w.target.Kind, w.expect.Kind) == absent && w.target.Gap+w.expect.Gap == covered {
		fmt.Fprintf(b, "# directory %s/ %s\n", shown, map[bool]string{true: "added", false: "removed"}[w.target.Kind == absent])
		return
	}
	fmt.Fprintf(b, "diff a/%s b/%s\n", shown, shown)
	if w.target.Mode != w.expect.Mode && w.target.Kind == w.expect.Kind {
		fmt.Fprintf(b, "old mode %04o\nnew mode %04o\n", w.target.Mode, w.expect.Mode)
	}
	labels, texts := []string{"a/" + shown, "b/" + shown}, make([]string, 2)
	for i, side := range sides {
		var why string
		if texts[i], why = tr.text(w.path, side, b.Len() > maxDiffTotal); why != "" {
			fmt.Fprintf(b, "# not shown: %s\n", why)
			return
		}
		if texts[i] = r.String(texts[i]); side.Kind == absent {
			labels[i] = "/dev/null"
		}
	}
	if slices.Equal(texts, []string{"", ""}) && w.target.Kind != w.expect.Kind {
		fmt.Fprintf(b, "--- %s\n+++ %s\n", labels[0], labels[1])
	}
	b.WriteString(text.Safe(udiff.Unified(labels[0], labels[1], texts[0], texts[1])))
}

// text returns what a diff shows for a state, or else why it shows nothing.
func (tr *tracker) text(path string, s state, full bool) (content, why string) {
	switch {
	case s.Gap != covered:
		return "", s.Gap.String()
	case s.Kind == symlink:
		return "link to " + string(s.Text) + "\n", ""
	case s.Kind != regular:
		return "", ""
	case tr.Policy.SecretKind(path) == secret.Always: // it may have been declared one since
		return "", secretFile.String()
	case s.Size > maxDiffFile:
		return "", text.Size(s.Size)
	case full:
		return "", "the diff is over " + text.Size(maxDiffTotal)
	}
	data, err := tr.blobs.read(s)
	switch {
	case err != nil:
		return "", err.Error()
	case bytes.IndexByte(data, 0) >= 0:
		return "", "binary"
	case secret.HoldsPrivateKey(data):
		return "", "it holds a private key"
	}
	return string(data), ""
}
