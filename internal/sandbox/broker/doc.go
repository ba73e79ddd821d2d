// Package broker answers the system calls that a command's seccomp filter hands to
// belay. That is how belay knows, and need not guess, which command changes a file or
// wants an address. It needs Linux 5.19; elsewhere only the types are built.
//
//   - A trap is a rule of the filter that stops a call and passes it here. The commands
//     of one profile share a filter, and so a listener, on which the calls arrive.
//   - The caller is the thread that waits in such a call.
//   - A target is the file that the caller's path leads to, held open.
//
// The broker has two ways to answer. To continue a call lets the kernel run it, but the
// caller's other threads can change its path or address first. So the broker continues
// a call only where namespaces or Landlock would stop any such trick. Otherwise it
// performs the call itself, on the target that it checked, and hands over the result.
//
// In the full tier it only watches files. In the basic tier Landlock lets a command
// write to no directory at all, and the broker performs every open and every change.
package broker
