package config

import (
	"encoding/json"
	"path/filepath"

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

func (c *Config) approvalDir() string {
	return filepath.Join(c.DataDir, "approvals", digest(c.checkout))
}

func (c *Config) approvalPath(tool, exact string) string {
	return filepath.Join(c.approvalDir(), digest(tool+"\x00"+exact)+".json")
}

// AllowAlways stores a person's approval of this very call in this project.
// exact is literal text, never a pattern.
func (c *Config) AllowAlways(tool, exact string) error {
	return writeJSON(c.approvalPath(tool, exact), approval{approvalVersion, tool, exact})
}

// Approved reports whether AllowAlways has stored this very call.
func (c *Config) Approved(tool, exact string) bool {
	text, err := text.Read(c.approvalPath(tool, exact), maxApprovalBytes)
	var stored approval
	return err == nil && json.Unmarshal([]byte(text), &stored) == nil && stored == approval{approvalVersion, tool, exact}
}
