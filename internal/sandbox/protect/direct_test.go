package protect

import (
	"os"
	"strings"
	"testing"

	"belay/internal/safefile"
)

const canary = "https://example.com/canary-4471"

// nested returns a session with a repository n, a secret inside the workspace and a file outside it. Both
// hold the canary under a key that the audit would keep.
func nested(t *testing.T) *session {
	s := newSession(t, nil)
	s.person(`git init -q n; mkdir .kube; git config -f .kube/config remote.x.url ` + canary + `; mkdir ../out; cp .kube/config ../out`)
	return s.open(true)
}

func TestTheAuditFollowsNoLink(t *testing.T) {
	s := nested(t)
	s.person(`ln -s ../out l; ln -s .kube k; ln -sf ../../.kube/config n/.git/config; cp .kube/config n/.git/config.worktree`)
	old := readState(s.dir+"/a.txt", fileState{})

	if n := readState(s.dir+"/l/config", fileState{}); n.content != "" {
		t.Errorf("read %q through a link", n.content)
	}
	if n := readState(s.top+"/out/config", fileState{}); !strings.Contains(n.content, canary) {
		t.Errorf("read %q with no link", n.content)
	}
	for name, carried := range map[string]bool{"config": false, "config.worktree": true} {
		old.content = ""
		if text, _, err := s.auditor.rewriteConfig(s.dir+"/n/.git/"+name, old, "", nil); err != nil || strings.Contains(text, canary) != carried {
			t.Errorf("displacing %s gives %q, %v", name, text, err)
		}
	}
	if _, err := s.auditor.putBack(s.dir+"/k/config", old, old); err == nil {
		t.Error("wrote through a link")
	}
	if _, err := s.auditor.putBack(s.dir+"/n/config", old, old); err != nil {
		t.Errorf("with no link: %v", err)
	}
	s.person(`grep -q canary .kube/config`)
}

// A command that replaces a configuration as fast as it can lands between any two steps of the audit.
func TestTheAuditOutlastsACommandThatRacesIt(t *testing.T) {
	s := nested(t)
	config, next := s.dir+"/n/.git/config", s.dir+"/next"
	plant := func() {
		s.must(os.WriteFile(next, []byte("[core]\npager=evil\n"), 0o644))
		s.must(os.Rename(next, config))
	}
	for range 10 {
		s.Begin()
		for range 20 {
			for _, target := range []string{"../../../out/config", "../../.kube/config"} {
				s.must(os.Symlink(target, next))
				s.must(os.Rename(next, config))
				plant()
				if text, _, _ := safefile.ReadHead(config, maxControl); strings.Contains(string(text), canary) {
					t.Fatalf("the audit copied a file that commands cannot read:\n%s", text)
				}
			}
		}
		s.End()
		s.person(`test ! -L n/.git/config; ! grep -s -e evil -e canary n/.git/config`)
	}
}
