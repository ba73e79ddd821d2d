package secret

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"belay/internal/text"
)

// A finding is a secret value in a text.
type finding struct {
	span
	name string // what it is assigned to, or ""
	drop bool   // it is no value, and a stand-in leaves it out
}

var (
	assignment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:([A-Za-z_][\w.-]*)["']?[ \t]*(?::=|=>|[=:])|([A-Z_]{6,})["'],)[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s"',;{\[]+))`)
	})
	privateKey = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[nr])+((?s:[A-Za-z].{15,}?))(?:\s|\\[nr])*-----END `)
	})
	word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+_-]{16,}={0,2}`) })
)

// HoldsCredential reports whether a file of any name holds a token, a private key or a password.
func HoldsCredential(path string, content []byte) bool {
	return !text.IsBinary(content) && len(credentialsOf(path, text.FromBytes(content))) > 0
}

// credentialsOf finds what is surely secret in the text of a file. In settings a plain word can be a password;
// elsewhere it is more likely a name in a program.
func credentialsOf(path, content string) (found []finding) {
	settings, log := isSettings(path), filepath.Ext(path) == ".log"
	// A log is full of an app's own sessions, and the app has to be able to go on writing it.
	found = unmistakableIn(content, !log)
	if secretKey(filepath.Base(path)) && (settings || strings.Count(content, "\n") <= 1) {
		found = append(found, generatedIn(content)...)
	}
	for at, line := range pieces(content) {
		lower := strings.ToLower(line)
		if log || !slices.ContainsFunc([]string{"key", "token", "secret", "pass", "pwd", "auth", "cred"}, func(s string) bool { return strings.Contains(lower, s) }) {
			continue
		}
		for _, a := range assignedIn(at, line) {
			value, quoted := content[a.start:a.end], strings.Contains(`"'`, content[a.start-1:a.start])
			if isCredential(a.name, value, settings || quoted && distinctive(value)) {
				found = append(found, a)
			}
		}
	}
	return found
}

// unmistakableIn finds the credentials that need no name beside them: private keys, vendors' tokens and the
// passwords in URLs. JSON web tokens count only with sessions.
func unmistakableIn(content string, sessions bool) (found []finding) {
	if strings.Contains(content, "PRIVATE KEY") {
		for _, match := range privateKey().FindAllStringSubmatchIndex(content, -1) {
			found = append(found, finding{span: span{match[2], match[3]}})
		}
	}
	for at, line := range pieces(content) {
		for _, s := range slices.Concat(tokensIn(line), passwordsInURLs(line)) {
			if sessions || !strings.HasPrefix(line[s.start:], "eyJ") {
				found = append(found, finding{span: span{at + s.start, at + s.end}})
			}
		}
	}
	return found
}

// linesOf returns a finding's text, line by line. A key in JSON has its line ends escaped.
func (f finding) linesOf(content string) []string {
	return strings.Split(strings.ReplaceAll(content[f.start:f.end], `\n`, "\n"), "\n")
}

// pieces yields the lines of a text with their offsets. A long line comes in pieces that overlap, so that one
// keyword does not send a megabyte through a regular expression.
func pieces(content string) func(yield func(int, string) bool) {
	const size = 4096
	return func(yield func(int, string) bool) {
		at := 0
		for line := range strings.Lines(content) {
			for from := 0; from == 0 || from+size < len(line); from += size {
				if !yield(at+from, strings.TrimRight(line[from:min(len(line), from+2*size)], "\r\n")) {
					return
				}
			}
			at += len(line)
		}
	}
}

// assignedIn returns the values that a line at offset at assigns, in most languages and formats.
func assignedIn(at int, line string) (found []finding) {
	for _, m := range assignment().FindAllStringSubmatchIndex(line, -1) {
		// Only one group of each choice took part, and the others are -1.
		name, value := span{max(m[2], m[4]), max(m[3], m[5])}, span{max(m[6], m[8], m[10]), max(m[7], m[9], m[11])}
		found = append(found, finding{span: span{at + value.start, at + value.end}, name: line[name.start:name.end]})
	}
	return found
}

// isCredential reports whether an assignment alone shows that its value is secret. With literal, the value is
// known to be no expression.
func isCredential(name, value string, literal bool) bool {
	words := wordsOf(name)
	if !secretKey(name) || describes(name) || isReference(value) || isSwitch(value) || isPath(value) || strings.Contains(value, "://") {
		return false
	}
	last := words[len(words)-1]
	if last == "key" && (len(words) == 1 || slices.Contains([]string{"cache", "public", "primary", "foreign", "sort", "partition"}, words[len(words)-2])) {
		return false
	}
	password := strings.HasSuffix(last, "password") || strings.HasSuffix(last, "secret") || slices.Contains([]string{"pass", "passwd", "pwd", "passphrase"}, last)
	typed := literal && !strings.Contains(value, " ") && (password && len(value) >= 4 || distinctive(value) && !plain(value))
	return typed || len(value) >= 12 && generated(value, 8)
}

// passwordsInURLs returns where a line has the credentials that StripURLs finds.
func passwordsInURLs(line string) (found []span) {
	_, credentials := StripURLs(line)
	for _, value := range credentials {
		for _, around := range [][2]string{{":", "@"}, {"//", ":"}, {"//", "@"}} {
			if i := strings.Index(line, around[0]+value+around[1]); i >= 0 && !isReference(value) {
				found = append(found, span{i + len(around[0]), i + len(around[0]) + len(value)})
				break
			}
		}
	}
	return found
}

func generatedIn(content string) (found []finding) {
	for _, at := range word().FindAllStringIndex(content, -1) {
		if generated(content[at[0]:at[1]], 12) {
			found = append(found, finding{span: span{at[0], at[1]}})
		}
	}
	return found
}
