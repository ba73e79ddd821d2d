package session

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/gate/rules"
	"belay/internal/gate/shell"
	"belay/internal/llm"
	"belay/internal/session/prompts"
	"belay/internal/session/transcript"
	"belay/internal/tool"
	"belay/internal/workspace"
)

// loadLibrary reads a project's prompts as the model's own Read would: inside the grants,
// and never a secret or a file that a rule keeps from it.
func loadLibrary(cfg *config.Config, ws *workspace.Workspace, set *rules.Set, warn func(string)) *prompts.Library {
	ruled := len(cfg.Rules)+len(cfg.ClaudeRules) > 0
	return prompts.Load(cfg, func(path string, limit int64) ([]byte, error) {
		p, err := ws.ForRead(path)
		if err != nil {
			return nil, err
		}
		f, err := ws.OpenFile(p)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if ruled && slices.ContainsFunc(p.Names(), set.Hides) {
			return nil, fmt.Errorf("a rule keeps the model from reading %s", path)
		}
		return f.ReadAll(limit)
	}, warn)
}

func newRules(cfg *config.Config, c *checkout.Checkout) (*rules.Set, error) {
	var list []rules.Rule
	for i, r := range slices.Concat(cfg.Rules, cfg.ClaudeRules) {
		list = append(list, rules.Rule{
			Action: r.Action, Tool: r.Tool, Pattern: r.Pattern, Integrations: r.Integrations, Source: r.Source,
			Project: r.Origin == config.Project, Unordered: i >= len(cfg.Rules),
		})
	}
	return rules.New(list, c.Policy())
}

// Survey lists the files of the set-up that a session in c would find, used or not.
func Survey(cfg *config.Config, c *checkout.Checkout) ([]config.Found, error) {
	set, err := newRules(cfg, c)
	if err != nil {
		return nil, err
	}
	ws := workspace.Open(c.Policy(), workspace.Options{IsSecretFile: c.Sandbox.Guard().IsSecretFile})
	return slices.Concat(cfg.Found, loadLibrary(cfg, ws, set, nil).Found), nil
}

// usedPaths collects the files and directories that one conversation's calls have worked on.
type usedPaths struct {
	mu    sync.Mutex
	paths []string
}

// noter returns a gate.Scope's Ran, for commands that start in dir.
func (u *usedPaths) noter(dir string) func(tool.Effect) {
	return func(e tool.Effect) {
		paths := slices.Concat(e.Reads, e.Writes, namedBy(e.Command, dir))
		u.mu.Lock()
		defer u.mu.Unlock()
		u.paths = append(u.paths, paths...)
	}
}

func (u *usedPaths) take() (paths []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	paths, u.paths = u.paths, nil
	return paths
}

// namedBy guesses at the existing paths that a command works on.
func namedBy(command, dir string) (paths []string) {
	if command == "" {
		return nil
	}
	const maxWords = 64
	script, _ := shell.Parse(command, nil) // past the limits, nothing is named
	from := func(base, path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(base, path)
	}
	for _, c := range script.Commands {
		for _, word := range slices.Concat([]shell.Word{{Text: "."}}, c.Args, c.Writes) {
			if path := from(from(dir, c.Dir), word.Text); len(paths) < maxWords && path != dir && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	})
}

// tellNested adds the instructions that lie beside the paths just used. It goes by the
// conversation, so that those which a compaction or a rewind dropped come again.
func (s *Session) tellNested(log *transcript.Transcript, used *usedPaths) error {
	paths := used.take()
	if len(paths) == 0 {
		return nil
	}
	warnOnce := func(text string) {
		if _, told := s.warned.LoadOrStore(text, true); !told {
			s.warn(text)
		}
	}
	var news []string
	for _, doc := range s.library.Beside(paths, warnOnce) {
		heading := "[belay] Instructions from " + doc.Path + ", for the files there:\n"
		if !slices.ContainsFunc(log.Messages(), func(m *llm.Message) bool { return m.Role == llm.User && strings.Contains(m.Text, heading) }) {
			news = append(news, heading+doc.Text)
			s.Emit(event.Event{Type: event.Context, Source: "instructions", Name: "nested", Path: doc.Path})
		}
	}
	if news == nil {
		return nil
	}
	return log.Add(&llm.Message{Role: llm.User, Text: strings.Join(news, "\n\n")})
}
