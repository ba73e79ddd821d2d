package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/gate/shell"
	"belay/internal/policy"
	"belay/internal/secret"
)

// maxGlobbed bounds the files that one glob is checked for.
const maxGlobbed = 1000

// A reader is a program that shows, copies or sends the files that it is given.
type reader struct {
	valued string // its options whose value is not read
	files  string // its options whose value is a file that it reads
	// script lists the options that give its pattern or program. If it takes one
	// and none is given, that is its first operand.
	script string
	copies bool // its last operand is a destination
	none   bool // its operands are not files
}

func readerOf(name string) (reader, bool) {
	switch name {
	case "cat", "tac", "bat", "less", "more", "nl", "od", "xxd", "hexdump", "strings", "base64", "base32", "rev", "fold",
		"paste", "comm", "cmp", "column", "expand", "iconv", "zcat":
		return reader{}, true
	case "head", "tail", "cut", "sort", "diff":
		return reader{valued: "-o --output -x --exclude"}, true
	case "uniq", "cp", "scp", "rsync", "install":
		return reader{valued: "-i --exclude --include -e", copies: true}, true
	case "grep", "egrep", "fgrep", "rg", "ag", "ack":
		return reader{valued: "-e --regexp -A -B -C -m -g --glob -t --type --exclude --exclude-dir --include --ignore",
			files: "-f --file", script: "-e --regexp -f --file --files"}, true
	case "sed", "awk", "gawk", "mawk":
		return reader{valued: "-e --expression -v -F", files: "-f --file", script: "-e --expression -f --file"}, true
	case "jq", "yq":
		return reader{files: "-f --from-file", script: "-f --from-file"}, true
	case "xargs":
		return reader{files: "-a --arg-file", none: true}, true
	case "curl":
		return reader{valued: "-d --data --data-binary --data-urlencode --json -F --form -H --header", files: "-T --upload-file", none: true}, true
	case "wget":
		return reader{files: "--post-file --body-file", none: true}, true
	}
	return reader{}, false
}

// filesRead lists the files whose content c plainly takes.
func filesRead(c *shell.Command) []shell.Word {
	files := slices.Clone(c.Reads)
	if c.File != "" && c.Name() != "source" && c.Name() != "." { // loading a stand-in shows nothing
		files = append(files, shell.Word{Text: c.File})
	}
	name := c.Name()
	if name == "dd" {
		for _, arg := range c.Args {
			if file, ok := strings.CutPrefix(arg.Text, "if="); ok {
				files = append(files, shell.Word{Text: file})
			}
		}
	}
	r, ok := readerOf(name)
	if !ok {
		return files
	}
	options, operands := shell.Options(c.Args[1:], r.valued+" "+r.files)
	for _, o := range options {
		if slices.Contains(strings.Fields(r.files), o.Name) {
			files = append(files, o.Value)
		} else if _, file, ok := strings.Cut(o.Value.Text, "@"); ok && name == "curl" {
			files = append(files, shell.Word{Text: file})
		}
	}
	if _, given := shell.Find(options, strings.Fields(r.script)...); r.script != "" && !given && len(operands) > 0 {
		operands = operands[1:]
	}
	if r.copies && len(operands) > 1 {
		operands = operands[:len(operands)-1]
	}
	if r.none {
		return files
	}
	return append(files, operands...)
}

