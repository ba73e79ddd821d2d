// Package hooks runs the user's commands at fixed points of a session, which are
// called events. The user's own hooks run outside the sandbox, and a project's inside it.
//
// A [Runner] holds a session's hooks. It gives each the [Input] as JSON on stdin,
// and merges their replies into one [Outcome]. Files, payloads and replies have the
// shape that Claude Code gives them, so that existing hooks work.
//
// A guard is a hook that blocks when it fails, as PreToolUse hooks do by default.
// A guard that belay cannot run as it was written stops belay from starting.
package hooks
