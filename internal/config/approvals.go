package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path/filepath"

	"belay/internal/safefile"
	"belay/internal/text"
)

const (
	approvalVersion  = 1
	maxApprovalBytes = 8 << 20
)

// An approval is one "always allow". Each has a file of its own, so that
// sessions that run side by side lose none.
type approval struct {
	Version int    `json:"version"`
	Tool    string `json:"tool"`
	Exact   string `json:"exact"`
}

// Approvals are the "always allow" answers given in one checkout.
type Approvals struct{ dir string }

// Approvals returns the checkout's approvals.
func (p *Paths) Approvals() Approvals {
	return Approvals{filepath.Join(p.DataDir, "approvals", digest(p.checkout))}
}

func (a Approvals) path(tool, exact string) string {
	return filepath.Join(a.dir, digest(tool+"\x00"+exact)+".json")
}

// AllowAlways stores a person's approval of this very call in this project.
// exact is literal text, never a pattern.
func (a Approvals) AllowAlways(tool, exact string) error {
	return writeJSON(a.path(tool, exact), approval{approvalVersion, tool, exact})
}

// Approved reports whether AllowAlways has stored this very call.
func (a Approvals) Approved(tool, exact string) bool {
	text, err := text.Read(a.path(tool, exact), maxApprovalBytes)
	var stored approval
	return err == nil && json.Unmarshal([]byte(text), &stored) == nil && stored == approval{approvalVersion, tool, exact}
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:16])
}

func writeJSON(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return safefile.WriteFile(path, append(data, '\n'), 0o600)
}
