package event

import (
	"encoding/json"

	"belay/internal/llm"
)

// An Outcome says how a turn ended.
type Outcome string

// The outcomes.
const (
	Success       Outcome = "success"
	Failure       Outcome = "error"
	LimitExceeded Outcome = "limit_exceeded"
	Interrupted   Outcome = "interrupted"
)

// A Report sums up a turn. Its JSON form is --output-format json.
type Report struct {
	SessionID  string    `json:"session_id"`
	Outcome    Outcome   `json:"outcome"`
	Result     string    `json:"result"`
	Error      *string   `json:"error"`
	Turns      int       `json:"turns"`
	ToolCalls  int       `json:"tool_calls"`
	Usage      llm.Usage `json:"usage"`
	Denials    []Denial  `json:"denials"`
	DurationMS int64     `json:"duration_ms"`

	// JudgeUsage is what the verdicts cost, which Usage leaves out.
	JudgeUsage llm.Usage `json:"judge_usage"`
	// CostUSD is what all the turn's replies cost, the judge's too, and SessionCostUSD
	// is the same since the session began. Each is nil if a part has no known price.
	CostUSD        *float64 `json:"cost_usd"`
	SessionCostUSD *float64 `json:"session_cost_usd"`
	Changes        *Changes `json:"changes,omitempty"`
	// Structured is Result as a value, when it had to match a schema.
	Structured json.RawMessage `json:"structured_output,omitempty"`
	// Worktree and Branch say where the work is, under --worktree.
	Worktree string `json:"worktree,omitempty"`
	Branch   string `json:"branch,omitempty"`

	// Err is the cause behind Error, from which the exit code follows.
	Err error `json:"-"`
}

// A Denial is a call that the gate refused.
type Denial struct {
	Tool    string `json:"tool"`
	Summary string `json:"summary"`
	Stage   Stage  `json:"stage"`
	Reason  string `json:"reason"`
}

// A Stage is a step of the gate that can refuse a call.
type Stage string

// The stages, in the gate's order.
const (
	StageOffer      Stage = "not_offered"
	StageHook       Stage = "hook"
	StagePolicy     Stage = "policy"
	StageRule       Stage = "rule"
	StageJudge      Stage = "judge"
	StageApproval   Stage = "approval"
	StageCheckpoint Stage = "checkpoint"
)
