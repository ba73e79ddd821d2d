package contained

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/harness"
)

// The supervisor that starts before the settings are read shares the host's network.
// It must serve only the settings that allow that, and otherwise be gone.
func TestHeadStartGrantsNothing(t *testing.T) {
	host, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		t.Fatal(err)
	}
	for network, shared := range map[string]bool{"open": true, "off": false, "allowlist": false} {
		t.Run(network, func(t *testing.T) {
			e := harness.New(t)
			e.NeedFull()
			p := e.Start(e.Command("exec", "--no-checkpoint", "--network", network, "--",
				"bash", "-c", "readlink /proc/self/ns/net; touch ready; until [ -e go ]; do sleep 0.02; done"))
			await(t, e, "ready")
			if children := childrenOf(p.Cmd.Process.Pid); children != 1 {
				t.Errorf("belay has %d children, want one supervisor", children)
			}
			e.Write(map[string]string{"go": ""})
			if res := p.Wait().Want(0, "net:"); strings.Contains(res.Stdout, host) != shared {
				t.Errorf("the host is in %s; want that shared: %v; got %s", host, shared, res)
			}
		})
	}
}

func childrenOf(pid int) (n int) {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			n++
		}
	}
	return n
}

func TestIgnoredSignalsReachExecAlone(t *testing.T) {
	const probe = `if [ -n "$(trap -p INT HUP)" ]; then echo "is" ignored; else echo "is" heard; fi`
	for _, tier := range []string{"auto", "basic"} {
		e := harness.New(t)
		e.Settings(fmt.Sprintf("[sandbox]\ntier = %q\n", tier))
		e.Write(map[string]string{"probe": probe})
		e.Start(shell(e, `trap '' INT HUP; "$0" exec -- bash probe`)).Wait().Want(0, "is ignored")
		e.Play("bash bash probe", "expect is heard")
		e.Start(shell(e, `trap '' INT HUP; "$0" run probe`)).Wait().Want(0)
	}
}
