package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"belay/internal/secret"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/workspace"
)

// A draft is one file with the edits so far made to it in memory.
type draft struct {
	workspace.Change
	name         string
	replacements int
	rewritten    bool
}

func (d *draft) unchanged() bool {
	return d.Delete == !d.Before.Exists && (d.Delete || bytes.Equal(d.Data, d.Before.Data))
}

func (t *toolset) prepare(edits []edit) ([]*draft, error) {
	var drafts []*draft
	byPath, held, work := map[string]*draft{}, 0, 0
	for i, e := range edits {
		d := byPath[e.path.Real()]
		if d == nil {
			before, err := t.w.Load(e.path)
			if err != nil {
				return nil, blame(edits, i, err)
			}
			d = &draft{name: t.w.Rel(e.path.Real()), Change: workspace.Change{Path: e.path, Before: before, Data: before.Data, Delete: !before.Exists}}
			if before.Exists && !before.Link && t.seen.stale(e.path.Real(), before.Data) {
				return nil, blame(edits, i, t.staleError(d, e))
			}
			byPath[e.path.Real()], drafts = d, append(drafts, d)
			held += 2 * len(d.Data)
		}
		held, work = held-len(d.Data), work+len(d.Data)
		err := t.revise(d, e)
		if held += len(d.Data); err == nil && (held > maxPatchBytes || work > maxPatchWork) {
			err = errors.New("the files are too large for so many edits; split the patch")
		}
		if err != nil {
			return nil, blame(edits, i, err)
		}
	}
	return drafts, nil
}

func (t *toolset) staleError(d *draft, e edit) error {
	hint := ""
	if content, err := decode(d.Data); err == nil && e.Old != nil {
		hint = "\n" + nearest(content, *e.Old, t.showLine)
	}
	return fmt.Errorf("%s has changed since it was read, so it was left as it is. Read it again, then repeat the call.%s", d.name, hint)
}

// revise makes one edit to d.
func (t *toolset) revise(d *draft, e edit) (err error) {
	was := d.Data
	switch {
	case e.Content == nil && d.Delete:
		return fmt.Errorf("%s does not exist; find it with Glob, or create it with Write", d.name)
	case e.Delete:
		d.Data, d.Delete = nil, true
		return nil
	case e.Content != nil && len(*e.Content) > maxEditBytes:
		return fmt.Errorf("the content is over the limit of %s", size(maxEditBytes))
	case e.Content != nil:
		if err := t.rewrite(d, *e.Content); err != nil {
			return fmt.Errorf("%s is unchanged: %w", d.name, err)
		}
	default:
		if err := t.replaceIn(d, e); err != nil {
			return fmt.Errorf("%s is unchanged: %w", d.name, err)
		}
	}
	if t.losesSecret(was, d.Data) {
		return fmt.Errorf("%s is unchanged: the new text has the placeholder "+secret.Mark+" where the file has a real value that is hidden from you; use Edit, and leave that value out of both strings", d.name)
	}
	return nil
}

// rewrite replaces all of d. Read does not show how a file stores its text, so a
// file that was read is stored the same way again.
func (t *toolset) rewrite(d *draft, content string) error {
	data := []byte(content)
	if was, err := decode(d.Data); err == nil && t.seen.has(d.Path.Real()) {
		if !utf8.ValidString(was) && strings.ContainsRune(content, utf8.RuneError) {
			restored, err := restoreBytes(content, was)
			if err = cmp.Or(err, checkASCII(content, "")); err != nil {
				return err
			}
			content = restored
		}
		if text.BOM(d.Data) != "" {
			content = strings.TrimPrefix(content, "\uFEFF")
		}
		data = text.ToBytes(content, d.Data)
	}
	d.Data, d.Delete, d.rewritten = data, false, true
	return nil
}

func (t *toolset) replaceIn(d *draft, e edit) error {
	was, err := decode(d.Data)
	if err != nil {
		return err
	}
	if text.Damaged(d.Data) {
		return errors.New("its UTF-16 is damaged, and an edit would change other bytes too")
	}
	from, to := *e.Old, *e.New
	if !utf8.ValidString(was) {
		var errFrom, errTo error
		from, errFrom = restoreBytes(from, was)
		to, errTo = restoreBytes(to, was)
		if err := cmp.Or(errFrom, errTo, checkASCII(*e.New, *e.Old)); err != nil {
			return err
		}
	}
	now, n, err := replace(was, from, to, e.ReplaceAll)
	if miss := (*mismatch)(nil); errors.As(err, &miss) {
		hint := miss.explain(*e.Old, t.showLine)
		if strings.Contains(*e.Old, secret.Mark) {
			hint = "It has a placeholder, which stands for a hidden value: leave that part out.\n" + hint
		}
		return fmt.Errorf("%w.\n%s", err, hint)
	}
	if err != nil {
		return err
	}
	d.replacements += n
	d.Data = text.ToBytes(now, d.Data)
	return nil
}

// losesSecret reports whether the model is writing back the placeholder that it
// was shown for a value in the file.
func (t *toolset) losesSecret(before, after []byte) bool {
	now, _ := decode(after)
	added := strings.Count(now, secret.Mark)
	if added == 0 {
		return false
	}
	was, _ := decode(before)
	had := strings.Count(was, secret.Mark)
	hidden := func(text string, plain int) int { return strings.Count(t.w.Redact(text), secret.Mark) - plain }
	return added > had && hidden(now, added) < hidden(was, had)
}

func (t *toolset) apply(drafts []*draft) (tool.Result, error) {
	var changes []workspace.Change
	var lines []string
	for _, d := range drafts {
		if lines = append(lines, d.report()); !d.unchanged() {
			changes = append(changes, d.Change)
		}
	}
	if len(changes) > 0 {
		if err := t.w.Apply(changes); err != nil {
			return tool.Result{}, err
		}
	}
	for _, d := range drafts {
		t.seen.wrote(d.Path.Real(), d.Data, d.Delete)
	}
	return tool.Result{Text: strings.Join(lines, "\n"), Diff: t.diff(drafts)}, nil
}

func (d *draft) report() string {
	switch {
	case d.unchanged():
		return d.name + " is already as asked."
	case d.Delete:
		return "Deleted " + d.name + "."
	case !d.Before.Exists:
		return fmt.Sprintf("Created %s (%s).", d.name, size(int64(len(d.Data))))
	case !d.rewritten:
		return fmt.Sprintf("Edited %s (%s).", d.name, text.Count(d.replacements, "replacement"))
	}
	note := ""
	was, err := decode(d.Before.Data)
	now, _ := decode(d.Data)
	if err == nil && !utf8.Valid(d.Before.Data) && utf8.Valid(d.Data) {
		note = " It was not UTF-8, and now is."
	} else if strings.Contains(was, "\r\n") && !strings.Contains(now, "\r\n") {
		note = " Its line ends were CRLF and are now LF."
	}
	return fmt.Sprintf("Replaced %s (%s).%s", d.name, size(int64(len(d.Data))), note)
}
