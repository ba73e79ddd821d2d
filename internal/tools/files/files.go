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
	// maxLineBytes bounds one line of a file in a result.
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
	)
	return []tool.Tool{
		{ToolSpec: spec("Read", "Read a text file, with numbered lines. offset is the first line (from 1) and limit the number of lines (default 2000).",
			path+`,"offset":{"type":"integer"},"limit":{"type":"integer"}`, "file_path"), Parallel: true, Plan: tool.Planner(t.planRead)},
		{ToolSpec: spec("Write", "Create or replace a whole file, making its parent directories. To change part of a file, use Edit.",
			path+","+content, "file_path", "content"), Mutating: true, Plan: tool.Planner(t.planOne)},
		{ToolSpec: spec("Edit", "Replace exact text in a file. old_string must match once, unless replace_all is set; leave out Read's line numbers. Encoding and line ends are kept.",
			path+","+edit, "file_path", "old_string", "new_string"), Mutating: true, Plan: tool.Planner(t.planOne)},
		{ToolSpec: spec("Patch", "Change several files, all or none. Each edit is the arguments of a Write or an Edit, or file_path with delete: true. They apply in order.",
			`"edits":{"type":"array","items":`+object(path+","+content+","+edit+`,"delete":{"type":"boolean"}`, "file_path")+`}`, "edits"), Mutating: true, Plan: tool.Planner(t.planPatch)},
		{ToolSpec: spec("Grep", "Search lines for a regular expression (RE2; (?i) ignores case) in a file or directory. glob filters files, as in *.{ts,tsx}. Skips ignored and binary files.",
			search+`,"glob":{"type":"string"}`, "pattern"), Parallel: true, Plan: tool.Planner(t.planGrep)},
		{ToolSpec: spec("Glob", "List the files below path that match a pattern such as **/*.go. Skips ignored files.",
			search, "pattern"), Parallel: true, Plan: tool.Planner(t.planGlob)},
	}
}

func spec(name, description, properties string, required ...string) llm.ToolSpec {
	return llm.ToolSpec{Name: name, Description: description, Schema: json.RawMessage(object(properties, required...))}
}

func object(properties string, required ...string) string {
	return `{"type":"object","properties":{` + properties + `},"required":["` + strings.Join(required, `","`) + `"]}`
}

// showLine makes a line of a file fit to be shown.
func (t *toolset) showLine(line string) string {
	if len(line) > maxLineBytes {
		// The margin lets the redactor see whole a value that the cut would split.
		if whole := t.w.Redact(text.Head(line, maxTextBytes)); len(whole) > maxLineBytes {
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
