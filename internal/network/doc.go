// Package network answers one question, "may this go there?", and builds every
// HTTP transport that belay uses. docs/network.md gives the rules as users see them.
//
//   - The [Mode] is the user's setting, and [Rules] add the hosts that they allowed.
//   - The [Proxy] is the only way out of a sandbox that is guarded or has an
//     allowlist. It gets each connection with the [Command] that made it.
//   - A read is a request that only fetches, such as a GET. What reads carry out is
//     charged to the session's budget. Anything else is a [Question] for a person.
//   - A [Credential] is a secret that the proxy puts in place of a dummy.
//   - A [Dialer] connects where the model chose. It refuses a private address.
//   - [NewTransport] connects where the user chose: a model, an MCP server, GitHub.
//
// The user's proxy is another thing: the one that HTTPS_PROXY names. belay goes
// through it.
package network
