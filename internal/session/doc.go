// Package session wires the parts into one working agent, and is all that a user
// interface needs in order to drive it: the terminal, a headless run or an editor.
//
// A [Session] is one conversation in one checkout. A turn is the work on one prompt,
// up to the model's answer. To steer is to add a message to a running turn. A note is
// something that belay tells the model with its next message. The log is the stored
// conversation.
//
// An interface calls the session's methods, which return data and no layout. It gets
// what happens as events, through [Options.Sink], and answers approvals as the
// [Person]. The sink is called with no lock held, so it may call any method that
// does not have to wait for the turn to end.
package session
