package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"belay/internal/event"
	"belay/internal/safefile"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const (
	maxEdits = 1000
	// maxPatchBytes bounds the files of one call, which are all held in memory.
	maxPatchBytes = 256 << 20
	// maxPatchWork bounds the bytes gone over, since each edit goes over its file.
	maxPatchWork = 1 << 30
)

// An edit is the arguments of a Write, of an Edit or of one entry of a Patch.
type edit struct {
	FilePath   string  `json:"file_path"`
	Content    *string `json:"content"`
	Old        *string `json:"old_string"`
	New        *string `json:"new_string"`
	ReplaceAll bool    `json:"replace_all"`
	Delete     bool    `json:"delete"`
	Encoding   string  `json:"encoding"`

	path   workspace.Path
	codec  codec
	inCell bool
}

// settle leaves e as exactly one kind of edit. Some models send every field, the
// unused ones empty.
func (e *edit) settle() (err error) {
	filled := func(s *string) bool { return s != nil && *s != "" }
	replaces := filled(e.Old) || filled(e.New)
	switch {
	case e.Delete && !replaces && !filled(e.Content):
	case !e.Delete && !replaces && e.Content != nil:
		e.Old, e.New = nil, nil
	case !e.Delete && !filled(e.Content) && e.Old != nil && e.New != nil:
		e.Content = nil
	default:
		return errors.New("give exactly one of: content; old_string with new_string; delete")
	}
	e.codec, err = lookUp(e.Encoding)
	return err
}

// follows reports whether e was resolved through a link that earlier deletes.
func (e *edit) follows(earlier edit) bool {
	gone := earlier.path.Real()
	return earlier.Delete && !safefile.Within(e.path.Real(), gone) &&
		slices.ContainsFunc(e.path.Names(), func(name string) bool { return safefile.Within(name, gone) })
}

func (t *toolset) planOne(c tool.Call, e edit) (tool.Action, error) {
	if e.Delete {
		return tool.Action{}, errors.New("only Patch deletes a file")
	}
	return t.planEdits(c, []edit{e})
}

type patchArgs struct {
	Edits []edit `json:"edits"`
}

func (t *toolset) planPatch(c tool.Call, a patchArgs) (tool.Action, error) {
	if len(a.Edits) == 0 || len(a.Edits) > maxEdits {
		return tool.Action{}, fmt.Errorf("edits must have from 1 to %d entries, not %d", maxEdits, len(a.Edits))
	}
	return t.planEdits(c, a.Edits)
}

func (t *toolset) planEdits(c tool.Call, edits []edit) (tool.Action, error) {
	if c.ReadOnly {
		return tool.Action{}, &tool.Refusal{Stage: event.StagePolicy, Message: "Files cannot be changed in plan mode or under the read-only policy. Describe the change instead."}
	}
	var e tool.Effect
	var names []string
	for i := range edits {
		ed := &edits[i]
		ed.inCell = c.InCell
		err := ed.settle()
		if err == nil && ed.Delete {
			ed.path, err = t.w.ForDelete(ed.FilePath)
		} else if err == nil {
			ed.path, err = t.w.ForWrite(ed.FilePath)
		}
		if err == nil && slices.ContainsFunc(edits[:i], ed.follows) {
			err = fmt.Errorf("%s leads through a link that this patch deletes; delete the link in a call of its own", ed.FilePath)
		}
		if err != nil {
			return tool.Action{}, blame(edits, i, err)
		}
		for j, n := range append(ed.path.Names(), ed.path.HardLinks()...) {
			if !slices.Contains(e.Writes, n) {
				if e.Writes = append(e.Writes, n); j == 0 {
					names = append(names, t.w.Rel(n))
				}
			}
		}
	}
	if len(names) > 4 {
		names = append(names[:3], fmt.Sprintf("and %d more", len(names)-3))
	}
	e.Summary = strings.Join(names, ", ")

	// Once, so that the diff that a person approves is the change that is made.
	prepare := sync.OnceValues(func() ([]*draft, error) { return t.prepare(edits) })
	return tool.Action{
		Effect: e,
		Preview: func() string {
			drafts, err := prepare()
			if err != nil {
				return "This call will fail: " + err.Error()
			}
			return t.diff(drafts)
		},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			drafts, err := prepare()
			if err = errors.Join(err, ctx.Err()); err != nil {
				return tool.Result{}, err
			}
			return t.apply(drafts)
		},
	}, nil
}

// blame says which of several edits err is about.
func blame(edits []edit, i int, err error) error {
	if len(edits) == 1 {
		return err
	}
	return fmt.Errorf("edit %d of %d failed, so no file was changed: %w", i+1, len(edits), err)
}
