package manual_test

import (
	"strings"
	"testing"

	"belay/e2e/harness"
)

func TestAMistypedCommandIsNamed(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Run("undoo").Want(3, "'belay undo'")
	e.Run("session", "list").Want(3, "'belay sessions'")
	if res := e.Run("hello").Want(3, "belay run"); strings.Contains(res.Stderr, "nearest") {
		t.Errorf("a prompt was taken for a command: %s", res)
	}
}

func TestDoctorAtHomeDoesNotSayThatNothingIsHidden(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Dir = e.Home
	if res := e.Run("doctor").Want(0, "tier", "change to a project's directory"); strings.Contains(res.Stdout, "Hidden") {
		t.Error(res)
	}
}