// gitPaths lists the files whose stored content a git command prints.
func gitPaths(c *shell.Command) (paths []string) {
	if c.Name() != "git" {
		return nil
	}
	options, operands := shell.Options(afterOwnOptions(c), "-S -G --grep --format --pretty --author")
	_, patch := shell.Find(options, "-p", "-u", "--patch")
	_, namesOnly := shell.Find(options, "--stat", "--name-only", "--name-status", "--quiet", "-e", "-t", "-s")
	shows := matchUse("show|cat-file|diff|blame", operands) == yes && !namesOnly || matchUse("log", operands) == yes && patch
	if !shows {
		return nil
	}
	for _, operand := range operands[1:] {
		exclusion := slices.ContainsFunc([]string{":!", ":^", ":("}, func(magic string) bool { return strings.HasPrefix(operand.Text, magic) })
		if revision, path, stored := strings.Cut(operand.Text, ":"); stored && !exclusion {
			if revision == "" && len(path) > 2 && path[1] == ':' {
				path = path[2:] // :0:path is a stage of the index
			}
			paths = append(paths, path)
		} else if strings.HasPrefix(filepath.Base(operand.Text), ".") && !exclusion {
			paths = append(paths, operand.Text) // a branch may be named like a secret, but not with a dot
		}
	}
	return paths
}

// locate gives the absolute paths that a word of c stands for, so far as is known.
func (l *line) locate(c *shell.Command, file shell.Word) []string {
	name := file.Text
	if !filepath.IsAbs(name) {
		name = filepath.Join(c.Dir, name)
	}
	if file.Text == "" || len(name) > 4096 || strings.Contains(name, shell.Hole) {
		return nil
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(l.policy.Dir(), name)
	}
	// A wide glob such as * is not a plain read of any one file.
	dir, pattern := filepath.Split(filepath.Clean(name))
	if !file.Glob || strings.IndexAny(pattern, "*?[") < 2 {
		return []string{dir + pattern}
	}
	var all []string
	entries, _ := os.ReadDir(l.policy.HostPath(dir)) // an unreadable directory matches nothing
	for _, entry := range entries {
		if ok, _ := filepath.Match(pattern, entry.Name()); ok && len(all) < maxGlobbed {
			all = append(all, dir+entry.Name())
		}
	}
	return all
}

// readsSecret returns the refusal for a line that plainly reads a secret. The
// sandbox hides secrets from any command; this gives the reason before it runs.
func (l *line) readsSecret() string {
	if l.policy.Mode() == policy.FullAccess {
		return ""
	}
	for i := range l.script.Commands {
		c := &l.script.Commands[i]
		if path := l.secretRead(c); path != "" {
			return fmt.Sprintf("Refused: %s reads a secret. %v", show(c), l.policy.SecretDenial(path))
		}
		if takesAccountsAsPatterns(c) {
			return fmt.Sprintf("Refused: %s takes the machine's account list as its patterns, which only serves to read that sensitive file. "+
				"Use `id` or `getent passwd NAME` for one account.", show(c))
		}
	}
	return ""
}

func (l *line) secretRead(c *shell.Command) string {
	p := l.policy
	for _, path := range gitPaths(c) {
		if p.StoredKind(path) == secret.Always {
			return path
		}
	}
	for _, file := range filesRead(c) {
		paths := l.locate(c, file)
		if name := filepath.Base(file.Text); paths == nil && !file.Glob && strings.HasPrefix(name, ".") {
			// The directory is not known, so the name must tell.
			if p.SecretKind(name) == secret.Always && !strings.Contains(name, shell.Hole) {
				return name
			}
		}
		for _, path := range paths {
			// A tool's settings are shown without their credentials, not hidden.
			if p.Lent(path) || p.SecretKind(path) == secret.Settings || !p.IsSecret(path) {
				continue
			}
			if info, err := os.Stat(p.HostPath(path)); err == nil && !info.IsDir() || os.IsPermission(err) {
				return path
			}
		}
	}
	return ""
}

// takesAccountsAsPatterns finds grep -f/etc/passwd. Programs need that file, so
// the sandbox cannot hide it, but no search needs it as a list of patterns.
func takesAccountsAsPatterns(c *shell.Command) bool {
	r, ok := readerOf(c.Name())
	if !ok || r.script == "" {
		return false
	}
	options, _ := shell.Options(c.Args[1:], r.valued+" "+r.files)
	file, _ := shell.Find(options, strings.Fields(r.files)...)
	return filepath.Clean(file.Text) == "/etc/passwd"
}
