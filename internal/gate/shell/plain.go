package shell

import (
	"slices"
	"strings"
)

// readers are programs that are mostly run to read. Some can write too, such as sed and sort.
const readers = ": [ [[ awk base64 basename cat cd cksum cmp column comm cut date df diff dirname du echo egrep expand expr false fgrep " +
	"file find fold gawk grep head hexdump id jq ls md5sum nl nproc od paste printf pwd read readlink realpath rev rg sed seq " +
	"sha1sum sha256sum sha512sum sort stat strings tac tail test timeout tr tree true type uname uniq wc which whoami xargs xxd zcat"

const gitReaders = "blame branch cat-file check-ignore config describe diff diff-tree for-each-ref grep log ls-files ls-tree " +
	"merge-base name-rev reflog remote rev-list rev-parse shortlog show show-ref status symbolic-ref tag version"

// PlainRead guesses whether the script only reads. A wrong yes costs one wasted start, since
// the kernel decides. It is no for what would answer otherwise where nothing can be written,
// and for a mistake that only the judge would notice.
func (s Script) PlainRead() bool {
	return !s.Opaque && len(s.Commands) > 0 && !slices.ContainsFunc(s.Commands, func(c Command) bool { return !c.plainRead() })
}

// Runs reports whether the script names the program.
func (s Script) Runs(program string) bool {
	return slices.ContainsFunc(s.Commands, func(c Command) bool { return c.Name() == program })
}

func (c *Command) plainRead() bool {
	if slices.ContainsFunc(c.Writes, func(w Word) bool {
		return !slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr"}, w.Text)
	}) {
		return false
	}
	if len(c.Args) == 0 {
		return true
	}
	name, args := c.Name(), c.Args[1:]
	has := func(options ...string) bool {
		given, _ := Options(args, "")
		_, found := Find(given, options...)
		return found
	}
	says := func(words ...string) bool {
		return slices.ContainsFunc(args, func(w Word) bool { return slices.Contains(words, w.Text) })
	}
	switch program := c.Args[0].Text; {
	case program != name && program != "/bin/"+name && program != "/usr/bin/"+name:
		return false
	case name == "git":
		_, rest := LeadingOptions(args, GitValued)
		lists := len(rest) > 1 && rest[1].Text == "list" && (rest[0].Text == "stash" || rest[0].Text == "worktree")
		return lists || len(rest) == 0 && says("--version") || len(rest) > 0 && slices.Contains(strings.Fields(gitReaders), rest[0].Text)
	case name == "command":
		return has("-v", "-V")
	case name == "sed":
		return !has("-i", "--in-place")
	case name == "rg":
		return !has("-r") // it is mostly meant as "recursive", and replaces each match
	case name == "set":
		return len(args) > 0 // alone, it lists the variables
	case name == "tail":
		return !has("-f", "-F", "--follow") // a person would watch its output
	case name == "find":
		return !says("-delete", "-writable")
	case name == "test", name == "[", name == "[[":
		return !says("-w")
	}
	return slices.Contains(strings.Fields(readers), name)
}
