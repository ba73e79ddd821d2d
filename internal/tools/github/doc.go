// Package github talks to GitHub on the model's behalf, through the REST API and through
// git. The token never leaves this package.
//
// A site is one GitHub server: github.com or an Enterprise one. A relay is an empty
// repository, in a sandbox of its own, through which every push and fetch goes. It reads
// the checkout's objects but none of its configuration, hooks or refs, so nothing that the
// model can change runs beside the token.
package github
