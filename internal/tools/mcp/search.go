package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/tool"
)

const (
	// Past either of these, the model gets the tools' names, and loads what it needs.
	maxEagerTools = 40
	maxEagerBytes = 32 << 10
	// With the search tool's own words, these two stay under 8 kB.
	namesBudget        = 5600
	instructionsBudget = 1500
	maxLoaded          = 8 // by one search for words
)

func tooMany(tools []tool.Tool) bool {
	size := 0
	for _, t := range tools {
		size += len(t.Name) + len(t.Description) + len(t.Schema)
	}
	return len(tools) > maxEagerTools || size > maxEagerBytes
}

// load has a tool's schema sent with each request from now on.
func (s *Set) load(name string) { s.loaded.Store(name, true) }

// withSearch defers the tools that have not been loaded, and adds the tool that loads them.
func (s *Set) withSearch(all []tool.Tool) []tool.Tool {
	tools := []tool.Tool{s.searchTool(all)}
	for _, t := range all {
		_, loaded := s.loaded.Load(t.Name)
		t.Deferred = !loaded
		tools = append(tools, t)
	}
	return tools
}

func (s *Set) searchTool(all []tool.Tool) tool.Tool {
	type args struct{ Query string }
	spec := llm.ToolSpec{
		Name: "ToolSearch",
		Description: "Load MCP tools, so that you can call them. query holds their names, or words to search their descriptions for. " +
			"A name is its server's prefix and one of the words after that:\n" + index(all),
		Schema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`),
	}
	return tool.Tool{ToolSpec: spec, Parallel: true, Plan: tool.Planner(func(_ tool.Call, a args) (tool.Action, error) {
		return tool.Action{Effect: tool.Effect{Summary: a.Query}, Run: func(context.Context, tool.Permit) (tool.Result, error) {
			return tool.Result{Text: s.bound(s.loadFound(search(all, a.Query)))}, nil
		}}, nil
	})}
}

func (s *Set) loadFound(found []tool.Tool) string {
	var b strings.Builder
	for _, t := range found {
		s.load(t.Name)
		fmt.Fprintf(&b, "Loaded %s: %s\n%s\n\n", t.Name, t.Description, t.Schema)
	}
	for _, srv := range s.servers {
		// The system prompt may have only their start.
		if whole := srv.offer.Load().instructions; whole != "" && slices.ContainsFunc(found, func(t tool.Tool) bool { return t.Server == srv.Name }) && !srv.introduced.Swap(true) {
			fmt.Fprintf(&b, "The server %s says of its tools:\n%s\n\n", srv.Name, whole)
		}
	}
	return cmp.Or(strings.TrimSpace(b.String()), "No tool matches. Try other words, or a name from the list.")
}

func shortName(t tool.Tool) string { return strings.TrimPrefix(t.Name, plainName(t.Server, "")) }

// index lists the tools' names by server, within namesBudget. Each server gets its turn.
func index(all []tool.Tool) string {
	var servers []string
	names := map[string][]string{}
	for _, t := range all {
		if names[t.Server] == nil {
			servers = append(servers, t.Server)
		}
		names[t.Server] = append(names[t.Server], shortName(t))
	}
	const perServer = len(":  and 1000 more\\n")
	room, shown := namesBudget, map[string]int{}
	for _, server := range servers {
		room -= len(plainName(server, "")) + perServer
	}
	for i, added := 0, true; added; i++ {
		added = false
		for _, server := range servers {
			if shown[server] == i && i < len(names[server]) && len(names[server][i]) < room {
				room, shown[server], added = room-len(names[server][i])-1, i+1, true
			}
		}
	}
	var b strings.Builder
	for _, server := range servers {
		fmt.Fprintf(&b, "%s: %s", plainName(server, ""), strings.Join(names[server][:shown[server]], " "))
		if more := len(names[server]) - shown[server]; more > 0 {
			fmt.Fprintf(&b, " and %d more", more)
		}
		b.WriteString("\n")
	}
	return b.String()
}

// search returns the tools that query names, or else those that fit its words best.
func search(all []tool.Tool, query string) (found []tool.Tool) {
	words := strings.FieldsFunc(strings.ToLower(text.Head(query, 4<<10)), func(r rune) bool { return strings.ContainsRune(" \t\n,:;\"'", r) })
	scores, known := map[string]int{}, map[string]bool{"select": true}
	var named []tool.Tool
	for _, t := range all {
		name, short, about := strings.ToLower(t.Name), strings.ToLower(shortName(t)), strings.ToLower(t.Description)
		if slices.Contains(words, name) || slices.Contains(words, short) {
			named, known[name], known[short] = append(named, t), true, true
			continue
		}
		for _, word := range words {
			if strings.Contains(name, word) {
				scores[t.Name] += 3
			} else if strings.Contains(about, word) {
				scores[t.Name]++
			}
		}
		if scores[t.Name] > 0 {
			found = append(found, t)
		}
	}
	if !slices.ContainsFunc(words, func(word string) bool { return !known[word] }) {
		return named
	}
	slices.SortStableFunc(found, func(a, b tool.Tool) int { return scores[b.Name] - scores[a.Name] })
	return append(named, found[:min(len(found), max(maxLoaded-len(named), 0))]...)
}
