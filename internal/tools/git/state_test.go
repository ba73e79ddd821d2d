package git

import (
	"strings"
	"testing"
)

func FuzzStatus(f *testing.F) {
	f.Add("# branch.head main\x00# branch.upstream origin/main\x00! out/\x00")
	f.Add("! a.log\x00? new\x00! cut")
	f.Fuzz(func(t *testing.T, output string) {
		if state := parseStatus(output+"\x00? new\x00", "/r"); !state.Dirty || state.Ignored != nil {
			t.Errorf("an untracked file left the tree clean: %+v", state)
		}
		for _, path := range parseStatus(output, "/r").Ignored {
			if !strings.Contains(output, "! "+strings.TrimPrefix(path, "/r/")+"\x00") {
				t.Errorf("%q is not a whole record", path)
			}
		}
	})
}
