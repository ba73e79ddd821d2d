package files

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"belay/internal/llm"
)

// document makes a PDF with one line of text on each page.
func document(lines ...string) string {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"}
	kids := ""
	for _, line := range lines {
		stream := "BT /F 12 Tf 9 99 Td (" + line + ") Tj ET"
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects, fmt.Sprintf("<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>", len(objects)+2),
			fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(stream), stream))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(lines), kids)
	body, table := "%PDF-1.4\n", fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(body))
		body += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%s%strailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", body, table, len(objects)+1, len(body))
}

func TestReadPDF(t *testing.T) {
	whole := document("first page", "second page")
	r := newRig(t, map[string]string{"a.pdf": whole, "cut.pdf": whole[:200], "secret.pdf": document(token),
		"cycle.pdf": strings.Replace(whole, "Kids[4", "Kids[2", 1)})
	if parts := r.ok("Read", args{"file_path": "a.pdf"}, "2 pages").Parts; len(parts) != 1 || parts[0].MediaType != llm.PDF || !strings.Contains(parts[0].Text, "second page") {
		t.Errorf("parts: %v", parts)
	}
	if res := r.ok("Read", args{"file_path": "a.pdf", "pages": "2"}, "second page"); res.Parts != nil || strings.Contains(res.Text, "first") {
		t.Errorf("page 2: %s", res.Text)
	}
	if r.ok("Read", args{"file_path": "secret.pdf"}).Parts != nil {
		t.Error("a document with a secret would pass the redactor")
	}
	r.fails("Read", args{"file_path": "a.pdf", "pages": "3-"}, "no page 3")
	r.fails("Read", args{"file_path": "cut.pdf"}, "damaged")
	r.fails("Read", args{"file_path": "cycle.pdf"}, "no end")
	r.fails("Write", args{"file_path": "a.pdf", "content": "first page"}, "not read it")
}

const book = `{
 "cells": [
  {"cell_type": "markdown", "source": "# Title"},
  {
   "cell_type": "code",
   "outputs": [{"traceback": ["\u001b[31mValueError\u001b[0m"]}, {"data": {"image/png": "AAAA\n", "text/plain": ["<Figure>"]}}],
   "source": [
    "x = \"a\"\n",
    "print(x)"
   ]
  }
 ]
}
`

func TestNotebook(t *testing.T) {
	r := newRig(t, map[string]string{"n.ipynb": book})
	if res := r.ok("Read", args{"file_path": "n.ipynb"}, "[Cell 2: code]", "\tx = \"a\"\n", "\tValueError\n", "<Figure>"); len(res.Parts) != 1 {
		t.Errorf("%d plots", len(res.Parts))
	}
	r.fails("Write", args{"file_path": "n.ipynb", "content": "# Title"}, "only part")
	r.ok("Edit", args{"file_path": "n.ipynb", "old_string": "\"a\"\nprint", "new_string": "\"<b>\"\ny = 1\nprint"})
	r.holds("n.ipynb", strings.Replace(book, `\"a\"\n",`, `\"<b>\"\n",`+"\n"+`    "y = 1\n",`, 1))
	r.ok("Read", args{"file_path": "n.ipynb", "encoding": "utf-8"}, `"cells"`)
}

func FuzzNotebookEdit(f *testing.F) {
	f.Add(book, "x", "\"\n")
	f.Fuzz(func(t *testing.T, content, old, new string) {
		if n := parseNotebook("n.ipynb", content); n != nil {
			n.render(true)
			if got, _, err := replaceInAny("n.ipynb", content, old, new, true); err == nil && !json.Valid([]byte(got)) {
				t.Errorf("the edit broke the JSON: %s", got)
			}
		}
	})
}
