// Package gate is the one path from a tool call to an effect. The model, its
// subagents and its Python cells all go through it.
//
// A [Gate] belongs to a session. It takes each call through these steps, and any
// of them can refuse it:
//
//  1. The arguments are repaired and checked, and the PreToolUse hooks see them.
//  2. The tool says what the call would do, and applies the policy.
//  3. The rules say how much consent that needs.
//  4. The [Judge] examines a shell command.
//  5. The [Person] is asked, if consent is still missing.
//  6. A checkpoint is taken, and the call runs.
//
// The result is then redacted, and the PostToolUse hooks see it.
//
// A [Scope] is the authority of one caller: its tools and its [Mode]. A [Batch]
// runs the calls of one reply of the model. A [Turn] is what all callers share
// from one prompt to the answer.
package gate
