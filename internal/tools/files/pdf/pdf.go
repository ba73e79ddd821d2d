// Package pdf takes the text out of a PDF, in a sealed process.
package pdf

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ledongthuc/pdf"

	"belay/internal/sandbox/sealed"
)

// MaxBytes is the size of the largest PDF.
const MaxBytes = 64 << 20

// The tree of pages is bounded, since it may have a cycle.
const maxDepth, maxNodes = 64, 100_000

const worker = sealed.Worker("pdf")

func init() { worker.Serve(work) }

// A Document is the text of some of a PDF's pages.
type Document struct {
	// Count is the number of pages in the file.
	Count int
	Pages []string
}

// Is reports whether a file that starts with head is a PDF.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte("%PDF-")) }

// Read returns those of the pages first to last, counted from 1, that exist.
func Read(ctx context.Context, data []byte, first, last int) (doc Document, err error) {
	out, err := worker.Run(ctx, data, strconv.Itoa(first), strconv.Itoa(last))
	if err == nil {
		err = json.Unmarshal(out, &doc)
	}
	return doc, err
}

func work(data []byte, args []string) ([]byte, error) {
	var first, last int
	if _, err := fmt.Sscan(strings.Join(args, " "), &first, &last); err != nil {
		return nil, err
	}
	doc, err := parse(data, first, last)
	if err != nil {
		return nil, err
	}
	return json.Marshal(doc)
}

func parse(data []byte, first, last int) (doc Document, err error) {
	defer func() {
		if fault := recover(); fault != nil { // the library's way to report most faults
			err = fmt.Errorf("it is damaged (%.200v)", fault)
		}
	}()
	// The library knows no version above 1.7, whose syntax 2.0 keeps.
	if bytes.HasPrefix(data, []byte("%PDF-2.")) {
		copy(data, "%PDF-1.7")
	}
	r, err := pdf.NewReader(bytes.NewReader(data), int64(len(data)))
	switch {
	case errors.Is(err, pdf.ErrInvalidPassword):
		return doc, errors.New("it needs a password")
	case err != nil:
		return doc, fmt.Errorf("it is damaged, or of a kind that belay does not know (%.200v)", err) //nolint:errorlint // only its text leaves the process
	}
	visits := 0
	var walk func(node pdf.Value, depth int)
	walk = func(node pdf.Value, depth int) {
		if visits++; depth > maxDepth || visits > maxNodes {
			panic("its tree of pages has no end")
		}
		if node.Key("Type").Name() == "Page" {
			if doc.Count++; first <= doc.Count && doc.Count <= last {
				doc.Pages = append(doc.Pages, pageText(pdf.Page{V: node}))
			}
			return
		}
		// A branch before or after the asked pages need not be opened.
		if count := int(node.Key("Count").Int64()); count > 0 && (doc.Count+count < first || doc.Count >= last) {
			doc.Count += count
			return
		}
		kids := node.Key("Kids")
		for i := range kids.Len() {
			walk(kids.Index(i), depth+1)
		}
	}
	if walk(r.Trailer().Key("Root").Key("Pages"), 0); doc.Count < 1 {
		return doc, errors.New("it has no pages")
	}
	return doc, nil
}

// pageText finds lines and words from where the glyphs stand, since a PDF need not have spaces.
func pageText(page pdf.Page) (text string) {
	defer func() {
		if recover() != nil {
			text = "[The text of this page cannot be extracted.]"
		}
	}()
	var b strings.Builder
	var before pdf.Text
	for _, glyph := range page.Content().Text {
		size := math.Abs(glyph.FontSize)
		gap := size / 6
		if before.W == 0 { // The font's widths are not known.
			gap = size * 1.2
		}
		switch {
		case strings.Trim(glyph.S, "\n\x00") == "":
			continue
		case b.Len() == 0:
		case math.Abs(glyph.Y-before.Y) > size/2:
			b.WriteByte('\n')
		case glyph.X-before.X-before.W > gap && glyph.S != " " && before.S != " ":
			b.WriteByte(' ')
		}
		b.WriteString(glyph.S)
		before = glyph
	}
	return b.String()
}
