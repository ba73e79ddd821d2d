// Package gitop takes back a git operation that the sandbox stops half way. git itself goes on
// after a file that it could not write, moves HEAD, and exits 0.
//
//   - An operation is a git process with the git processes that it starts, such as the
//     "git reset" inside "git stash".
//   - Its journal holds what each path was before the operation first changed it. The broker
//     reports each change while the caller waits, so this works on Linux only.
package gitop

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"belay/internal/gate/shell"
)

// A process is known by its start too, since ids are used again.
type process struct {
	id    int
	start string
}

func procFile(id int, name string) string { return "/proc/" + strconv.Itoa(id) + "/" + name }

func isGit(id int) bool {
	program, _ := os.Readlink(procFile(id, "exe"))
	return filepath.Base(program) == "git"
}

// look returns the process of a thread, and its parent. Both are zero if it has gone.
func look(thread int) (p process, parent int) {
	status, _ := os.ReadFile(procFile(thread, "status"))
	_, rest, _ := strings.Cut(string(status), "\nTgid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	id, _ := strconv.Atoi(number)
	stat, _ := os.ReadFile(procFile(id, "stat"))
	const parentField, startField = 1, 19 // counted from the one after the program's name
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startField {
		return process{}, 0
	}
	parent, _ = strconv.Atoi(fields[parentField])
	return process{id, fields[startField]}, parent
}

// chain returns the git processes from a thread's own to the outermost, or none if it is not git's.
func chain(thread int) (list []process) {
	for id := thread; isGit(id); {
		p, parent := look(id)
		if p.id == 0 {
			break
		}
		list, id = append(list, p), parent
	}
	return list
}

func (p process) alive() bool {
	now, _ := look(p.id)
	return now == p
}

// verb returns git's subcommand.
func (p process) verb() string {
	line, _ := os.ReadFile(procFile(p.id, "cmdline"))
	var words []shell.Word
	for arg := range strings.SplitSeq(string(line), "\x00") {
		words = append(words, shell.Word{Text: arg})
	}
	if _, rest := shell.LeadingOptions(words[1:], shell.GitValued); len(rest) > 0 {
		return rest[0].Text
	}
	return ""
}
