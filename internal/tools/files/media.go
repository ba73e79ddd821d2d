package files

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"belay/internal/llm"
	"belay/internal/media"
	"belay/internal/safefile"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/tools/files/pdf"
)

const (
	// A PDF within these is sent as a document, whose pages cost about pageTokens each.
	maxDocumentPages = 20
	maxDocumentBytes = 5 << 20
	pageTokens       = 2000
	// maxPages bounds the pages of one call.
	maxPages = 100
)

func readImage(f *safefile.File, name string) (tool.Result, error) {
	data, err := readUpTo(f, name, media.MaxBytes)
	if err != nil {
		return tool.Result{}, err
	}
	part, err := media.Image(name, data)
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Result{Text: "[" + part.Text + "]", Parts: []llm.Part{part}, Data: NoText{name + " is an image"}}, nil
}

func readUpTo(f *safefile.File, name string, limit int64) ([]byte, error) {
	if f.Info.Size() > limit {
		return nil, fmt.Errorf("%s is %s, over the limit of %s; make a smaller copy first", name, size(f.Info.Size()), size(limit))
	}
	return f.ReadAll(limit)
}

func (t *toolset) readPDF(ctx context.Context, f *safefile.File, name string, a readArgs) (tool.Result, error) {
	first, last, err := pageRange(a.Pages)
	if err != nil {
		return tool.Result{}, err
	}
	data, err := readUpTo(f, name, pdf.MaxBytes)
	if err != nil {
		return tool.Result{}, err
	}
	doc, err := pdf.Read(ctx, data, first, min(last, first+maxPages-1))
	if err != nil {
		return tool.Result{}, fmt.Errorf("the PDF %s cannot be read: %w. A program such as pdftotext may read it", name, err)
	}
	about := fmt.Sprintf("[%s: a PDF of %s]", name, text.Count(doc.Count, "page"))
	if first > doc.Count {
		return tool.Result{}, fmt.Errorf("%s has no page %d", about, first)
	}
	var b strings.Builder
	for i, page := range doc.Pages {
		if strings.TrimSpace(page) == "" {
			page = "[It has no text. To see it, render it to an image, as with pdftoppm, and read that.]"
		}
		fmt.Fprintf(&b, "[Page %d]\n%s\n", first+i, page)
	}
	if next := first + len(doc.Pages); next <= min(last, doc.Count) {
		fmt.Fprintf(&b, "[Go on with pages %d-.]\n", next)
	}
	content := b.String()
	shown, _, err := t.page(ctx, strings.NewReader(content), a, int64(len(data)))
	// The redactor cannot change a document, so one with a secret goes as text.
	fits := doc.Count <= maxDocumentPages && len(data) <= maxDocumentBytes && (a.call.Window == 0 || doc.Count*pageTokens < a.call.Window/4)
	if !fits || a.Pages != "" || a.Offset+a.Limit > 0 || t.w.Redact(content) != content || t.w.Redact(string(data)) != string(data) {
		return tool.Result{Text: about + "\n" + shown, Data: content}, err
	}
	return tool.Result{Text: about, Parts: []llm.Part{llm.NewMedia(name, llm.PDF, data, shown, doc.Count*pageTokens)}, Data: content}, err
}

// pageRange reads "3", "1-5" or "6-". An empty one is every page.
func pageRange(pages string) (first, last int, err error) {
	if pages = strings.ReplaceAll(pages, " ", ""); pages == "" {
		return 1, math.MaxInt32, nil
	}
	from, to, isRange := strings.Cut(pages, "-")
	if !isRange {
		to = from
	} else if to == "" {
		to = strconv.Itoa(math.MaxInt32)
	}
	first, errFirst := strconv.Atoi(from)
	last, errLast := strconv.Atoi(to)
	if errors.Join(errFirst, errLast) != nil || first < 1 || last < first || last > math.MaxInt32 {
		return 0, 0, fmt.Errorf("pages must be like 3 or 1-5, not %.40q", pages)
	}
	return first, last, nil
}
