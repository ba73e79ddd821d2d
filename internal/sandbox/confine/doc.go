// Package confine holds the Linux primitives that take authority away from one
// thread and from every process that it starts: Landlock, seccomp and dropping
// capabilities.
//
// None of them can be undone. Call them only inside [OnThread], or in a process
// that is about to exec. On other systems the package is empty.
package confine
