// Package rules decides how much consent a call needs. It may deny a call, ask a
// person or waive a prompt. What a command can do once it runs is up to the sandbox.
//
// A [Rule] allows, asks about or denies the calls that match it. A [Set] holds the
// user's rules and the project's, and gives a [Decision] on each call. A command
// line is decided one simple command at a time, and the strictest answer wins.
//
// A command is elevated if it is in the built-in table of those that publish or
// destroy, such as git push. It then needs a person even with --auto, unless a
// literal rule allows it: one of the user's own, with no wildcard. To lend an
// integration is to give its credentials to one command line. A hole is a part of a
// command that is known only at run time, such as $x.
package rules
