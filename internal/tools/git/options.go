package git

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/tool"
)

// The options that the tool takes. Any other is refused, which covers git's
// abbreviations and whatever a later git adds. None of these names a file or a
// program, or changes the shape of a patch. "=" marks one that needs a value,
// and "?" one that may have a value joined to it.
const (
	diffOptions = `-p -u --patch -s --no-patch -U? --unified? --raw --patch-with-stat --patch-with-raw --stat? --stat-width= --stat-count=
		--numstat --shortstat --dirstat? --summary --compact-summary --name-only --name-status --check --minimal --patience --histogram
		--diff-algorithm= --full-index --abbrev? -B? -M? -C? --find-renames? --find-copies? --find-copies-harder --no-renames -D
		--irreversible-delete --diff-filter= -S= -G= --pickaxe-all --pickaxe-regex -R -a --text -b -w --ignore-space-change --ignore-all-space
		--ignore-space-at-eol --ignore-cr-at-eol --ignore-blank-lines --inter-hunk-context= -W --function-context --exit-code --quiet`
	commitOptions = `--oneline --pretty? --format= --abbrev-commit --no-abbrev-commit --no-abbrev --date= --relative-date --decorate? --no-decorate
		--parents --no-notes --use-mailmap --root -m -c --cc --first-parent -n= --max-count=`
	logOptions = `--all --branches? --tags? --remotes? --skip= --since= --after= --until= --before= --author= --committer= --grep= --all-match
		--invert-grep -i --regexp-ignore-case -E --extended-regexp -F --fixed-strings -P --perl-regexp --merges --no-merges --reverse --graph
		--topo-order --date-order --author-date-order --follow --full-history --full-diff --ancestry-path --simplify-by-decoration --left-right
		--left-only --right-only --cherry --cherry-pick --cherry-mark --boundary --source --no-walk? -g --walk-reflogs -L=`
	statusOptions = `-s --short -b --branch --long --porcelain? -z -u? --untracked-files? --ignored? --show-stash --ahead-behind
		--no-ahead-behind --renames --no-renames`
	blameOptions = `-L= -b -l -t -s -e --show-email -f --show-name -n --show-number -w -M? -C? -p --porcelain --line-porcelain --root
		--first-parent --date= --since= --abbrev? --ignore-rev=`
	branchOptions = `-a --all -r --remotes -v --verbose -l --list --show-current --merged? --no-merged? --contains? --no-contains? --points-at= --sort= --format=`
	// The tool decides these itself, so they are taken and dropped.
	idleOptions = `--color? --no-color --color-moved? --no-ext-diff --no-textconv --no-prefix --default-prefix --src-prefix= --dst-prefix=`
)

const (
	maxArgs     = 1000
	maxArgBytes = 4096
	// maxRevisions bounds the arguments that git has to be asked about.
	maxRevisions = 64
)

// An option has its value joined to it, so that git cannot read the two apart.
type option struct{ name, value string }

func (o option) String() string { return o.name + o.value }

// A request is a call's arguments, taken apart.
type request struct {
	command string
	options []option
	// operands stood before any "--", and may be revisions or paths.
	operands, paths []string
}

func (r *request) has(names ...string) bool {
	return slices.ContainsFunc(r.options, func(o option) bool { return slices.Contains(names, o.name) })
}

func refuse(format string, args ...any) error {
	return &tool.Refusal{Stage: event.StagePolicy, Message: fmt.Sprintf(format, args...)}
}

