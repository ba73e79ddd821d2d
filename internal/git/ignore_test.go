package git

import (
	"strings"
	"testing"
)

// FuzzIgnore holds the short cuts for plain patterns to the glob matcher.
func FuzzIgnore(f *testing.F) {
	f.Add("*.o", "a.o")
	f.Add("!/a/**/[[:digit:]]\\ ", "a/b/1 ")
	f.Add("{a}", "{a}")
	f.Fuzz(func(t *testing.T, line, path string) {
		(*Ignore)(nil).With("/r", line).Ignores("/r/"+path, true)
		p, ok := parseIgnore(line)
		if !ok || !p.plain && !p.suffix || strings.Contains(path, "/") || strings.ContainsRune(line+" "+path, '\ufffd') || strings.Contains(line, ":") {
			return
		}
		slow := ignorePattern{glob: toDoublestar(p.glob)}
		if p.suffix {
			slow.glob = "*" + slow.glob
		}
		if p.matches(path) != slow.matches(path) {
			t.Errorf("%q on %q: the short cut says %v", line, path, p.matches(path))
		}
	})
}
