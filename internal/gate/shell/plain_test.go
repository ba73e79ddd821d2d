package shell

import "testing"

func TestPlainRead(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {
			"ls", "cd src && grep -rn x . 2>/dev/null | head", "nl -ba a | sed -n 1,20p", "git -C sub log --oneline 2>&1", "command -v go",
			"find . -name '*.go' -exec wc -l {} +", "for f in *.md; do head -1 $f; done", "/bin/cat $(ls)", "sort -o out in", "git stash list",
			"git --version", "set -e; timeout 5 rg -n x",
		},
		false: {
			"", "ls > list", "./cat", "make", "git commit", "git stash", "git", "sed -ni p a", "tail -f log", "find . -delete", "env", "[ -w . ]",
			"ls | xargs rm", "cat $(rm x)", "$PAGER a", "ls; (", "command rm x", "find . -exec rm {} +",
			"rg -rn x src | head", "ls | xargs rg -r x", "timeout 5 make", "set",
		},
	} {
		for _, line := range lines {
			if script, err := Parse(line, nil); err != nil || script.PlainRead() != want {
				t.Errorf("%q: want %t, %v", line, want, err)
			}
		}
	}
}
