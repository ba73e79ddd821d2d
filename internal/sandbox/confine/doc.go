// Package confine holds the Linux primitives that take authority away from one
// thread and from every process that it starts: Landlock, seccomp and dropping
// capabilities.
//
// None of them can be undone. Call them only on a [Thread], or in a process
// that is about to exec. On other systems there is only Thread.
package confine
