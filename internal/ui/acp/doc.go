// Package acp is the front end for editors. It speaks version 1 of the Agent Client
// Protocol, as the agent.
//
// The client is the editor. A thread is one session that the client has open.
//
// The client's file and terminal methods are never called: what they did would be
// outside the sandbox, and unknown to undo.
package acp
