package contained

import (
	"fmt"
	"testing"

	"belay/e2e/harness"
)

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
