package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const (
	defaultLines = 2000
	// maxWholeBytes is the size up to which a file is read whole. A larger one is
	// streamed, and has no exact text for a cell.
	maxWholeBytes = 16 << 20
	// maxScanBytes bounds the way to the first line, and maxLineScan that to the
	// end of a line that is shown.
	maxScanBytes = 4 << 30
	maxLineScan  = 32 << 20
)

// NoText is the Data of a Read that answered but cannot give the exact text.
type NoText struct {
	Reason string `json:"error"`
}

func (n NoText) Error() string { return n.Reason }

type readArgs struct {
	FilePath string `json:"file_path"`
	Offset   int    `json:"offset"`
	Limit    int    `json:"limit"`
}

func (t *toolset) planRead(_ tool.Call, a readArgs) (tool.Action, error) {
	p, err := t.w.ForRead(a.FilePath)
	switch {
	case err != nil:
		return tool.Action{}, err
	case p.IsDir():
		return tool.Action{}, fmt.Errorf("%s is a directory; list it with Glob", t.w.Rel(p.Real()))
	case a.Offset < 0 || a.Limit < 0:
		return tool.Action{}, errors.New("offset and limit cannot be negative; for the end of a file, use tail in Bash")
	}
	return tool.Action{
		Effect: tool.Effect{Summary: t.w.Rel(p.Names()[0]), Reads: p.Names()},
		Run:    func(ctx context.Context, _ tool.Permit) (tool.Result, error) { return t.read(ctx, p, a) },
	}, nil
}

func (t *toolset) read(ctx context.Context, p workspace.Path, a readArgs) (tool.Result, error) {
	f, err := t.w.OpenFile(p)
	if err != nil {
		return tool.Result{}, err
	}
	defer f.Close()
	name, total := t.w.Rel(p.Real()), f.Info.Size()

	var data []byte
	if total <= maxWholeBytes {
		data, err = f.ReadAll(2 * maxWholeBytes)
		total = int64(len(data))
	} else {
		data, err = io.ReadAll(io.LimitReader(f, text.HeadSize))
	}
	if err != nil {
		return tool.Result{}, err
	}
	whole := int64(len(data)) == total
	if whole {
		t.seen.read(p.Real(), total, data)
	} else {
		t.seen.read(p.Real(), total, nil)
	}
	content, err := decode(data)
	if err != nil {
		note := fmt.Sprintf("%s is a binary file (%s, %s), so it is not shown. Inspect it with Bash.", name, http.DetectContentType(data), size(total))
		return tool.Result{Text: note, Data: NoText{note}}, nil
	}

	var res tool.Result
	var source io.Reader
	if whole {
		source, res.Data = strings.NewReader(content), lineRange(content, a.Offset, a.Limit)
	} else {
		source = text.NewReader(io.MultiReader(bytes.NewReader(data), f))
		res.Data = NoText{fmt.Sprintf("%s is %s, over the limit of %s for exact text", name, size(total), size(maxWholeBytes))}
	}
	res.Text, err = t.page(ctx, bufio.NewReaderSize(source, maxTextBytes), a, total)
	return res, err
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

// page numbers the asked lines of r, as many as fit, and says how to go on.
func (t *toolset) page(ctx context.Context, r *bufio.Reader, a readArgs, total int64) (string, error) {
	first, limit := max(a.Offset, 1), a.Limit
	if limit == 0 {
		limit = defaultLines
	}
	before, err := skipLines(ctx, r, first-1, maxScanBytes)
	if errors.Is(err, errScanLimit) {
		return "", fmt.Errorf("line %d is more than %s into the file; use tail in Bash", first, size(maxScanBytes))
	}
	if err != nil {
		return "", err
	}
	var b strings.Builder
	undecoded := false
	for n := first; ; n++ {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", err
		}
		if n-first == limit || b.Len() > maxTextBytes-maxLineBytes-200 {
			fmt.Fprintf(&b, "[Lines %d-%d of a file of %s. Go on with offset %d.]\n", first, n-1, size(total), n)
			break
		}
		raw, err := r.ReadSlice('\n')
		line := string(raw)
		undecoded = undecoded || !errors.Is(err, bufio.ErrBufferFull) && !utf8.Valid(raw)
		fmt.Fprintf(&b, "%6d\t%s\n", n, t.showLine(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
		if errors.Is(err, bufio.ErrBufferFull) {
			_, err = skipLines(ctx, r, 1, maxLineScan)
		}
		if errors.Is(err, errScanLimit) {
			fmt.Fprintf(&b, "[Line %d is over %s long. Use Bash for the rest of the file.]\n", n, size(maxLineScan))
			break
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
	}
	if undecoded {
		b.WriteString("[The file is not UTF-8: each \uFFFD stands for one byte, which Edit keeps.]\n")
	}
	switch {
	case b.Len() > 0:
		return b.String(), nil
	case before == 0:
		return "[The file is empty.]", nil
	}
	return fmt.Sprintf("[The file has %s, so offset %d is past its end.]", text.Count(before, "line"), first), nil
}

var errScanLimit = errors.New("scan limit")

// skipLines passes over up to n lines in up to budget bytes, and counts them.
func skipLines(ctx context.Context, r *bufio.Reader, n int, budget int64) (skipped int, err error) {
	for open := 0; skipped < n; {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if budget <= 0 {
			return 0, errScanLimit
		}
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return skipped + open, nil
		} else if err != nil {
			return 0, err
		}
		b, _ := r.Peek(r.Buffered())
		end := len(b)
		if lines := bytes.Count(b, []byte{'\n'}); skipped+lines < n {
			skipped += lines
		} else {
			for end = 0; skipped < n; skipped++ {
				end += bytes.IndexByte(b[end:], '\n') + 1
			}
		}
		if open = 1; b[end-1] == '\n' {
			open = 0
		}
		budget -= int64(end)
		if _, err := r.Discard(end); err != nil {
			return 0, err
		}
	}
	return skipped, nil
}
