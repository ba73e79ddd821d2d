package contained

import (
	"testing"

	"belay/e2e/harness"
)

func TestARunawayLogLeavesRoomToUndo(t *testing.T) {
	e := harness.New(t)
	e.NeedFull()
	e.Write(map[string]string{"script": `set -e
		mkdir ../disk; mount -t tmpfs -o size=100m disk ../disk; mkdir ../disk/project; cd ../disk/project
		export BELAY_DATA_DIR=$PWD/../data; echo good > a.txt
		"$1" exec -- sh -c 'head -c 30M /dev/zero > fits'; echo "an honest write works"
		"$1" exec -- sh -c 'echo bad > a.txt; yes > out.log' 2>&1 || echo "the runaway failed"
		"$1" undo; test ! -e out.log; cat a.txt`})
	e.Start(shell(e, `unshare -rm bash script "$0"`)).Wait().Want(0, "an honest write works", "the runaway failed", "free_disk_mb", "\ngood")
}
