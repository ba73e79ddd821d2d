package undo

import (
	"os/exec"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

// inNamespace runs a script as the root of its own user and mount namespaces,
// where it can have a small disk or few watches.
func inNamespace(t *testing.T, e *harness.Env, script string) harness.Result {
	t.Helper()
	testenv.Need(t, "unshare", "mount")
	if exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "probe", e.Temp).Run() != nil {
		testenv.Skip(t, "user namespaces are closed")
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "-rm", "bash", "-exc", `belay() { "$0" "$@"; }
		refuse() { if "$@"; then exit 9; fi; }
		fill() { refuse cat /dev/zero >"$1/filler"; }
		`+script, harness.Binary())
	cmd.Dir, cmd.Env = e.Dir, e.Vars
	return e.Start(cmd).Wait()
}

func TestTheDataDiskFills(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	inNamespace(t, e, `
		mount -t tmpfs -o size=1m,mode=700 small "$BELAY_DATA_DIR"
		echo old >a; head -c 2000000 /dev/urandom >large
		refuse belay exec -- rm a large
		test -e a; rm large
		belay exec -- sh -c 'echo new >a'
		echo mine >a; fill "$BELAY_DATA_DIR"
		refuse belay exec -- rm a
		refuse belay undo --force
		grep mine a; rm "$BELAY_DATA_DIR/filler"
		belay undo --force; grep old a
		belay redo; grep mine a
	`).Want(0, "the disk is full", "nothing was changed")
}

func TestTheWorkspaceDiskFills(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	inNamespace(t, e, `
		mkdir ../small; mount -t tmpfs -o size=1m small ../small; cd ../small
		head -c 300000 /dev/urandom | tee a b ../want >/dev/null
		belay exec -- sh -c 'echo new | tee a b'
		head -c 600000 /dev/zero >filler
		refuse belay undo
		grep new a; grep new b; test "$(ls -A | wc -l)" = 3
		rm filler; belay undo; cmp a ../want; cmp b ../want

		belay exec -- sh -c 'rm a b; cat /dev/zero >flood; true'
		belay undo; cmp a ../want; test ! -e flood
	`).Want(0, "no space left on device", "no file is half written")
}

func TestOutOfWatches(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	inNamespace(t, e, `
		mkdir -p d/{1..30}; echo old | tee d/{1..30}/a >/dev/null
		echo 5 >/proc/sys/user/max_inotify_watches
		belay exec -- sh -c 'rm d/*/a'
		belay undo; test "$(cat d/*/a | wc -l)" = 30
	`).Want(0, "walking the whole tree", "fs.inotify.max_user_watches")
}
