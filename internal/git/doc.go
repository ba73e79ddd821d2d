// Package git holds what belay knows about git: where a repository keeps its files,
// their formats, and how to run git safely.
//
// A git directory is .git, or any directory that git would take for one. A linked
// worktree has one of its own, and shares objects, refs and configuration through
// the common directory. A control file is one that git on the host would run or
// obey: the configuration, a hook, or a script that the configuration names.
//
// A repository's configuration can make git run any program, and git gains new ways
// to do so faster than a list of them could follow. So belay runs git in only two
// ways, both through a [Runner]: inside a sandbox, or on the host from a scratch
// repository, which is an empty one whose configuration belay wrote (see [Host]).
package git
