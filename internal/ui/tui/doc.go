// Package tui is the interactive terminal interface of a session. It renders inline:
// finished output goes into the terminal's own scrollback and is forgotten, and only
// a small frame below it is ever drawn again.
//
// The model is Bubble Tea's, and ties these parts together:
//
//   - The screen lays text out and prints it.
//   - The feed turns the session's events into lines, and keeps the recent tool calls.
//   - The draft is the message being typed, with its history and completions.
//   - A form is a question that takes the draft's place, such as an approval.
//   - The work is the one slow job in progress: a turn, an undo, a compaction.
//
// All of them belong to Bubble Tea's goroutine. The session runs on others, and
// reaches them through one ordered mailbox.
package tui
