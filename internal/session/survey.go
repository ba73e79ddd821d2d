package session

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"belay/internal/session/transcript"
	"belay/internal/text"
	gittool "belay/internal/tools/git"
)

const (
	// surveyWait is how long the first request waits for git.
	surveyWait = time.Second
	// surveyBytes bounds each of the survey's two lists.
	surveyBytes = 500
)

// takeSurvey notes, before a conversation's first message, what a newcomer would see. It
// is stored, since the system prompt has it and must be the same after a resume.
func (s *Session) takeSurvey(ctx context.Context) error {
	if len(s.log.Messages()) > 0 {
		return nil
	}
	var b strings.Builder
	if dir, err := s.toolkit.workspace.ForRead("."); err == nil {
		entries, _, _ := s.toolkit.workspace.Entries(dir) // the model can look for itself
		var names, dotted []string
		for _, e := range entries {
			name := e.Name()
			if e.IsDir() {
				name += "/"
			}
			if name[0] != '.' {
				names = append(names, name)
			} else if name != ".git/" {
				dotted = append(dotted, name)
			}
		}
		b.WriteString("Top of the tree: " + briefly(append(names, dotted...)) + "\n")
	}
	return s.log.Append(transcript.Record{Type: transcript.TypeSurvey, Text: b.String() + s.surveyGit(ctx)})
}

func (s *Session) surveyGit(ctx context.Context) string {
	if s.checkout.Policy().Git().Dir == "" {
		return "Not a git repository.\n"
	}
	first, cancel := context.WithTimeout(ctx, surveyWait)
	defer cancel()
	branch, changes, err := gittool.Overview(first, s.checkout.Sandbox, s.gate.Rules.Hides)
	uncommitted := briefly(changes)
	if err != nil {
		second, cancel := context.WithTimeout(ctx, surveyWait/4)
		defer cancel()
		branch, _ = s.checkout.Sandbox.Git().Ask(second, "branch", "--show-current")
		branch, uncommitted = cmp.Or(branch, "not known"), "not known, since git was slow or failed; run git status"
	}
	return fmt.Sprintf("Git branch: %s\nUncommitted: %s\n", text.Shorten(text.SafeLine(branch), 200), uncommitted)
}

// briefly lists items on one line of about surveyBytes.
func briefly(items []string) string {
	line := ""
	for i, item := range items {
		if item = text.SafeLine(item); len(line)+len(item) > surveyBytes {
			return fmt.Sprintf("%sand %d more", line, len(items)-i)
		}
		line += item + ", "
	}
	if line == "" {
		return "nothing"
	}
	return strings.TrimSuffix(line, ", ")
}
