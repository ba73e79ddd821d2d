package files

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/internal/policy"
	"belay/internal/testenv"
	"belay/internal/text"
	"belay/internal/workspace"
)

func searchRig(t *testing.T) *rig {
	r := newRig(t, map[string]string{
		".gitignore": "build/\n*.log\n", "a.go": "x\r\nneedle\r\n", "src/b.go": "a Needle\n", "src/c.ts": "needle", "src/deep/d.go": "",
		".hidden": "needle\n", "build/out.go": "needle\n", "x.log": "needle\n", "bin": "needle\x00\x01",
		".env": "needle\n", "tls.pem": "needle\n-----BEGIN PRIVATE KEY-----\n", ".npmrc": "_authToken=needle\n",
		"latin": "caf\xe9\n", "wide": "\xff\xfe" + wide("one\r\ncafé\r\n", false),
	})
	must(t, os.Symlink(".env", r.path("link")))
	return r
}

func TestGrep(t *testing.T) {
	r := searchRig(t)
	for _, c := range []struct {
		args args
		want string
	}{
		{args{"pattern": "needle"}, ".hidden:1:needle\na.go:2:needle\nsrc/c.ts:1:needle\n"},
		{args{"pattern": "(?i)needle$", "glob": "*.go"}, "a.go:2:needle\nsrc/b.go:1:a Needle\n"},
		{args{"pattern": "eedle", "path": "src", "glob": "!*.{go,py}"}, "src/c.ts:1:needle\n"},
		{args{"pattern": "eedle", "path": "src", "glob": "src/*.ts"}, "src/c.ts:1:needle\n"},
		{args{"pattern": "needle", "path": "build"}, "build/out.go:1:needle\n"},
		{args{"pattern": "needle", "path": "x.log"}, "x.log:1:needle\n"},
		{args{"pattern": "café"}, "wide:2:café\n"},
		{args{"pattern": "caf.$"}, "latin:1:caf\uFFFD\nwide:2:café\n"},
		{args{"pattern": "absent"}, "No matches.\n"},
		{args{"pattern": "NEEDLE", "ignore_case": true, "type": "go", "output_mode": "files_with_matches"}, "a.go\nsrc/b.go\n"},
		{args{"pattern": ".", "glob": "a.go,*.ts", "output_mode": "count"}, "a.go:2\nsrc/c.ts:1\n[3 matching lines in 2 files.]\n"},
		{args{"pattern": "needle", "limit": 1, "offset": 1, "before": 3}, "a.go-1-x\na.go:2:needle\n[1 of 3 matches are shown. Go on with offset 2.]\n"},
		{args{"pattern": "x\\nne", "multiline": true}, "a.go:1:x\na.go:2:needle\n"},
		{args{"pattern": "N.e", "only_matching": true}, "src/b.go:1:Nee\n"},
		{args{"pattern": "needle", "type": "cobol"}, "No matches: no file passes the glob or the type.\n"},
	} {
		if got, _, _ := strings.Cut(r.ok("Grep", c.args).Text, "[Skipped"); got != c.want {
			t.Errorf("%v:\n%s\nwant:\n%s", c.args, got, c.want)
		}
	}
	if got := r.ok("Grep", args{"pattern": "Needle"}).Data.([]Match); !slices.Equal(got, []Match{{"src/b.go", 1, "a Needle"}}) {
		t.Errorf("data: %v", got)
	}
	r.ok("Grep", args{"pattern": "absent"}, "x.log, build/ (ignored", "bin (binary)", "link (links", "(secret")
	r.fails("Grep", args{"pattern": "f("}, "missing closing )", "RE2")
	r.fails("Grep", args{"pattern": "a", "path": "nowhere"}, "no such file")
	r.fails("Grep", args{"pattern": "a", "path": "tls.pem"}, "secret")
	r.fails("Grep", args{"pattern": "a", "glob": "["}, "not a valid glob")
}

func TestGrepContext(t *testing.T) {
	r := newRig(t, map[string]string{"f": "1\nhit\nhit\n4\n5\n6\nhit\n", "g": "key " + token + "\n"})
	r.ok("Grep", args{"pattern": "hit", "context": 1}, "f-1-1\nf:2:hit\nf:3:hit\nf-4-4\n--\nf-6-6\nf:7:hit\n")
	if got := r.ok("Grep", args{"pattern": "tok-.{8}", "only_matching": true}).Text; strings.Contains(got, token[:10]) {
		t.Errorf("part of a secret: %s", got)
	}
}

