package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// pages returns the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	top, _ := filepath.Glob("../../*.md")
	docs, _ := filepath.Glob("../../docs/*.md")
	all := map[string]string{}
	for _, path := range append(top, docs...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[path] = string(text)
	}
	if len(docs) == 0 {
		t.Fatal("no docs were found")
	}
	return all
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	all := pages(t)
	code, link := regexp.MustCompile("(?ms)^```.*?^```"), regexp.MustCompile(`\]\(([^)#:\s]*)(#[\w-]+)?\)`)
	for path, text := range all {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); err != nil || m[2] != "" && !hasHeading(all[target], m[2]) {
				t.Errorf("%s: broken link %s%s", path, m[1], m[2])
			}
		}
		if name := strings.TrimPrefix(path, "../../"); name != "README.md" && !strings.Contains(all["../../README.md"], "("+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

func hasHeading(text, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for line := range strings.Lines(text) {
		title := strings.TrimSpace(punctuation.ReplaceAllString(strings.ToLower(line), ""))
		if strings.HasPrefix(line, "#") && "#"+strings.ReplaceAll(title, " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestNamedFilesAndTestsExist(t *testing.T) {
	t.Parallel()
	var source strings.Builder
	for _, pattern := range []string{"*/*", "*/*/*"} {
		tests, _ := filepath.Glob("../../" + pattern + "/*_test.go")
		for _, test := range tests {
			text, _ := os.ReadFile(test)
			source.Write(text)
		}
	}
	named := regexp.MustCompile("`(?:((?:internal|e2e|cmd|scripts|packaging|docs)/[\\w./-]*)|(Test[A-Z]\\w+))`")
	for path, text := range pages(t) {
		for _, m := range named.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat("../../" + m[1]); err != nil || m[2] != "" && !strings.Contains(source.String(), "func "+m[2]+"(") {
				t.Errorf("%s: there is no %s", path, m[0])
			}
		}
	}
}
