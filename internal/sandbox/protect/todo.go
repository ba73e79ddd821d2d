package protect

import (
	"fmt"
	"slices"
	"strings"

	"belay/internal/safefile"
)

// auditRebase takes out of a stopped rebase what "git rebase --continue" on the host would run:
// the exec lines that a command wrote, and a merge strategy that is a path.
func (a *auditor) auditRebase(r *repo) {
	dir := r.dir + "/rebase-merge"
	a.regainAccess(dir + "/git-rebase-todo")
	state := readState(dir, fileState{})
	if state.link() && a.enforcing() {
		a.revert(dir, fileState{}, state)
	}
	if !state.stamp.Mode.IsDir() {
		r.execs = nil
		return
	}
	strategy := readState(dir+"/strategy", fileState{})
	if a.enforcing() && strategy.exists() && (!strategy.regular() || !strategy.whole || strings.Contains(strategy.content, "/")) {
		a.revert(dir+"/strategy", fileState{}, strategy)
	}
	path := dir + "/git-rebase-todo"
	todo := readState(path, fileState{})
	if a.enforcing() && todo.exists() && (!todo.regular() || !todo.whole) {
		a.revert(path, fileState{}, todo)
		return
	}
	kept, execs := splitTodo(todo.content, func(line string) bool { return !a.enforcing() || slices.Contains(r.execs, line) })
	if !a.enforcing() {
		r.execs = execs
	}
	if kept == todo.content {
		return
	}
	parent, name, err := a.openParent(path)
	if err == nil {
		defer parent.Close()
		err = parent.Replace(name, todo.stamp.Mode.Perm(), safefile.Bytes([]byte(kept)))
	}
	if err != nil {
		a.note(fmt.Sprintf("WARNING: %s has exec lines that could not be taken out (%v); check it before you go on with the rebase", a.short(path), err))
		return
	}
	a.note(fmt.Sprintf("the exec lines in %s were taken out, since git outside the sandbox would run them; "+
		"the rebase can go on, so run those commands yourself", a.short(path)))
}

// splitTodo returns a todo list with only the exec lines that keep accepts, and all its exec lines.
func splitTodo(todo string, keep func(line string) bool) (kept string, execs []string) {
	var b strings.Builder
	for line := range strings.Lines(todo) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") {
			if execs = append(execs, strings.TrimSpace(line)); !keep(strings.TrimSpace(line)) {
				continue
			}
		}
		b.WriteString(line)
	}
	return b.String(), execs
}
