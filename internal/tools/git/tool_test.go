package git

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/testenv"
	"belay/internal/tool"
)

// hush is in every secret file, and nowhere else. No redactor knows it.
const hush = "HUSH"

var must = testenv.Must

func open(t *testing.T, dir, tier string) tool.Tool {
	t.Helper()
	if got := sandbox.Probe("auto").Tier; got == "none" || tier == "full" && got != "full" {
		testenv.Skip(t, "this kernel has no "+tier+" sandbox")
	}
	home := testenv.Dir(t)
	p, err := policy.New(policy.Options{Dir: dir, Home: home, Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}})
	must(t, err)
	sb, err := sandbox.Open(p, sandbox.Options{Tier: tier, StateDir: testenv.Dir(t)})
	must(t, err)
	t.Cleanup(func() { sb.Close() })
	return Tool(sb, func(path string) bool { return strings.Contains(path, "/private/") })
}

func call(t *testing.T, def tool.Tool, line string) (tool.Result, error) {
	raw, err := json.Marshal(map[string]any{"args": strings.Fields(line)})
	must(t, err)
	action, err := def.Plan(tool.Call{Args: raw})
	if err != nil {
		return tool.Result{}, err
	}
	return action.Run(t.Context(), tool.Permit{})
}

func shows(t *testing.T, tool tool.Tool, line, want string) string {
	t.Helper()
	res, err := call(t, tool, line)
	if err != nil || res.Failed || !strings.Contains(res.Text, want) || strings.Contains(res.Text+res.Data.(string), hush) {
		t.Errorf("git %s: %v; want %q and no secret in:\n%s", line, err, want, res.Text)
	}
	return res.Text
}

// history has secrets that are added, changed, renamed, merged and changed again
// in the working tree, beside an ordinary file.
func history(t *testing.T) string {
	testenv.Need(t, "git")
	const lines = "A=HUSH1\nB=HUSH2\nC=HUSH3\nD=HUSH4\nE=HUSH5\n"
	dir := testenv.Repo(t, map[string]string{
		"a.txt": "one\n", ".env": "K=HUSH\n\ndiff --git a/a.txt b/a.txt\n", "sub/.kube/config": "-----BEGIN PRIVATE KEY-----\nHUSH\n", "sub/b.txt": "bee\n", "é \"q\"/.env": "HUSH é\n",
		"tls.pem": "-----BEGIN PRIVATE KEY-----\n" + lines, "cert.pem": "a certificate\n", ".npmrc": "_authToken=HUSH\n", ".env.old": lines,
		"fix.patch": "@@ -1 +1 @@\n-was\n",
	})
	git := func(line string) { testenv.Git(t, dir, strings.Fields(line)...) }
	git("checkout -qb side")
	testenv.Write(t, dir, map[string]string{".env": "K=HUSH-side\n"})
	git("commit -qam side")
	git("checkout -q main")
	git("mv .env.old moved.txt")
	testenv.Write(t, dir, map[string]string{"a.txt": "two\n", "tls.pem": "-----BEGIN PRIVATE KEY-----\n" + lines + "HUSH6\n"})
	git("commit -qam second")
	git("merge -q --no-commit side")
	testenv.Write(t, dir, map[string]string{".env": "K=HUSH-merged\n", "sub/b.txt": "merged\n"})
	git("commit -qam merge")
	git("tag -a -m release v1")
	git("tag blob HEAD:.env")
	testenv.Write(t, dir, map[string]string{"a.txt": "three \n", ".env": "K=HUSH-now \n", "new.txt": ""})
	return dir
}

