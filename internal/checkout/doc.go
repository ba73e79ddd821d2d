// Package checkout opens the project that belay was started in, the same way for
// a session, "belay exec" and "belay undo".
//
// A checkout is the working tree around the working directory, or that directory
// alone outside a repository. Its root is its top. The root is found once, when
// the settings are loaded, and names the project's settings, its lease and its
// undo history.
//
// To open a checkout is to make its policy and start its sandbox; any number of
// processes may do that. To claim it is to become the one process that may change
// it: that takes the lease, finishes a write that a kill cut off, and opens undo.
package checkout
