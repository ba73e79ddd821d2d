package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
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
	codec        codec
	known        knowledge // of Before
	note         string    // on how it was changed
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
			d.known, _ = t.seen.recall(e.path.Real(), before.Data)
			for _, name := range e.path.HardLinks() {
				byPath[name] = d
			}
			byPath[e.path.Real()], drafts = d, append(drafts, d)
			held += 2 * len(d.Data)
		}
		if e.Delete && d.Path.Real() != e.path.Real() {
			return nil, blame(edits, i, fmt.Errorf("it is a hard link to %s; delete it in a call of its own", d.name))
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

// revise makes one edit to d.
func (t *toolset) revise(d *draft, e edit) (err error) {
	was := d.Data
	if d.codec.name == "" || e.codec.name != "" {
		d.codec, err = t.codecFor(d.Path.Real(), d.Data, e.codec)
	}
	switch {
	case err != nil:
	case e.Content == nil && d.Delete:
		return t.suggest(context.Background(), e.path, fmt.Errorf("%s: %w", d.name, fs.ErrNotExist))
	case e.Delete && d.known == stale && !d.Before.Link:
		err = errStale
	case e.Delete:
		d.Data, d.Delete = nil, true
		return nil
	case e.Content != nil && len(*e.Content) > maxEditBytes:
		err = fmt.Errorf("the content is over the limit of %s", size(maxEditBytes))
	case e.Content != nil:
		err = cmp.Or(d.checkSeen(*e.Content), d.checkNotes(*e.Content, e.inCell))
		if err == nil {
			err = d.rewrite(e)
		}
	default:
		if err = d.checkNotes(*e.New, e.inCell); err == nil {
			err = t.replaceIn(d, e)
		}
	}
	if err == nil && t.losesSecret(was, d.Data) {
		err = errors.New("the new text has the placeholder " + secret.Mark + " where the file has a real value that is hidden from you; use Edit, and leave that value out of both strings")
	}
	if err != nil {
		err = fmt.Errorf("%s is unchanged: %w", d.name, err)
	}
	return err
}

var errStale = errors.New("it has changed since it was read. Read it again, then repeat the call")

// checkSeen refuses to replace content that the model has not been shown.
func (d *draft) checkSeen(content string) error {
	const otherwise = ` To replace it unseen, use a Patch whose first edit has "delete": true`
	switch {
	case len(d.Data) == 0 || d.rewritten || d.known == fully || content == string(d.Data):
		return nil
	case d.known == stale:
		return errStale
	case d.known == partly:
		return errors.New("you have been shown only part of it, and the rest would be lost. Use Edit, or read the rest first." + otherwise)
	}
	return errors.New("it exists, and you have not read it. Read it first." + otherwise)
}

// checkNotes refuses text that was copied from Read with Read's own additions.
func (d *draft) checkNotes(added string, inCell bool) error {
	const notes = `… \[line cut(; go on with offset \d+|\])|\[Lines \d+-\d+ of a file of \d|\[… (dropped to save context|\d+ bytes left out)|\[The file is not UTF-8: |\A {5}1\t.*\n {5}2\t`
	if inCell || len(d.Before.Data) == 0 {
		return nil
	}
	pattern := regexp.MustCompile(notes)
	if found := pattern.FindString(added); found != "" && !pattern.Match(d.Data) {
		return fmt.Errorf("the new text has %.60q, which belay added when it showed the file; leave that out, and use Edit so that the rest stays", found)
	}
	return nil
}

// rewrite replaces all of d. Read does not show how a file stores its text, so it is stored the same way again.
func (d *draft) rewrite(e edit) (err error) {
	content := *e.Content
	was, _ := d.codec.decode(d.Data)
	if !utf8.ValidString(was) && (d.codec.name == "" || strings.ContainsRune(content, utf8.RuneError)) {
		if err := checkASCII(content, was); err != nil {
			return err
		}
		if content, err = restoreBytes(content, was); err != nil {
			return err
		}
	}
	if strings.Contains(was, "\r\n") && !strings.Contains(content, "\r\n") && !e.inCell {
		content = keepEnds(was, content, endAt(was, strings.IndexByte(was, '\n')))
		d.note = " Its CRLF line ends were kept."
	}
	like := d.Data
	if e.codec.name == "utf-8" && len(text.BOM(like)) == 2 {
		like = nil
	}
	if text.BOM(like) != "" {
		content = strings.TrimPrefix(content, "\uFEFF")
	}
	d.Data, err = d.codec.encode(content, like)
	d.Delete, d.rewritten = false, true
	return err
}

func (t *toolset) replaceIn(d *draft, e edit) error {
	c := d.codec
	if c.encoding != nil && !c.keeps(d.Data) {
		if e.codec.name != "" {
			return fmt.Errorf("some of its bytes would change if it were stored as %s again; name another encoding, or leave it out and change only ASCII text", c.name)
		}
		c = codec{}
	}
	was, err := c.decode(d.Data)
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
	now, n, err := replaceInAny(d.name, was, from, to, e.ReplaceAll)
	if miss, ok := errors.AsType[*mismatch](err); ok {
		hint := miss.explain(*e.Old, t.showLine)
		switch {
		case strings.Contains(*e.Old, secret.Mark):
			hint = "It has a placeholder, which stands for a hidden value: leave that part out.\n" + hint
		case d.known == stale:
			hint = "The file has changed since it was read.\n" + hint
		case !utf8.ValidString(was):
			hint = "The file is not UTF-8; to match other text than ASCII, name its encoding.\n" + hint
		}
		return fmt.Errorf("%w.\n%s", err, hint)
	}
	if err != nil {
		return err
	}
	if d.known == stale {
		d.note = " It had changed since it was read, and those changes were kept."
	}
	d.replacements += n
	d.Data, err = c.encode(now, d.Data)
	return err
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
		// The tools' own change does not count as somebody else's.
		for _, path := range append(d.Path.HardLinks(), d.Path.Real()) {
			switch {
			case d.Delete:
				t.seen.forget(path)
			case d.rewritten || d.known == fully:
				t.seen.show(path, int64(len(d.Data)), d.Data, d.codec, wholeFile)
			case d.known == partly:
				t.seen.show(path, int64(len(d.Data)), d.Data, d.codec, stretch{})
			}
		}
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
		return fmt.Sprintf("Edited %s (%s).%s%s", d.name, text.Count(d.replacements, "replacement"), d.note, d.linksNote())
	}
	return fmt.Sprintf("Replaced %s (%s).%s%s", d.name, size(int64(len(d.Data))), d.note, d.linksNote())
}

func (d *draft) linksNote() string {
	switch others := d.Path.HardLinks(); {
	case len(others) > 0:
		return " Its hard links changed too: " + text.List(others) + "."
	case d.Before.Names > 1:
		return " It had hard links that you cannot write. It is now a file of its own, and they keep the old content."
	}
	return ""
}
