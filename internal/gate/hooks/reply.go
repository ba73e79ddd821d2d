package hooks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"belay/internal/config"
	"belay/internal/host"
)

// A reply is a decision in belay's own form, Claude Code's, or both.
type reply struct {
	Permission        string          `json:"permission"`
	Reason            string          `json:"reason"`
	UpdatedInput      json.RawMessage `json:"updated_input"`
	AdditionalContext string          `json:"additional_context"`
	Continue          *bool           `json:"continue"`

	Decision      string `json:"decision"`
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Specific      struct {
		Permission        string          `json:"permissionDecision"`
		Reason            string          `json:"permissionDecisionReason"`
		UpdatedInput      json.RawMessage `json:"updatedInput"`
		AdditionalContext string          `json:"additionalContext"`
	} `json:"hookSpecificOutput"`
	// Misplaced is a decision that was meant for Specific.
	Misplaced string `json:"permissionDecision"`
}

// parseReply reads what a hook that exited 0 printed. message is for the user.
func parseReply(event string, stdout []byte) (out Outcome, message string, err error) {
	stdout = bytes.TrimSpace(bytes.TrimPrefix(stdout, []byte("\ufeff")))
	decision := stdout
	if event == PreToolUse && !bytes.HasPrefix(stdout, []byte("{")) {
		// A line of logging before the decision must not hide it.
		if i := bytes.Index(stdout, []byte("\n{")); i >= 0 {
			decision = stdout[i:]
		} else if bytes.Contains(stdout, []byte(`"permission`)) || bytes.Contains(stdout, []byte(`"decision"`)) {
			return out, "", errors.New("printed a broken decision: it must be one JSON object")
		}
	}
	if !bytes.HasPrefix(bytes.TrimSpace(decision), []byte("{")) {
		if event == SessionStart || event == UserPromptSubmit {
			out.Context = host.Clip(stdout, maxText)
		}
		return out, "", nil
	}
	var r reply
	if err = json.Unmarshal(decision, &r); err == nil {
		out, err = r.outcome(event)
	}
	if err != nil {
		return Outcome{}, "", fmt.Errorf("printed a broken decision: %w", err)
	}
	return out, host.Clip([]byte(r.SystemMessage), 1000), nil
}

func (r *reply) outcome(event string) (out Outcome, err error) {
	switch r.Decision {
	case "approve":
		r.Decision = config.Allow
	case "block":
		r.Decision = config.Deny
	}
	for _, permission := range []string{r.Permission, r.Specific.Permission, r.Misplaced, r.Decision} {
		if !slices.Contains([]string{"", config.Allow, config.Ask, config.Deny}, permission) {
			return out, fmt.Errorf("%.40q is not allow, ask or deny", permission)
		}
		merge(&out, Outcome{Permission: permission})
	}
	out.Block = out.Permission == config.Deny && event != SessionStart && event != ErrorOccurred
	out.Stop = r.Continue != nil && !*r.Continue
	out.Reason = cmp.Or(r.Specific.Reason, r.Reason)
	if out.Stop {
		out.Reason = cmp.Or(r.StopReason, out.Reason)
	}
	out.Reason = host.Clip([]byte(out.Reason), maxText)
	out.Context = host.Clip([]byte(lines(r.AdditionalContext, r.Specific.AdditionalContext)), maxText)
	if event != PreToolUse {
		out.Permission = ""
		return out, nil
	}
	for _, input := range []json.RawMessage{r.UpdatedInput, r.Specific.UpdatedInput} {
		if bytes.HasPrefix(input, []byte("{")) {
			out.UpdatedInput = input
		} else if input != nil && string(input) != "null" {
			return out, errors.New("the updated input is not an object")
		}
	}
	return out, nil
}
