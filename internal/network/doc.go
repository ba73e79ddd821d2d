// Package network answers one question, "may this host be reached?", and builds
// every HTTP transport that belay uses.
//
//   - The [Mode] is the user's setting, and [Rules] add the hosts that they allowed.
//     [Rules.Authorize] is the answer, for commands and tools alike.
//   - A [Dialer] connects where the model chose. It refuses a private address.
//   - [NewTransport] connects where the user chose: a model, an MCP server, GitHub.
//   - The proxy, [Serve], is the only way out of a sandbox that has an allowlist.
//     The user's proxy is the one that HTTPS_PROXY names; belay goes through it.
package network
