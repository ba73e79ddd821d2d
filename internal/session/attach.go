package session

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/gate"
	"belay/internal/llm"
	"belay/internal/session/prompts"
	"belay/internal/tool"
)

// maxAttached bounds the files that one prompt sends.
const maxAttached = 20

// compose returns the text of a prompt, with the output of its shell lines in place, and
// queues the files that words mention. Each is a call through the gate, as if the model had made it.
func (s *Session) compose(ctx context.Context, t *turn, prompt prompts.Expansion, words string) string {
	batch := s.gate.Batch(s.scope(t))
	defer batch.Close()
	call := func(name string, args map[string]string) tool.Result {
		encoded, _ := json.Marshal(args) // strings always encode
		t.promptCalls++
		return batch.Run(ctx, llm.ToolCall{ID: fmt.Sprintf("prompt-%d", t.promptCalls), Name: name, Args: string(encoded)})
	}
	text := prompt.Text(func(command string) string {
		return strings.TrimRight(call("Bash", map[string]string{"command": command, "reason": "a line of the custom command that the user started"}).Text, "\n")
	})
	var sent []string
	for _, mention := range prompts.Mentions(words) {
		path, isDir := s.mentioned(mention)
		switch {
		case path == "" || slices.Contains(sent, path) || !isDir && imagePaths(path) != nil: // an image is sent as one
			continue
		case len(sent) == maxAttached:
			s.warn(fmt.Sprintf("only the first %d mentioned files are sent; the model can read the others", maxAttached))
			return text
		case isDir:
			s.inbox.note("The user's message mentions the directory %s, which holds:\n%s", path, call("Glob", map[string]string{"pattern": "**", "path": path}).Text)
		default:
			args := map[string]string{"file_path": path}
			if strings.EqualFold(filepath.Ext(path), ".pdf") {
				args["pages"] = "1-" // its text
			}
			s.inbox.note("The user's message mentions %s. Read gave:\n%s", path, call("Read", args).Text)
		}
		sent = append(sent, path)
	}
	return text
}

// mentioned returns the path that a mention spells, or "" if there is nothing there.
func (s *Session) mentioned(mention string) (path string, isDir bool) {
	for _, name := range prompts.Spellings(mention) {
		full := name
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			full = filepath.Join(s.cfg.Home, rest)
		} else if !filepath.IsAbs(name) {
			full = filepath.Join(s.cfg.Dir, name)
		}
		if info, err := os.Stat(full); err == nil && strings.Trim(name, "./") != "" {
			return name, info.IsDir()
		}
	}
	return "", false
}

// wordsOf returns the text in which a mention counts: what the person or their command
// wrote, and no attachment.
func wordsOf(parts []llm.Part, prompt prompts.Expansion, isCommand bool) string {
	var words []string
	for _, p := range parts {
		if p.Name == "" {
			words = append(words, p.Text)
		}
	}
	if isCommand && len(words) == len(parts) {
		return prompt.Text(nil)
	}
	return strings.Join(words, "\n")
}

// scope is the model's own authority in a turn.
func (s *Session) scope(t *turn) gate.Scope {
	return gate.Scope{Tools: s.tools, Mode: s.mode, Turn: t.tally, Withheld: s.opts.Withheld, Ran: t.used.noter(s.cfg.Dir)}
}
