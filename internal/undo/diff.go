package undo

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"belay/internal/event"
	"belay/internal/safefile"
	"belay/internal/secret"
	"belay/internal/text"
)

// The sizes past which a diff names a file and does not show it.
const (
	maxDiffFile  = 1 << 20
	maxDiffTotal = 16 << 20
)

// Diff returns the changes of the turn that Undo would take back, or of the one that the request names. Its paths are absolute.
func (s *Store) Diff(r event.DiffRequest) (d event.Diff, err error) {
	found := false
	err = s.read(func(tr *tracker) error {
		h, _, err := tr.toUndo(event.UndoRequest{Turn: r.Turn})
		if found = h != nil; !found {
			return err
		}
		t := h.task(false)
		if r.Turn != 0 {
			goals, _ := h.netChanges(false)
			t = task{goals: h.Layout.tidyGoals(goals), refs: h.refGoals(false)}
		}
		d = tr.diffOf(h.Layout, t, r.Paths)
		d.Turn = new(h.stored())
		return nil
	})
	if err == nil && !found && r.Turn != 0 {
		err = noSuchTurn(r.Turn)
	}
	return d, err
}

// DiffSession returns the changes in effect of all a session's turns, as one diff. paths are as in a DiffRequest.
func (s *Store) DiffSession(session string, paths []string) (d event.Diff, err error) {
	err = s.read(func(tr *tracker) error {
		var whole task
		at, l := map[string]int{}, tr.layout
		for h, err := range s.archive.turns() {
			if err != nil {
				return err
			}
			if h.Session != session {
				continue
			}
			t := h.task(false)
			for _, w := range t.goals {
				if i, again := at[w.path]; again {
					whole.goals[i].target = w.target
				} else {
					at[w.path], whole.goals = len(whole.goals), append(whole.goals, w)
				}
			}
			whole.refs = append(whole.refs, t.refs...)
		}
		whole.goals = l.tidyGoals(whole.goals)
		d = tr.diffOf(l, whole, paths)
		return nil
	})
	d.Session = true
	return d, err
}

// diffOf shows build output last, so that the limit on the size cuts that first.
func (tr *tracker) diffOf(l layout, t task, paths []string) (d event.Diff) {
	wanted := func(path string) bool { return paths == nil || safefile.WithinAny(path, paths) }
	goals := slices.DeleteFunc(t.goals, func(w goal) bool { return same(w.expect, w.target) || !wanted(w.path) })
	var changed []string
	for _, w := range goals {
		changed = append(changed, w.path)
	}
	d.Output = l.output(changed)
	roots := map[string]bool{}
	for _, root := range d.Output {
		roots[join(string(l.Root), strings.TrimSuffix(root, "/"))] = true
	}
	isOutput := func(path string) bool {
		for ; path != "/" && !roots[path]; path = parentOf(path) {
		}
		return roots[path]
	}
	redactor, b := tr.redactor(), &strings.Builder{}
	for _, last := range []bool{false, true} {
		for _, w := range goals {
			kind := max(w.expect.Kind, w.target.Kind)
			switch {
			case isOutput(w.path) != last:
			case l.inGit(w.path):
				if kind != directory && objectRepo(w.path, kind) == "" {
					d.Git = append(d.Git, l.show(w.path))
				}
			case last && paths == nil && !w.expect.restorable(): // thousands of installed files, with nothing to show
				d.Files = append(d.Files, l.show(w.path))
			default:
				if tr.diff(b, text.SafeLine(l.show(w.path)), w, redactor); kind != directory || min(w.expect.Kind, w.target.Kind) == regular {
					d.Files = append(d.Files, l.show(w.path))
				}
			}
		}
	}
	for _, c := range t.refs {
		if ref := l.show(c.path()); c.Name != "" && wanted(c.path()) && !slices.Contains(d.Git, ref) {
			d.Git = append(d.Git, ref)
		}
	}
	d.Unified = b.String()
	return d
}

// redactor knows the workspace's secrets, in case a turn copied one elsewhere.
func (tr *tracker) redactor() *secret.Redactor {
	r := cmp.Or(tr.Redactor, secret.NewRedactor())
	var c cursor
	defer c.Close()
	tr.load(tr.archive.file("tree"))
	tr.tree.eachPath("/", func(n *node) bool { return n.Gap == secretFile || n.Scrubbed }, func(path string, n *node) {
		data, _ := c.read(path, secret.MaxFile)
		r.AddFile(path, tr.policy.SecretKind(path), data)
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
	case tr.policy.SecretKind(path) == secret.Always: // it may have been declared one since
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
