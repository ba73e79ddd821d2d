package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"belay/internal/media"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/tools/files/pdf"
	"belay/internal/workspace"
)

// maxWholeBytes is the size up to which a file is read whole. A larger one is
// streamed, and has no exact text for a cell.
const maxWholeBytes = 16 << 20

// NoText is the Data of a Read that answered but cannot give the exact text.
type NoText struct {
	Reason string `json:"error"`
}

func (n NoText) Error() string { return n.Reason }

type readArgs struct {
	FilePath string `json:"file_path"`
	Offset   int    `json:"offset"`
	Limit    int    `json:"limit"`
	Column   int    `json:"column"`
	Encoding string `json:"encoding"`
	Pages    string `json:"pages"`

	call  tool.Call
	codec codec
}

func (t *toolset) planRead(c tool.Call, a readArgs) (tool.Action, error) {
	p, err := t.w.ForRead(a.FilePath)
	if err != nil {
		return tool.Action{}, err
	}
	if min(a.Offset, a.Limit, a.Column) < 0 {
		return tool.Action{}, errors.New("offset, limit and column cannot be negative; for the end of a file, use tail in Bash")
	}
	a.call = c
	a.codec, err = lookUp(a.Encoding)
	return tool.Action{
		Effect: tool.Effect{Summary: t.w.Rel(p.Names()[0]), Reads: p.Names()},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			if p.IsDir() {
				return t.list(p, a)
			}
			res, err := t.read(ctx, p, a)
			return res, t.suggest(ctx, p, err)
		},
	}, err
}

func (t *toolset) read(ctx context.Context, p workspace.Path, a readArgs) (tool.Result, error) {
	f, err := t.w.OpenFile(p)
	if err != nil {
		return tool.Result{}, err
	}
	defer f.Close()
	name, total := t.w.Rel(p.Real()), f.Info.Size()
	data, err := io.ReadAll(io.NewSectionReader(f, 0, text.HeadSize))
	switch {
	case err != nil:
		return tool.Result{}, err
	case pdf.Is(data) && a.Encoding == "":
		return t.readPDF(ctx, f, name, a)
	case a.Pages != "":
		return tool.Result{}, fmt.Errorf("pages is for a PDF, and %s is none; use offset and limit", name)
	case media.IsImage(data) && !utf8.Valid(data):
		return readImage(f, name)
	case total > maxWholeBytes && a.codec.encoding != nil:
		return tool.Result{}, fmt.Errorf("%s is over %s, the limit with an encoding; use iconv in Bash", name, size(maxWholeBytes))
	case total <= maxWholeBytes:
		if data, err = f.ReadAll(2 * maxWholeBytes); err != nil {
			return tool.Result{}, err
		}
		total = int64(len(data))
	}
	c, err := t.codecFor(p.Real(), data, a.codec)
	if err != nil {
		return tool.Result{}, err
	}
	content, err := c.decode(data)
	if err != nil {
		note := fmt.Sprintf("%s is a binary file (%s, %s), so it is not shown. Inspect it with Bash; if it is UTF-16 with no byte order mark, name the encoding utf-16le or utf-16be.",
			name, http.DetectContentType(data), size(total))
		return tool.Result{Text: note, Data: NoText{note}}, nil
	}

	var res tool.Result
	var source io.Reader = strings.NewReader(content)
	whole := int64(len(data)) == total
	if whole {
		res.Data = lineRange(content, a.Offset, a.Limit)
	} else {
		source = text.NewReader(f)
		res.Data = NoText{fmt.Sprintf("%s is %s, over the limit of %s for exact text", name, size(total), size(maxWholeBytes))}
	}
	book := parseNotebook(name, content)
	if book != nil && a.Encoding == "" {
		var cells string
		cells, res.Parts = book.render(a.Offset <= 1)
		source = strings.NewReader(cells)
	}
	var shown stretch
	if res.Text, shown, err = t.page(ctx, source, a, total); err != nil {
		return res, err
	}
	switch {
	case a.call.InCell && whole && res.Data == content:
		shown, res.Parts = wholeFile, nil
	case a.call.InCell || book != nil && a.Encoding == "":
		shown = stretch{}
	}
	if c.encoding != nil && !c.keeps(data) {
		res.Text += "[Some bytes are not valid " + c.name + ", so the encoding may be another.]\n"
	}
	t.seen.show(p.Real(), total, data, c, shown)
	return res, nil
}

// list shows a directory as ls would, ignored files included.
func (t *toolset) list(p workspace.Path, a readArgs) (tool.Result, error) {
	entries, hidden, err := t.w.Entries(p)
	if err != nil {
		return tool.Result{}, err
	}
	lines := make([]string, len(entries))
	for i, e := range entries {
		if lines[i] = e.Name(); e.IsDir() {
			lines[i] += "/"
		}
	}
	content := cmp.Or(listing(lines, len(lines), max(a.Offset-1, 0), cmp.Or(a.Limit, shownPaths), room(a.call), "entries", 1), "[No entries.]\n")
	if hidden > 0 {
		content += fmt.Sprintf("[Not listed: %d that are secret, or hidden by a rule.]\n", hidden)
	}
	return tool.Result{Text: content, Data: NoText{t.w.Rel(p.Real()) + " is a directory; list it with Glob"}}, nil
}

// lineRange returns the lines of text from offset on: limit of them, or all.
func lineRange(text string, offset, limit int) string {
	skip := func(s string, lines int) string {
		for ; lines > 0 && s != ""; lines-- {
			_, s, _ = strings.Cut(s, "\n")
		}
		return s
	}
	if text = skip(text, offset-1); limit > 0 {
		text = text[:len(text)-len(skip(text, limit))]
	}
	return text
}
