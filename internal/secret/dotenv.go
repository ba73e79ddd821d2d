package secret

import (
	"regexp"
	"strings"
	"sync"
)

var dotenvName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(?:=|: )[ \t]*`)
})

// withheldInDotenv returns all of a dotenv file but its names and harmless values. Comments and whatever is not
// understood are dropped, since they may hold anything.
func withheldInDotenv(content string) (found []finding) {
	for at := 0; at < len(content); {
		end := lineEnd(content, at)
		if name, value, next, ok := dotenvEntry(content, at, end); ok {
			found = append(found, withheld(content, finding{span: value, name: name})...)
			at, end = next, lineEnd(content, next)
		}
		if at < end {
			found = append(found, finding{span: span{at, end}, drop: true})
		}
		at = end + 1
	}
	return found
}

func lineEnd(content string, at int) int {
	if i := strings.IndexAny(content[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(content)
}

// dotenvEntry reads the assignment that starts in the line content[at:end]. What follows it starts at next.
func dotenvEntry(content string, at, end int) (name string, value span, next int, ok bool) {
	m := dotenvName().FindStringSubmatch(content[at:end])
	if m == nil {
		return "", span{}, 0, false
	}
	name, start := m[1], at+len(m[0])
	rest := content[start:end]
	mixed := name != strings.ToUpper(name) && name != strings.ToLower(name)
	switch {
	case generated(name, 16), strings.HasPrefix(rest, "="), mixed && rest == "": // a line of base64
		return "", span{}, 0, false
	case strings.IndexAny(rest, "\"'`") == 0:
		for i := start + 1; i < len(content); i++ {
			if content[i] == '\\' && rest[0] == '"' {
				i++
			} else if content[i] == rest[0] {
				return name, span{start + 1, i}, i + 1, true
			}
		}
	case strings.HasPrefix(rest, "-----BEGIN "):
		if i := strings.Index(content[start:], "-----END "); i >= 0 {
			end = lineEnd(content, start+i)
			return name, span{start, end}, end, true
		}
	case strings.HasPrefix(rest, "#") && m[0] != strings.TrimRight(m[0], " \t"):
		rest = ""
	default:
		rest, _, _ = strings.Cut(rest, " #")
		rest, _, _ = strings.Cut(rest, "\t#")
	}
	end = start + len(strings.TrimRight(rest, " \t"))
	return name, span{start, end}, end, true
}
