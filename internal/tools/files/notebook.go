package files

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"belay/internal/llm"
	"belay/internal/text"
)

const (
	// maxOutputBytes bounds one output of a cell, and maxPlots the images of a notebook.
	maxOutputBytes = 4 << 10
	maxPlots       = 8
)

// A notebook is a Jupyter file of format 4.
type notebook struct {
	Cells []struct {
		Type    string `json:"cell_type"`
		Source  json.RawMessage
		Outputs []struct {
			Text, Traceback json.RawMessage
			Data            map[string]json.RawMessage
		}
	}
}

// parseNotebook returns nil for any other file.
func parseNotebook(name, content string) *notebook {
	var n notebook
	if !strings.HasSuffix(name, ".ipynb") || json.Unmarshal([]byte(content), &n) != nil || len(n.Cells) == 0 {
		return nil
	}
	return &n
}

// joined reads a notebook's text, which is a string or a list of them.
func joined(raw json.RawMessage, separator string) string {
	lines := []string{""}
	if json.Unmarshal(raw, &lines[0]) != nil {
		_ = json.Unmarshal(raw, &lines) // anything else has no text
	}
	return strings.Join(lines, separator)
}

// render shows the cells and their outputs.
func (n *notebook) render(withPlots bool) (_ string, plots []llm.Part) {
	var b strings.Builder
	b.WriteString("[A notebook, shown as cells. Edit changes a cell's text. For its JSON, name the encoding utf-8.]\n")
	for i, cell := range n.Cells {
		fmt.Fprintf(&b, "[Cell %d: %s]\n%s\n", i+1, cell.Type, joined(cell.Source, ""))
		for _, out := range cell.Outputs {
			var screen text.Screen
			shown := screen.Write(joined(out.Text, "")+joined(out.Traceback, "\n")+joined(out.Data["text/plain"], "")) + screen.Flush()
			if len(shown) > maxOutputBytes {
				shown = shown[:strings.LastIndexByte(shown[:maxOutputBytes], '\n')+1] + "[The rest of this output is left out.]"
			}
			label := strings.Join(append([]string{"Output"}, slices.Sorted(maps.Keys(out.Data))...), ", ")
			fmt.Fprintf(&b, "[%s]\n%s\n", label, strings.TrimSuffix(shown, "\n"))
			plot, err := base64.StdEncoding.DecodeString(joined(out.Data["image/png"], "") + joined(out.Data["image/jpeg"], ""))
			if withPlots && err == nil && len(plot) > 0 && len(plots) < maxPlots {
				plots = append(plots, llm.Part{Name: fmt.Sprintf("the output of cell %d", i+1), Data: plot})
			}
		}
	}
	return b.String(), plots
}

// replaceInAny is replace, and in a notebook looks first in the cells as Read shows them.
func replaceInAny(name, content, old, new string, all bool) (string, int, error) {
	n := parseNotebook(name, content)
	if n == nil {
		return replace(content, old, new, all)
	}
	var sources []string
	for _, cell := range n.Cells {
		sources = append(sources, joined(cell.Source, ""))
	}
	// No cell has a NUL, so no match spans two.
	const between = "\n\x00\n"
	cells, count, err := replace(strings.Join(sources, between), old, new, all)
	if miss, ok := errors.AsType[*mismatch](err); ok && len(miss.starts) == 0 && strings.Contains(toLF(content), toLF(old)) {
		if content, count, err = replace(content, old, new, all); err == nil && !json.Valid([]byte(content)) {
			err = errors.New("old_string is in no cell, and the change would break the notebook's JSON")
		}
		return content, count, err
	} else if ok {
		miss.text = strings.ReplaceAll(miss.text, "\x00", "-")
	}
	changed := strings.Split(cells, between)
	if err != nil {
		return "", 0, err
	} else if len(changed) != len(sources) {
		return "", 0, errors.New("old_string must be within one cell")
	}
	var b strings.Builder
	key := regexp.MustCompile(`"source"\s*:\s*`)
	for i, cell := range n.Cells {
		for found := len(cell.Source) == 0; !found; {
			at := key.FindStringIndex(content)
			if at == nil {
				return "", 0, errors.New("the notebook's cells cannot be found in its JSON")
			}
			b.WriteString(content[:at[1]])
			content, found = strings.CutPrefix(content[at[1]:], string(cell.Source))
		}
		if changed[i] != sources[i] {
			cell.Source = sourceLike(changed[i], cell.Source)
		}
		b.Write(cell.Source)
	}
	return b.String() + content, count, nil
}

// sourceLike writes a cell's text as JSON, laid out as its old text was.
func sourceLike(source string, old []byte) []byte {
	quote := func(s string) []byte {
		var out bytes.Buffer
		enc := json.NewEncoder(&out)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(s) // a string always encodes
		return bytes.TrimSpace(out.Bytes())
	}
	start, end := bytes.IndexByte(old, '"'), bytes.LastIndexByte(old, '"')
	switch {
	case start <= 0:
		return quote(source)
	case source == "":
		return []byte("[]")
	}
	var lines [][]byte
	for line := range strings.Lines(source) {
		lines = append(lines, quote(line))
	}
	return slices.Concat(old[:start], bytes.Join(lines, slices.Concat([]byte(","), old[1:start])), old[end+1:])
}
