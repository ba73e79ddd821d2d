package session

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"belay/internal/safefile"
	"belay/internal/session/transcript"
	"belay/internal/workspace"
)

// maxKept bounds the temporary files that are kept for one answer.
const maxKept = 20

// keepNamedFiles copies the temporary files that an answer names to where the person
// can open them. They do not see the session's /tmp, and it ends with the session.
func (s *Session) keepNamedFiles(answer string) {
	p := s.checkout.Policy()
	if !strings.Contains(answer, "/tmp/") && !strings.Contains(answer, "TMPDIR") {
		return
	}
	answer = strings.NewReplacer("$TMPDIR", p.TempDir(), "${TMPDIR}", p.TempDir()).Replace(answer)
	root := `(?:` + regexp.QuoteMeta(p.TempDir()) + `|/tmp)/`
	named := regexp.MustCompile("[`\"'](" + root + "[^`\"'\n]+)|(?:^|[^\\w.])(" + root + "[^\\s`\"'<>()\\[\\]*]+)")
	dir, kept := transcript.FilesDir(s.log.Path()), map[string]bool{}
	for _, m := range named.FindAllStringSubmatch(answer, maxKept) {
		name := filepath.Clean(strings.TrimRight(m[1]+m[2], ".,;:!?"))
		if kept[name] || !safefile.Within(name, p.TempDir()) && !safefile.Within(name, "/tmp") || !s.isTemporary(name) {
			continue
		}
		data, err := s.toolkit.workspace.ReadFile(name, workspace.MaxFileBytes)
		if err != nil {
			continue // It is gone, or no file.
		}
		if s.log.Path() == "" && len(kept) == 0 {
			dir, err = os.MkdirTemp("", "belay-files-")
		}
		kept[name] = true
		copied := filepath.Join(dir, "tmp", strings.TrimPrefix(strings.TrimPrefix(name, p.TempDir()), "/tmp"))
		if err == nil {
			err = safefile.WriteFile(copied, data, 0o600)
		}
		if err != nil {
			s.warn(name + " ends with the session, and could not be copied: " + err.Error())
		} else {
			s.notice(name + " is the sandbox's own; open " + copied)
		}
	}
}

// isTemporary reports whether the file that commands see at path ends with the session.
func (s *Session) isTemporary(path string) bool {
	p := s.checkout.Policy()
	temp, _ := p.Temp()
	return safefile.Within(p.HostPath(path), temp) || s.checkout.Sandbox.ReachesTemp(path)
}