func TestSearchFollowsGit(t *testing.T) {
	dir, home := testenv.Dir(t), testenv.Dir(t)
	testenv.Write(t, home, map[string]string{".config/git/ignore": "*.swp\n"})
	testenv.Write(t, dir, map[string]string{".gitignore": "gen/\n", "gen/deep/kept.py": "", "gen/deep/junk.py": "", "a.swp": "",
		"app/[id]/page.tsx": "", "app/[[...all]]/page.tsx": "", "cafe\u0301 1\u202fPM.txt": ""})
	testenv.Git(t, dir, "init", "-q")
	testenv.Git(t, dir, "add", "-f", "gen/deep/kept.py")
	p, err := policy.New(policy.Options{Dir: dir, Home: home})
	must(t, err)
	r := &rig{t, dir, Tools(workspace.Open(p, workspace.Options{}))}
	for pattern, want := range map[string]string{
		"**/*.py": "gen/deep/kept.py", "*.swp": "", "app/[id]/*.[jt]sx": "app/[id]/page.tsx", "app/[[...all]]/*": "app/[[...all]]/page.tsx", "café*": "cafe\u0301 1\u202fPM.txt",
	} {
		if got := strings.Join(r.ok("Glob", args{"pattern": pattern}).Data.([]string), " "); got != want {
			t.Errorf("%s: %q, want %q", pattern, got, want)
		}
	}
	r.fails("Read", args{"file_path": "café 1 PM.txt"}, `"cafe\u0301 1\u202fPM.txt"`)
	r.fails("Edit", args{"file_path": "src/kept.py", "old_string": "a", "new_string": "b"}, "gen/deep/kept.py")
}

func TestGlob(t *testing.T) {
	r := searchRig(t)
	for _, c := range []struct {
		args args
		want string
	}{
		{args{"pattern": "**/*.go"}, "a.go src/b.go src/deep/d.go"},
		{args{"pattern": "*.go"}, "a.go"},
		{args{"pattern": "*.{go,ts}", "path": "src"}, "src/b.go src/c.ts"},
		{args{"pattern": r.dir + "/src/*/*.go"}, "src/deep/d.go"},
		{args{"pattern": "./src/b.go"}, "src/b.go"},
		{args{"pattern": "build/*"}, "build/out.go"},
		{args{"pattern": "**/*.log"}, ""},
		{args{"pattern": ".env*"}, ""},
		{args{"pattern": "nowhere/*"}, ""},
	} {
		if got := strings.Join(r.ok("Glob", c.args).Data.([]string), " "); got != c.want {
			t.Errorf("%v: %q, want %q", c.args, got, c.want)
		}
	}
	r.ok("Glob", args{"pattern": "*"}, "src/\n")
	r.fails("Glob", args{"pattern": "../*"}, "outside")
	r.fails("Glob", args{"pattern": strings.Repeat("{a,b}", 30)}, "choices")
}

func TestGrepIsBounded(t *testing.T) {
	pad := strings.Repeat("x", 3*chunkBytes)
	r := newRig(t, map[string]string{"many": strings.Repeat("hit\n", 100_000) + "last\n", "long": "a\n" + pad + "needle" + pad + "\nneedle\n"})
	if res := r.ok("Grep", args{"pattern": "hit"}, "stopped at 20000 matches"); len(res.Text) > maxTextBytes {
		t.Errorf("%d bytes", len(res.Text))
	}
	r.ok("Grep", args{"pattern": "last"}, "many:100001:last")
	if res := r.ok("Grep", args{"pattern": "needle"}, "long:2:…x", "xneedlex", "long:3:needle"); len(res.Text) > 2*maxMatchLength {
		t.Errorf("%d bytes", len(res.Text))
	}
}

// agree holds the prefilter and the dfa to package regexp, run on each line.
func agree(t *testing.T, pattern, s string) {
	q, err := compileQuery(pattern)
	if err != nil {
		return
	}
	var got, want []string
	re, at := regexp.MustCompile(pattern), 0
	for line := range strings.Lines(s) {
		body := strings.TrimSuffix(line, "\n")
		if re.MatchString(strings.TrimSuffix(body, "\r")) {
			want = append(want, fmt.Sprint(at, at+len(body)))
		}
		at += len(line)
	}
	for start, end := range (&searcher{query: q, dfa: newDFA(q.prog)}).lines([]byte(s)) {
		got = append(got, fmt.Sprint(start, end))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q in %q: lines %q, want %q", pattern, text.Head(s, 300), got, want)
	}
}

func TestSearchAgreesWithRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	join := func(n int, parts ...string) (s string) {
		for range rng.IntN(n) {
			s += parts[rng.IntN(len(parts))]
		}
		return s
	}
	for range 10_000 {
		agree(t, join(2, "(?i)")+join(6, "ab", "Kq", "qz", "é", "|", "*", "+", "?", "{2}", ".", "^", "$", `\b`, `\B`, `\s`, `\w`, "[^a]", "(ab|qz)", `\n`, "(?i:q)"),
			join(30, "ab", "AB", "a", "Kq", "\u212aq", "qz", "é", "É", " ", "\n", "\n", "\r\n", "\r", "\xff"))
	}
	// More states than the dfa holds.
	var text strings.Builder
	for range 500 {
		text.WriteString(join(80, "a", "b") + "\n")
	}
	agree(t, "a[ab]{14}b$", text.String())
	agree(t, "bbbbbbbbba", text.String())
}

func FuzzSearch(f *testing.F) {
	f.Add(`(?i)\bfoo|ba[rz]$`, "a Foo\r\nbaz\n")
	f.Add(`^$`, "\n\r\n\r")
	f.Fuzz(agree)
}