func TestOrdinaryUseShowsNoSecret(t *testing.T) {
	dir := history(t)
	for _, tier := range []string{"basic", "full"} {
		t.Run(tier, func(t *testing.T) {
			tool := open(t, dir, tier)
			for line, want := range map[string]string{
				"status": "On branch main", "status -sb -uall": "?? new.txt", "status --porcelain=v1 a.txt": " M a.txt",
				"diff": "+three", "diff --stat": "a.txt", "diff --cached": "[No output.]", "diff --quiet": "exited with 1", "diff --check": "trailing whitespace",
				"diff HEAD~2 a.txt": "-one", "diff HEAD~2..HEAD -U9 -R": "-two", "diff side...main": "+two", "diff HEAD~2 --no-prefix": "hidden",
				"diff HEAD~2 --no-renames --src-prefix=x/ --color=always": "hidden", "diff HEAD~2:a.txt HEAD:a.txt": "+two", "diff -- . :!a.txt sub": "",
				"diff " + emptyTreeSHA1 + " HEAD~2": "+a certificate",
				"log --oneline -2":                  "merge", "log -n 1 --format=%s": "merge", "log --graph --all --oneline": "* ", "log --author . --stat": "a.txt",
				"log -p": "+one", "log -pm": "+merged", "log --cc": "++merged", "log -p --format=format:%s": "second", "log -p --format=": "+one",
				"log -p --no-renames --full-index": "+one", "log -p -B -C --find-copies-harder -W": "+one", "log -p --follow moved.txt": "hidden",
				"log -p --full-diff a.txt": "hidden", "log -L1,1:a.txt": "+one", "log -L 1,2:moved.txt": "hidden", "log -p -- *.env*": "hidden",
				"log --oneline -S two": "second", "log --oneline -G HUSH-side": "[No output.]",
				"show": "++merged", "show -m": "+merged", "show v1": "release", "show HEAD~2": "+a certificate", "show :/second": "+two",
				"show HEAD:a.txt": "two", "show :a.txt": "two", "show :0:./a.txt": "two", "show HEAD:cert.pem": "a certificate", "show HEAD:sub": "b.txt",
				"show HEAD:": "a.txt", "show HEAD:fix.patch": "-was", "blame a.txt": "three", "blame -L 1,1 HEAD~2 -- a.txt": "one",
			} {
				shows(t, tool, line, want)
			}
			for _, line := range []string{"show --stat HEAD~1", "show -s", "show --name-only HEAD~1"} {
				if text := shows(t, tool, line, "Author"); strings.Contains(text, "diff --") {
					t.Errorf("git %s has a patch:\n%s", line, text)
				}
			}
			for line, want := range map[string]string{"log nosuch": "unknown revision", "show HEAD:nosuch": "does not exist", "log --graph -p": "not both", "log -n": "needs a value"} {
				if _, err := call(t, tool, line); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("git %s: %v, want %q", line, err, want)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	dir := history(t)
	other := testenv.Dir(t)
	testenv.Write(t, other, map[string]string{"f": hush})
	blob, tree := testenv.Git(t, dir, "rev-parse", "HEAD:.env"), testenv.Git(t, dir, "rev-parse", "HEAD:sub/.kube")
	def := open(t, dir, "basic")
	for _, line := range []string{
		"", "commit -am x", "cat-file -p HEAD:.env", "-c core.pager=x log", "-C .. status",
		"show HEAD:.env", "show :.env", "show :0:.env", "show HEAD:./sub/../.env", "show HEAD^{/merge}:.env", "show HEAD:.ENV", "show HEAD~2:.env.old",
		"show HEAD:tls.pem", "show HEAD:.npmrc", "show HEAD:sub/.kube/config", "show HEAD:../x", "diff HEAD:a.txt HEAD:.env",
		"show " + blob, "show " + blob[:8], "show blob", "show --tags", "diff " + blob + " HEAD:a.txt", "show " + tree + ":config",
		"diff " + emptyTreeSHA1 + " " + tree, "diff HEAD:sub/.kube HEAD:sub", "log -p .env", "diff -- .env", "log -L1,1:.env", "log -L:K:.env",
		"blame .env", "blame HEAD -- tls.pem", "blame --contents .env a.txt", "blame -S.env a.txt", "blame --ignore-revs-file=.env a.txt",
		"diff -O.env", "diff -pO.env", "diff --output=x", "diff --outp=x", "log --output x", "diff --no-index a.txt .env",
		"diff a.txt " + other + "/f", "diff -- a.txt ../f", "diff --ext-diff", "show --textconv", "log -p --line-prefix=x", "diff --word-diff",
		"diff --relative=sub/.kube", "diff --binary", "log -p -z", "status -v", "log --stdin", "log --show-signature", "log -G HUSH --follow moved.txt",
	} {
		if res, err := call(t, def, line); !errors.As(err, new(*tool.Refusal)) && !errors.As(err, new(*policy.Denial)) {
			t.Errorf("git %s was not refused: %v\n%s", line, err, res.Text)
		}
	}
	// Git itself has other readings of these than a path.
	for _, line := range []string{"show HEAD:a.txt-g" + blob, "diff HEAD:a.txt..HEAD:.env"} {
		if res, err := call(t, def, line); err == nil {
			t.Errorf("git %s ran:\n%s", line, res.Text)
		}
	}
}

func TestAFileThatARuleHides(t *testing.T) {
	dir := testenv.Repo(t, map[string]string{"private/plans": "HUSH 1\n", "sub/open": "plain 1\n"})
	testenv.Write(t, dir, map[string]string{"private/plans": "HUSH 2 \n", "sub/open": "plain 2\n"})
	def := open(t, dir+"/sub", "auto")
	for _, line := range []string{"show HEAD", "log -p", "diff", "diff HEAD -- ..", "log -p -- ../private"} {
		shows(t, def, line, "a rule keeps this file")
	}
	shows(t, def, "show HEAD", "+plain 1")
	shows(t, def, "show HEAD:sub/open", "plain 1")
	shows(t, def, "log --oneline -SHUSH", "[No output.]")
	shows(t, def, "log --oneline -Splain", "First commit")
	shows(t, def, "diff --check", "[No output.]")
	for _, line := range []string{"show HEAD:private/plans", "show :private/plans", "log -L1,1:../private/plans"} {
		if res, err := call(t, def, line); err == nil || !strings.Contains(err.Error(), "A rule") {
			t.Errorf("git %s: %v\n%s", line, err, res.Text)
		}
	}
	// The gate decides on a file that the call names.
	if res, err := call(t, def, "blame ../private/plans"); err != nil || !strings.Contains(res.Text, hush) {
		t.Errorf("after an approval: %v\n%s", err, res.Text)
	}
}

func TestFromASubdirectory(t *testing.T) {
	tool := open(t, history(t)+"/sub", "basic")
	for line, want := range map[string]string{"log -p": "+bee", "show HEAD:./b.txt": "merged", "show HEAD:a.txt": "two", "diff ../a.txt": "+three", "log --oneline -Stwo": "second"} {
		shows(t, tool, line, want)
	}
}

func TestOutsideARepository(t *testing.T) {
	testenv.Need(t, "git")
	dir := testenv.Dir(t)
	testenv.Write(t, dir, map[string]string{"a/.env": hush, "b/x": ""})
	if _, err := call(t, open(t, dir, "basic"), "diff a b"); err == nil || !strings.Contains(err.Error(), "not a git repository") {
		t.Errorf("got %v", err)
	}
}

func TestNoProgramOfTheRepositoryRuns(t *testing.T) {
	testenv.Need(t, "git")
	dir := testenv.Repo(t, map[string]string{"a.txt": "one\n", ".gitattributes": "*.txt filter=f diff=d\n", "spy": "#!/bin/sh\necho HUSH; echo HUSH >&2\n"})
	testenv.Write(t, dir, map[string]string{"a.txt": "two\n"})
	for _, key := range []string{"core.fsmonitor", "core.pager", "diff.external", "diff.d.command", "diff.d.textconv", "filter.f.clean", "filter.f.smudge"} {
		testenv.Git(t, dir, "config", key, dir+"/spy")
	}
	for _, key := range []string{"filter.f.required", "diff.noprefix", "diff.suppressBlankEmpty"} {
		testenv.Git(t, dir, "config", key, "true")
	}
	testenv.Git(t, dir, "config", "color.diff", "always")
	tool := open(t, dir, "basic")
	for line, want := range map[string]string{"status": "a.txt", "diff": "\n+two", "log -p a.txt": "+++ b/a.txt", "show HEAD:a.txt": "one", "blame a.txt": "two"} {
		shows(t, tool, line, want)
	}
}

func TestLongOutputIsCut(t *testing.T) {
	testenv.Need(t, "git")
	tool := open(t, testenv.Repo(t, map[string]string{"big": strings.Repeat("a line of text\n", 400_000), "bin": "a\x00b"}), "basic")
	if text := shows(t, tool, "show", "is cut here"); len(text) > maxText+len(cutNote) {
		t.Errorf("%d bytes", len(text))
	}
	shows(t, tool, "show HEAD:bin", "binary")
}

// FuzzParse holds that what parse hands to git parses to the same again, so no
// option can swallow or become another.
func FuzzParse(f *testing.F) {
	for _, s := range []string{"log -5 -pS x --author y -- a", "blame -n -5", "status -sb-", "diff -S= -?"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, line string) {
		r, err := parse(strings.Split(line, " "))
		if err != nil {
			return
		}
		args := []string{r.command}
		for _, o := range r.options {
			args = append(args, o.String())
		}
		if again, err := parse(args); len(line) < maxArgs && (err != nil || !slices.Equal(again.options, r.options)) {
			t.Errorf("%q gave %q, which parses differently: %v", line, args, err)
		}
	})
}

func FuzzSections(f *testing.F) {
	f.Add("x\ndiff --git a/a b/a\nindex 1..2\n--- \"a/\\303\"\n+++ b/a\t\n@@ -1 +1 @@\n-a\n\nz")
	f.Fuzz(func(t *testing.T, output string) {
		var whole strings.Builder
		for _, s := range sections(output) {
			whole.WriteString(s.text)
		}
		if whole.String() != output {
			t.Errorf("the sections come to %q", whole.String())
		}
		if got := strip(output, func(section) string { return secretNote }); strings.Contains("\n"+got, "\n@@ -") {
			t.Errorf("a hunk is left in %q", got)
		}
	})
}