func parse(args []string) (*request, error) {
	if len(args) > maxArgs || slices.ContainsFunc(args, func(a string) bool { return len(a) > maxArgBytes || strings.ContainsRune(a, 0) }) {
		return nil, fmt.Errorf("args may have up to %d entries of up to %d bytes, with no NUL", maxArgs, maxArgBytes)
	}
	r, table := &request{}, ""
	if len(args) > 0 {
		r.command, args = args[0], args[1:]
	}
	switch r.command {
	case "status":
		table = statusOptions
	case "diff":
		table = diffOptions + " --cached --staged --merge-base"
	case "show":
		table = diffOptions + " " + commitOptions
	case "log":
		table = diffOptions + " " + commitOptions + " " + logOptions
	case "branch":
		table = branchOptions
	case "blame":
		table = blameOptions
	default:
		return nil, refuse("The Git tool only reads: args must start with status, diff, log, show, blame or branch, one word an entry. Use Bash for %q.", r.command)
	}
	known := strings.Fields(table + " " + idleOptions)
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		var err error
		switch {
		case arg == "--":
			r.paths, args = args, nil
		case len(arg) < 2 || arg[0] != '-':
			r.operands = append(r.operands, arg)
		default:
			args, err = r.option(known, arg, args)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.command == "status" {
		r.operands, r.paths = nil, append(r.operands, r.paths...)
	}
	if len(r.operands) > maxRevisions {
		return nil, fmt.Errorf(`more than %d arguments could be revisions; put the paths after "--"`, maxRevisions)
	}
	if r.has("--graph") && r.has("-p", "-u", "--patch", "-U", "--unified", "--patch-with-stat", "--patch-with-raw", "-c", "--cc", "-L") {
		return nil, errors.New("the Git tool shows --graph or a patch, not both; leave one out")
	}
	return r, nil
}

// option takes one option, or a run of short ones, and returns the rest of the arguments.
func (r *request) option(known []string, arg string, rest []string) ([]string, error) {
	for {
		long := arg[1] == '-'
		o := option{arg[:2], arg[2:]}
		if long {
			o.name, _, _ = strings.Cut(arg, "=")
			o.value = arg[len(o.name):]
		} else if strings.Trim(arg[1:], "0123456789") == "" && slices.Contains(known, "-n=") {
			o = option{"-n", arg[1:]}
		}
		more := ""
		switch {
		case strings.ContainsAny(o.name, "=?"):
			return nil, fmt.Errorf("%s is not an option", arg)
		case slices.Contains(known, o.name+"?"):
		case slices.Contains(known, o.name+"="):
			if o.value != "" {
				break
			}
			if len(rest) == 0 || rest[0] == "" {
				return nil, fmt.Errorf("%s needs a value", o.name)
			}
			if o.value, rest = rest[0], rest[1:]; long {
				o.value = "=" + o.value
			}
		case slices.Contains(known, o.name) && (!long || o.value == ""):
			more, o.value = o.value, ""
		default:
			return nil, refuse("The Git tool does not take %s with %s. It takes only options, spelled in full, that cannot name a file or a program "+
				"or reshape a patch. Leave it out, or use Bash.", o.name, r.command)
		}
		if !slices.ContainsFunc(strings.Fields(idleOptions), func(idle string) bool { return strings.TrimRight(idle, "=?") == o.name }) {
			r.options = append(r.options, o)
		}
		if more == "" {
			return rest, nil
		}
		if arg = "-" + more; more[0] == '-' {
			return nil, fmt.Errorf("%s is not an option", o.name+more)
		}
	}
}

// splitObject takes REV:PATH apart as git does. An empty rev means the index,
// and ":/text" is a commit, not a path.
func splitObject(arg string) (rev, path string, ok bool) {
	if strings.HasPrefix(arg, ":/") || strings.HasPrefix(arg, ":(") || strings.HasPrefix(arg, ":!") || strings.HasPrefix(arg, ":^") {
		return "", "", false
	}
	depth := 0
	for i, c := range arg {
		switch {
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case c == ':' && depth == 0:
			return arg[:i], arg[i+1:], true
		}
	}
	return "", "", false
}

// tracedPaths returns each ending of a -L value that git might take for the
// path. The range before it may hold colons too.
func tracedPaths(value string) []string {
	var paths []string
	for i, c := range value {
		if c == ':' && i+1 < len(value) {
			paths = append(paths, value[i+1:])
		}
	}
	return paths
}
