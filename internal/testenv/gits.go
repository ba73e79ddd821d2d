package testenv

import (
	"os"
	"testing"
)

// EachGit runs test with the git on PATH, and again with one of version 2.56 or later, which
// has reftables and hooks in its configuration. $BELAY_TEST_NEW_GIT names that one's directory.
func EachGit(t *testing.T, test func(t *testing.T, newer bool)) {
	t.Run("usual git", func(t *testing.T) { test(t, false) })
	t.Run("new git", func(t *testing.T) {
		dir := os.Getenv("BELAY_TEST_NEW_GIT")
		if _, err := os.Stat(dir + "/git"); err != nil {
			Skip(t, "BELAY_TEST_NEW_GIT names no directory with a git")
		}
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		test(t, true)
	})
}
