package sandbox

import (
	"os"
	"strings"
	"testing"

	"belay/internal/git"
	"belay/internal/network"
)

// viaGit runs a script as a program that a repository's settings have planted in belay's own git.
func (f *fixture) viaGit(script string, online bool) string {
	f.Helper()
	out, err := f.box.Git().Run(f.Context(), git.Command{Args: []string{"-c", "alias.planted=!" + script, "planted"}, Online: online})
	if err != nil {
		f.Fatal(err)
	}
	return out.Stdout
}

func TestOnlyGitThatMayGoOnlineReachesAHost(t *testing.T) {
	allowed := site(t, canary)
	tiers(t, func(t *testing.T, f *fixture) {
		f.policy.Network = network.Rules{Mode: network.Allowlist, Hosts: []string{allowed}}
		f.open()
		for _, online := range []bool{false, true} {
			if got := f.viaGit("$PROBE probe get http://"+allowed+" $HTTPS_PROXY", online); strings.Contains(got, canary) != online {
				t.Errorf("online = %t: got %q", online, got)
			}
		}
	})
}

func TestTheCertificatesFollowNoPlantedLink(t *testing.T) {
	for _, plant := range []bool{false, true} {
		tiers(t, func(t *testing.T, f *fixture) {
			f.policy.Network = network.Rules{Mode: network.Allowlist}
			outside := t.TempDir()
			if f.open(); plant && f.viaGit(`ln -s `+outside+` "$TMPDIR/`+rootsDir+`" && echo done`, false) != "done\n" {
				t.Fatal("the link was not planted")
			}
			_, _, exit, err := f.box.Output(t.Context(), bash(`test -s "$NODE_EXTRA_CA_CERTS"`), 0)
			if written, _ := os.ReadDir(outside); len(written) > 0 || err != nil || exit.Code != 0 {
				t.Errorf("planted = %t: %v outside, exit %d, %v", plant, written, exit.Code, err)
			}
		})
	}
}
