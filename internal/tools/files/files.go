// Package files provides the Read, Write, Edit, Patch, Grep and Glob tools.
package files

import (
	"encoding/json"
	"fmt"
	"strings"

	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/workspace"
)

const (
	// maxTextBytes bounds the text of one result.
	maxTextBytes = 64 << 10
	// maxLineBytes bounds one line of a file in a hint.
	maxLineBytes = 2000
	maxEditBytes = workspace.MaxFileBytes
)

type toolset struct {
	w    *workspace.Workspace
	seen seenFiles
}

// Tools returns the file tools, which share one record of what has been read.
//
// For a cell, Result.Data holds a string or a NoText from Read, a []Match from
// Grep and a []string from Glob.
func Tools(w *workspace.Workspace) []tool.Tool {
	t := &toolset{w: w}
	const (
		path    = `"file_path":{"type":"string"}`
		content = `"content":{"type":"string"}`
		edit    = `"old_string":{"type":"string"},"new_string":{"type":"string"},"replace_all":{"type":"boolean"}`
		search  = `"pattern":{"type":"string"},"path":{"type":"string"}`
		lines   = `"offset":{"type":"integer"},"limit":{"type":"integer"}`
		// encoding is advertised for Read alone, since a change keeps the one that a file was read with.
		encoding = `,"encoding":{"type":"string"}`
		read     = path + "," + lines + `,"pages":{"type":"string","description":"Of a PDF, as in 1-5"}` + encoding
		grep     = search + `,"glob":{"type":"string"},"ignore_case":{"type":"boolean"},"context":{"type":"integer"},"multiline":{"type":"boolean"},` +
			`"output_mode":{"type":"string","enum":["content","files_with_matches","count"]},` + lines
	)
	edits := func(more string) string {
		return `"edits":{"type":"array","items":` + object(path+","+content+","+edit+`,"delete":{"type":"boolean"}`+more, "file_path") + `}`
	}
	accepts := func(properties string, required ...string) json.RawMessage {
		return json.RawMessage(object(properties, required...))
	}
	return []tool.Tool{{
		ToolSpec: spec("Read", "Read a text file with numbered lines, an image, a PDF or a notebook, or list a directory. offset is the first line (from 1) and limit the number of lines (default 2000). encoding, such as gbk, is for a file that is not UTF-8.", read, "file_path"),
		Accepts:  accepts(read+`,"column":{"type":"integer"}`, "file_path"), Parallel: true, Plan: tool.Planner(t.planRead),
	}, {
		ToolSpec: spec("Write", "Create a file and its parent directories, or replace one that you have read whole. To change part of a file, use Edit.", path+","+content, "file_path", "content"),
		Accepts:  accepts(path+","+content+encoding, "file_path", "content"), Mutating: true, Plan: tool.Planner(t.planOne),
	}, {
		ToolSpec: spec("Edit", "Replace exact text in a file or a notebook's cell. old_string must match once, unless replace_all is set; leave out Read's line numbers. Encoding and line ends are kept.", path+","+edit, "file_path", "old_string", "new_string"),
		Accepts:  accepts(path+","+edit+encoding, "file_path", "old_string", "new_string"), Mutating: true, Plan: tool.Planner(t.planOne),
	}, {
		ToolSpec: spec("Patch", "Change several files, all or none. Each edit is the arguments of a Write or an Edit, or file_path with delete: true. They apply in order.", edits(""), "edits"),
		Accepts:  accepts(edits(encoding), "edits"), Mutating: true, Plan: tool.Planner(t.planPatch),
	}, {
		ToolSpec: spec("Grep", "Search lines for a regular expression (RE2) in a file or directory. glob filters files, as in *.{ts,tsx}. context adds lines around a match. Skips ignored and binary files.", grep, "pattern"),
		Accepts:  accepts(grep+`,"before":{"type":"integer"},"after":{"type":"integer"},"only_matching":{"type":"boolean"},"type":{"type":"string"}`, "pattern"),
		Parallel: true, Plan: tool.Planner(t.planGrep),
	}, {
		ToolSpec: spec("Glob", "List the files below path that match a pattern such as **/*.go. Skips ignored files.", search, "pattern"),
		Parallel: true, Plan: tool.Planner(t.planGlob),
	}}
}

// room is how many bytes of text a result may have: an eighth of the model's window at most.
func room(c tool.Call) int {
	if c.Window == 0 {
		return maxTextBytes
	}
	return min(max(c.Window/2, 4<<10), maxTextBytes)
}

func spec(name, description, properties string, required ...string) llm.ToolSpec {
	return llm.ToolSpec{Name: name, Description: description, Schema: json.RawMessage(object(properties, required...))}
}

func object(properties string, required ...string) string {
	return `{"type":"object","properties":{` + properties + `},"required":["` + strings.Join(required, `","`) + `"]}`
}

// showLine makes a line of a file fit to be shown in a hint.
func (t *toolset) showLine(line string) string {
	if len(line) > maxLineBytes {
		// The margin lets the redactor see whole a value that the cut would split.
		if whole := t.w.RedactAround(text.Head(line, maxTextBytes), 0, maxLineBytes); len(whole) > maxLineBytes {
			line = text.Head(whole, maxLineBytes) + "… [line cut]"
		}
	}
	return text.Valid(line)
}

func size(n int64) string {
	switch {
	case n >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(n)/(1<<30))
	case n >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
	case n >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	}
	return text.Count(int(n), "byte")
}
